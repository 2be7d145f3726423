"""Quota reads and holds by 200 members of a team with a million rows, beside the baseline."""

import time
from datetime import datetime

from tests.bench.baseline import team_of
from tests.bench.datasets import UNLIMITED, fill
from tests.bench.load import CONTRACT, HERE, Target, baseline, interleaved, wrk
from tests.support.servers import eventually, sql

ROWS = 1_000_000
CONNECTIONS = 16
_BUSY = "SELECT FROM pg_stat_activity WHERE state = 'active' AND query ~ '^\\s*SELECT sum'"
_FILL_BASELINE = """
INSERT INTO baseline_rows SELECT $1, md5(n::text), now(), 'c', 'gpt-5', 9000 + n % 9000, n % 3000,
    200, 5000, 100, false, false FROM generate_series(1, $2) n
"""


def run(bench):
    with bench.server(**UNLIMITED) as server, baseline(bench) as (theirs, their_database):
        large, empty = (server.new_team(CONTRACT) for _ in range(2))
        start = datetime.fromisoformat(large.quota()["period"]["start"]).timestamp()
        fill(large, bench.scaled(ROWS), 200, start)
        sql(their_database, _FILL_BASELINE, team_of("Bearer key"), bench.scaled(ROWS))
        sql(their_database, "VACUUM ANALYZE")

        def calls(url, keys, what="quota"):
            target = Target(bench, url, keys)

            def action():
                script = ["-s", HERE / "limits.lua", "--", target.keys_file, what, time.time_ns()]
                result = wrk(url, CONNECTIONS, bench.scaled(5), *script)
                assert not result.failed
                # The baseline is still summing for requests that wrk has abandoned.
                eventually(lambda: not sql(their_database, _BUSY))
                return result

            return action

        def of_members(team, what):
            keys = [team.new_key("ingest", "read", member=f"dev-{n}") for n in range(200)]
            return calls(f"{server.url}{team.path}/{what}", keys, what)

        base, ours, idle, holds = interleaved(
            calls(f"{theirs.url}/v1/quota", ["key"]),
            of_members(large, "quota"),
            of_members(empty, "quota"),
            of_members(large, "holds"),
        )
        assert not server.metric("truetally_degraded_total", component="redis")
        bench.report("baseline", base.per_second, "reads/s")
        bench.report("Truetally", ours.per_second, "reads/s")
        bench.report("ratio", ours.per_second / base.per_second, "x", at_least=600)
        bench.report("against an empty team", ours.per_second / idle.per_second, "x", at_least=0.8)
        bench.report("holds", holds.per_second, "a second")
        bench.report("against reads", holds.per_second / ours.per_second, "x", at_least=0.8)
