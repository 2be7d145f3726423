import argparse
from importlib import import_module

from tests.bench.harness import Bench

PARTS = [
    "ingest",
    "tags",
    "mixes",
    "otlp",
    "neighbours",
    "growth",
    "upgrade",
    "quota",
    "limits",
    "questions",
    "fleet",
    "console",
    "receipts",
    "closing",
    "reconcile",
    "client",
    "litellm",
    "ledgers",
    "transcripts",
]

parser = argparse.ArgumentParser(prog="make bench ARGS=", description="Measure Truetally.")
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
parser.add_argument("--scale", type=float, default=1, help="shrinks sizes and times, for a trial")
arguments = parser.parse_args()

with Bench(arguments.scale) as bench:
    for part in arguments.parts or PARTS:
        print(f"\n{part}", flush=True)
        import_module(f"tests.bench.{part}").run(bench)
