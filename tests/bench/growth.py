"""Ingest into a large table against an empty one, and the bytes that a row takes."""

from tests.bench.load import check_counted, interleaved, product_target, settled, wait_for_rollup
from tests.support.servers import sql

STORED_ROWS = 20_000_000
_SIZE = """SELECT sum(pg_total_relation_size(oid))::float8 / (SELECT count(*) FROM usage_rows)
           FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace"""


def run(bench):
    with bench.server() as server:
        full = product_target(bench, server)
        while full.acknowledged < bench.scaled(STORED_ROWS):
            full.post(500, 4)
        wait_for_rollup(server)
        sql(server.database_url, "VACUUM ANALYZE")
        sql(server.database_url, "CHECKPOINT")
        size = sql(server.database_url, _SIZE)[0][0]
        bench.report("on disk for each row, with indexes and totals", size, "bytes", at_most=230)
        for name, shape in [("1 row a request", (1, 64)), ("500 a request", (500, 4))]:
            large, empty = interleaved(
                settled(server, full, *shape), lambda shape=shape: _into_empty(bench, shape)
            )
            ratio = large.per_second / empty.per_second
            bench.report(f"{name}: 20 million stored against none", ratio, "x", at_least=0.7)
        check_counted(bench, server, full.acknowledged)


def _into_empty(bench, shape):
    with bench.server() as server:
        target = product_target(bench, server)
        target.post(1, 64, seconds=1)
        return target.post(*shape)
