"""Ingest beside the baseline: one worker each, on one Postgres."""

from tests.bench.harness import peak_megabytes
from tests.bench.load import baseline, check_counted, interleaved, product_target, settled
from tests.support.servers import sql

_ROW_BYTES = "SELECT pg_total_relation_size('booked_rows') / count(*) FROM booked_rows"


def run(bench):
    with bench.server() as server, baseline(bench) as (theirs, _):
        ours = product_target(bench, server)
        # These need two more counters until their first period ends.
        new = product_target(bench, server, days_late=1)
        for target in (ours, new, theirs):
            target.post(1, 64, seconds=2)
        for name, shape, goal in [
            ("1 row a request", (1, 64), 5),
            ("500 a request", (500, 4), 2),
        ]:
            base, product, begun_late = interleaved(
                lambda shape=shape: theirs.post(*shape),
                settled(server, ours, *shape),
                settled(server, new, *shape),
            )
            assert not product.failed + begun_late.failed
            bench.report(f"{name}: baseline", base.per_second, "rows/s")
            bench.report("  its p99", base.p99_ms, "ms")
            bench.report(f"{name}: Truetally", product.per_second, "rows/s")
            bench.report("  ratio", product.per_second / base.per_second, "x", at_least=goal)
            most = round(base.p99_ms / 2, 1) if shape[0] == 1 else None
            bench.report("  its p99", product.p99_ms, "ms", at_most=most)
            bench.report("  on contracts begun in mid-period", begun_late.per_second, "rows/s")
            bench.report("  ratio", begun_late.per_second / base.per_second, "x", at_least=goal)
            bench.report("  its p99", begun_late.p99_ms, "ms")
        bench.report("worker's peak memory", peak_megabytes(server.process.pid), "MB", at_most=200)
        check_counted(bench, server, ours.acknowledged + new.acknowledged)
        ((row_bytes,),) = sql(server.database_url, _ROW_BYTES)
        bench.report("a row with its indexes", row_bytes, "bytes", at_most=230)
