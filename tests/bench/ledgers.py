"""`truetally gain` and `truetally import` over a million rows of each format."""

import json
import random
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from tests.bench.harness import peak_megabytes
from tests.support.servers import TRUETALLY, clean_environment

MODELS = ("claude-sonnet-4-6", "claude-opus-4-5", "gpt-5")
OPS = ("trim", "fold", "git-diff", "pytest")
SPAN_SECONDS = 90 * 86_400


def run(bench):
    rows = bench.scaled(1_000_000)
    file = bench.folder / "gain.jsonl"
    for name, make in {"our ledger": own, "parsec": parsec, "Tokenade": tokenade}.items():
        write(file, make, rows)
        report, seconds, megabytes = measure(["gain", file])
        assert report["totals"]["rows"] == rows
        bench.report(f"gain, {name}, {rows:,} rows", seconds, "s", at_most=5 * bench.scale)
        bench.report(f"gain, {name}, peak memory of its processes", megabytes, "MB", at_most=150)
        # The default rate limit, not the command, would set the pace.
        with bench.server(rate_limit_rows_per_minute=10**9) as server:
            key = server.new_team().key
            report, seconds, megabytes = measure(["import", file], url=server.url, key=key)
        assert report["accepted"] == rows
        bench.report(f"import, {name}", rows / seconds, "rows/s", at_least=50_000)
        bench.report(f"import, {name}, peak memory", megabytes, "MB", at_most=150)
    file.unlink()


def measure(arguments, **settings):
    """The report, the seconds taken, and the sum of each process's peak (shared pages twice)."""
    peaks = {}
    started = time.perf_counter()
    command = [TRUETALLY, *arguments, "--json"]
    with subprocess.Popen(
        command, env=clean_environment(**settings), stdout=subprocess.PIPE
    ) as cli:
        while True:
            with suppress(OSError, IndexError):  # A process ended as it was being looked at.
                children = Path(f"/proc/{cli.pid}/task/{cli.pid}/children").read_text().split()
                for pid in (cli.pid, *children):
                    peaks[pid] = peak_megabytes(pid)
            with suppress(subprocess.TimeoutExpired):
                out, _ = cli.communicate(timeout=0.05)
                return json.loads(out), time.perf_counter() - started, sum(peaks.values())


def write(file, make, rows):
    chance = random.Random(1)
    start = time.time() - SPAN_SECONDS
    with file.open("wb") as out:
        for number in range(rows):
            line = make(chance, number, start + SPAN_SECONDS * number / rows)
            out.write(msgspec.json.encode(line) + b"\n")


def request_counts(chance):
    return {
        "counterfactual_input_tokens": chance.randrange(60_000),
        "billed_input_tokens": chance.randrange(1, 3_000),
        "billed_cache_read_tokens": chance.randrange(30_000),
        "billed_cache_write_tokens": chance.randrange(2_000),
        "billed_output_tokens": chance.randrange(900),
    }


def identity(chance, seconds):
    return {
        "request_id": f"{chance.getrandbits(128):032x}",
        "ts": datetime.fromtimestamp(seconds, UTC),
        "model": chance.choice(MODELS),
    }


def own(chance, number, seconds):
    labels = {"agent": "claude-code", "source": "hook", "op": chance.choice(OPS)}
    reduction = {"tokens_before": chance.randrange(30_000), "tokens_after": 900, "channel": "shell"}
    return (
        identity(chance, seconds) | labels | (request_counts(chance) if number % 2 else reduction)
    )


def parsec(chance, number, seconds):
    return {
        "contract_version": "savings-ledger/v0",
        **identity(chance, seconds),
        "conv_id": f"{number // 50:024x}",
        **request_counts(chance),
        "cachePrefixSha8": "5eed1234",
        "fail_open": False,
        "curate_ms": 41.2,
    }


def tokenade(chance, number, seconds):
    before = chance.randrange(900, 30_000)
    return {
        "ts": int(seconds),
        "sess": f"{number // 50:08x}",
        "source": "wrap",
        "op": chance.choice(OPS),
        "label": "pytest -q tests/test_orders.py",
        "project": "/srv/shop",
        "agent": "claude-code",
        "before": before,
        "after": 900,
        "saved": before - 900,
    } | ({} if number % 50 else {"model": chance.choice(MODELS)})
