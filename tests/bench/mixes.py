"""Ingest under less kind traffic, each as a share of the plain rate in the same run."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from tests.bench.harness import peak_megabytes
from tests.bench.load import check_counted, interleaved, product_target, settled, wrk
from tests.support.servers import METRICS_TOKEN, OPERATOR_TOKEN

SINGLES, BATCHES = (1, 64), (500, 4)
REPLAY_SEED = 10**6
PAIRS = 41


def run(bench):
    with bench.server() as server:
        plain = product_target(bench, server)
        busy = product_target(bench, server, teams=1)
        rare = product_target(bench, server, teams=bench.scaled(1000), keys=bench.scaled(20_000))
        for target in (plain, busy, rare):
            target.seconds = bench.scaled(5)
        for name, shape, replayed in [("1 row", SINGLES, 5000), ("500 rows", BATCHES, 100)]:
            replay = {"mix": f"loop={replayed}", "seed": REPLAY_SEED + replayed}
            plain.post(*shape, **replay)
            mixes = {
                "5% duplicates": settled(server, plain, *shape, mix="repeat=0.05"),
                "a full replay": settled(server, plain, *shape, **replay),
                "one busy team": settled(server, busy, *shape),
            }
            if shape == SINGLES:
                mixes["20,000 keys in 1,000 teams"] = settled(server, rare, *shape)
                mixes["a connection for each row"] = settled(server, plain, *shape, mix="close=1")
            usual, *others = interleaved(settled(server, plain, *shape), *mixes.values())
            bench.report(f"{name} a request", usual.per_second, "rows/s")
            for mix, result in zip(mixes, others, strict=True):
                bench.report(f"  {mix}", result.per_second / usual.per_second, "of that")
        _beside_large_batches(bench, plain)
        _reads_during_ingest(bench, server, plain)
        targets = (plain, busy, rare, *_plan_features(bench, server))
        bench.report("worker's peak memory", peak_megabytes(server.process.pid), "MB", at_most=200)
        check_counted(bench, server, sum(target.acknowledged for target in targets))


def _beside_large_batches(bench, target):
    with ThreadPoolExecutor() as pool:
        large = pool.submit(target.post, 10_000, 2)
        singles = target.post(*SINGLES)
    assert not singles.failed
    bench.report("10,000-row batches, beside single rows", large.result().per_second, "rows/s")
    bench.report("  the single rows", singles.per_second, "rows/s")
    bench.report("  their p99", singles.p99_ms, "ms")


def _reads_during_ingest(bench, server, target):
    team = server.ok("GET", "/v1/quotas", limit=1)["items"][0]["team"]
    header = ["-H", f"Authorization: Bearer {OPERATOR_TOKEN}"]
    with ThreadPoolExecutor() as pool:
        ingest = pool.submit(target.post, *SINGLES)
        quota = pool.submit(wrk, f"{server.url}/v1/teams/{team}/quota", 1, target.seconds, *header)
        time.sleep(target.seconds / 2)
        scrape = server.call("GET", "/metrics", key=METRICS_TOKEN).raise_for_status()
    bench.report(
        "single rows, beside quota reads and a scrape", ingest.result().per_second, "rows/s"
    )
    bench.report("  p99 of the quota reads", quota.result().p99_ms, "ms")
    bench.report("  the scrape", scrape.elapsed.total_seconds() * 1000, "ms")


def _plan_features(bench, server):
    """Against teams with no limit to watch, sending models that have no price.

    Both sides get new teams, since a team with more rows is slower to write to. The difference is
    smaller than the machine's drift, so it takes many short pairs of runs.
    """
    full, bare = product_target(bench, server), product_target(bench, server, plan=None)
    sides = [(full, ""), (bare, "unpriced=1")]
    for name, shape in [("1 row", SINGLES), ("500 rows", BATCHES)]:
        costs = []
        for _ in range(max(2, bench.scaled(PAIRS))):
            sides.reverse()
            rates = {side: side.post(*shape, mix=mix, seconds=1).per_second for side, mix in sides}
            costs.append(100 * (1 - rates[full] / rates[bare]))
        low, median, high = statistics.quantiles(costs)
        bench.report(f"cost of pricing and thresholds, {name} a request", median, "%", at_most=10)
        bench.report("  its lower quartile", low, "%")
        bench.report("  its upper quartile", high, "%")
    return full, bare
