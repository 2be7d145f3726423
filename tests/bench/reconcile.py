"""`truetally reconcile` over a million rows that the server already has."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench.datasets import UNLIMITED
from tests.bench.ledgers import SPAN_SECONDS, measure, own, write
from tests.bench.load import wait_for_rollup
from tests.support.servers import row

DAY_SECONDS = 86_400


def run(bench):
    rows = bench.scaled(1_000_000)
    file = bench.folder / "reconciled.jsonl"
    write(file, own, rows)
    with bench.server(**UNLIMITED) as server:
        team = server.new_team()
        settings = {"url": server.url, "key": team.new_key("ingest", "read", member="dev-1")}
        assert measure(["import", file], **settings)[0]["accepted"] == rows
        wait_for_rollup(server)

        report, seconds, megabytes = measure(["reconcile", file], **settings)
        assert (report["local"]["rows"], report["days_compared_by_id"]) == (rows, 0)
        bench.report(f"{rows:,} rows, nothing missing", seconds, "s", at_most=10)
        bench.report("its peak memory", megabytes, "MB", at_most=150)
        _report_ingest_beside(bench, team, file, settings)

        days_ago = range(SPAN_SECONDS // DAY_SECONDS + 1)
        team.send(*(row(ts=time.time() - n * DAY_SECONDS, member="dev-1") for n in days_ago))
        report, seconds, megabytes = measure(["reconcile", file], **settings)
        assert [each["kind"] for each in report["differences"]] == ["not_in_ledger"]
        bench.report("the same, with another machine's rows on every day", seconds, "s", at_most=10)
        bench.report("its peak memory", megabytes, "MB", at_most=150)
    file.unlink()


def _report_ingest_beside(bench, team, file, settings):
    waits_ms = []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(measure, ["reconcile", file], **settings)
        while not running.done():
            started = time.perf_counter()
            team.send(row(member="dev-2"))
            waits_ms.append((time.perf_counter() - started) * 1000)
            time.sleep(0.01)
        assert running.result()[0]["ok"]
    what = "one row to the same team during a reconcile"
    bench.report(f"{what}, median", statistics.median(waits_ms), "ms")
    bench.report(f"{what}, slowest", max(waits_ms), "ms")
