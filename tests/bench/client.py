"""What the library costs the program that uses it."""

import statistics
import time

import truetally
from tests.client.ledgers import run_python
from tests.client.stand_ins import silent_port

STARTING = """
    import sys, time
    started = time.perf_counter()
    import truetally
    imported = time.perf_counter()
    truetally.Client(url="", home=sys.argv[1])
    print(imported - started, time.perf_counter() - imported)
    """


def run(bench):
    with bench.server() as server:
        team = server.new_team()
        with truetally.Client(server.url, team.key, home=bench.folder / "up") as tally:
            rows = time_records(bench, tally, "up")
            assert tally.flush(120)
        assert team.usage()["totals"]["rows"] == rows
    for state in ("down", "hanging"):
        with (
            silent_port(hanging=state == "hanging") as url,
            truetally.Client(url, "key", home=bench.folder / state) as tally,
        ):
            time_records(bench, tally, state)

    # With bytecode, as an installed package has; the first run writes it.
    cached = {"PYTHONPYCACHEPREFIX": str(bench.folder / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    runs = [run_python(STARTING, bench.folder / "start", **cached).split() for _ in range(12)]
    importing, making = (statistics.median(float(r[n]) for r in runs[1:]) * 1000 for n in (0, 1))
    bench.report("import truetally, median", importing, "ms", at_most=100)
    bench.report("the first Client(), with no server, median", making, "ms")


def time_records(bench, tally, state):
    """Enough rows that the shipping thread runs, and files fill, while they are timed."""
    timings = []
    for _ in range(bench.scaled(200_000)):
        started = time.perf_counter_ns()
        tally.record(
            model="claude-sonnet-4-6",
            op="trim",
            counterfactual_input_tokens=12_000,
            billed_input_tokens=900,
            billed_cache_read_tokens=7_000,
            billed_output_tokens=300,
        )
        timings.append((time.perf_counter_ns() - started) / 1000)
    assert tally.stats().recorded == len(timings)
    bench.report(f"record(), server {state}, median", statistics.median(timings), "µs", at_most=20)
    bench.report(f"record(), server {state}, p99", statistics.quantiles(timings, n=100)[98], "µs")
    return len(timings)
