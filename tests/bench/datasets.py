"""Large synthetic teams, filled through the real ingest route."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import msgspec

from tests.bench.load import wait_for_rollup
from tests.support.servers import sql

BATCH_ROWS = 2000
UNLIMITED = {"rate_limit_rows_per_minute": 10**9}
MODELS = ["claude-sonnet-4-6", "claude-opus-4-8", "gpt-5", "claude-haiku-4-5", "new-model-x"]
AGENTS = ["claude-code", "codex", "cursor"]
OPS = ["test-output", "git-diff", "read", "search", "build-log", "fold"]
REPOS = [f"repo-{number}" for number in range(40)]
WEEK_SECONDS = 7 * 86_400


def synthetic_tags(chance, ts):
    """A few repositories do most of the work, a version lasts a week or two, and some lack tags."""
    if chance.random() < 0.1:
        return None
    week = int(ts // WEEK_SECONDS) - (chance.random() < 0.2)
    return {
        "repo": REPOS[int(len(REPOS) * chance.random() ** 3)],
        "env": "ci" if chance.random() < 0.15 else "dev",
        "version": f"1.{week % 100}.0",
    }


def synthetic_row(chance, ts, members):
    fields = {
        "request_id": f"req_{chance.getrandbits(128):032x}",
        "ts": ts,
        "member": f"dev-{chance.randrange(members)}",
        "model": chance.choice(MODELS),
        "agent": chance.choice(AGENTS),
        "fail_open": chance.random() < 0.01,
        "estimated": chance.random() < 0.03,
    }
    size = None if chance.random() < 0.05 else chance.randrange(9000, 20_000)
    if chance.random() < 0.3:
        op = chance.choice(OPS)
        return fields | {"source": "hook", "op": op, "tokens_before": size, "tokens_after": 900}
    return fields | {
        "source": "proxy",
        "counterfactual_input_tokens": size,
        "billed_input_tokens": chance.randrange(3000),
        "billed_cache_read_tokens": 5000,
        "billed_output_tokens": 200,
    }


def fill(team, rows, members, since, with_tags=True):
    """Rows spread evenly from `since` to now, oldest first."""
    step = (time.time() - since) / rows

    def send(first):
        chance = random.Random(first)
        numbers = range(first, min(rows, first + BATCH_ROWS))
        batch = [
            synthetic_row(chance, ts, members)
            | ({"tags": synthetic_tags(chance, ts)} if with_tags else {})
            for ts in (since + (n + 0.5) * step for n in numbers)
        ]
        assert team.post(msgspec.json.encode(batch)).json()["accepted"] == len(batch)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(send, range(0, rows, BATCH_ROWS)))
    wait_for_rollup(team.server)
    sql(team.server.database_url, "VACUUM ANALYZE")


def add_fleet(server, teams):
    """Small teams on one plan, each with rows in its current period."""
    server.ok("PUT", "/v1/plans/fleet", {"included": 20_000, "per_seat": 1000})

    def add(number):
        chance = random.Random(number)
        path = f"/v1/teams/fleet-{number}"
        server.ok("PUT", path, {"plan": "fleet", "seats": 1 + number % 40})
        rows = [synthetic_row(chance, None, 3) for _ in range(1 + number % 5)]
        server.ok("POST", "/v1/events", rows, key=server.ok("POST", f"{path}/keys")["key"])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(teams)))


@cache
def big_team(bench):
    """5 million rows, 500 members and 12 months, on a server with 10,000 other teams."""
    server = bench.enter_context(bench.server(**UNLIMITED))
    add_fleet(server, bench.scaled(10_000))
    # Its current period began 27 days ago, so that "this period" is a full month of rows.
    anchor_day = time.gmtime(time.time() - 27 * 86_400).tm_mday
    team = server.new_team({"included": 5 * 10**9}, anchor_day=anchor_day)
    fill(team, bench.scaled(5_000_000), 500, time.time() - 365 * 86_400)
    return team
