"""Rows with three tags and a tier, against plain rows."""

from tests.bench.load import check_counted, interleaved, product_target, settled


def run(bench):
    with bench.server() as server:
        # Each has teams of its own, since a team with more rows is slower to write to.
        plain, tagged = product_target(bench, server), product_target(bench, server)
        for target, mix in [(plain, ""), (tagged, "tags=1")]:
            target.post(500, 4, mix=mix, seconds=2)
            target.seconds = bench.scaled(5)
        for name, shape in [("1 row a request", (1, 64)), ("500 a request", (500, 4))]:
            without, with_tags = interleaved(
                settled(server, plain, *shape), settled(server, tagged, *shape, mix="tags=1")
            )
            bench.report(f"{name}, plain", without.per_second, "rows/s")
            share = with_tags.per_second / without.per_second
            bench.report("  with three tags and a tier", share, "of that", at_least=0.95)
        check_counted(bench, server, plain.acknowledged + tagged.acknowledged)
