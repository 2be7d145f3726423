"""Drive the product and the baseline with wrk."""

import itertools
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support.programs import program
from tests.support.servers import create_database, eventually, free_port, sql

HERE = Path(__file__).parent
SECONDS = 10
REPEATS = 3
# Every limit is hard and has thresholds, and none is reached.
CONTRACT = {
    "included": 10**12,
    "per_seat": 10**6,
    "member_cap": 10**11,
    "enforcement": "hard",
    "charges": {"fee_usd": "30", "seat_fee_usd": "10", "overage_usd": "2", "overage_per": 10**6},
    "limits": [
        {"enforcement": "hard", "amount": 10**8, **limit}
        for limit in (
            {"name": "daily", "meter": "cost_usd", "window": "day"},
            {"name": "each", "meter": "requests", "window": "week", "per": "member"},
            {"name": "opus", "meter": "cost_usd", "window": "day", "models": ["*opus*"]},
        )
    ],
}
_MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000, "m": 60_000}
_numbers = itertools.count(1)


@dataclass
class Run:
    # Requests answered with a 2xx.
    answered: int
    failed: int
    per_second: float
    p99_ms: float


def wrk(url, connections, seconds, *options):
    command = [program("wrk"), "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s"]
    output = subprocess.check_output([*command, "--latency", url, *map(str, options)], text=True)
    requests = int(re.search(r"(\d+) requests in", output)[1])
    failed = int((re.search(r"Non-2xx or 3xx responses: (\d+)", output) or [0, 0])[1])
    rate = float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])
    p99, unit = re.search(r"99%\s+([\d.]+)(\w+)", output).groups()
    good = requests - failed
    return Run(good, failed, rate * good / max(1, requests), float(p99) * _MILLISECONDS[unit])


class Target:
    """A server with a file of keys. It remembers how many rows were acknowledged."""

    def __init__(self, bench, url, keys):
        self.url = url
        self.seconds = bench.scaled(SECONDS)
        self.acknowledged = 0
        self.keys_file = bench.folder / f"keys-{next(_numbers)}"
        self.keys_file.write_text("\n".join(keys) + "\n")

    def post(self, rows, connections, mix="", seed=None, seconds=None):
        """The run, with its rate in rows a second."""
        script = ["-s", HERE / "rows.lua", "--", self.keys_file, rows, seed or next(_numbers), mix]
        run = wrk(f"{self.url}/v1/events", connections, seconds or self.seconds, *script)
        self.acknowledged += run.answered * rows
        run.per_second *= rows
        return run


def product_target(bench, server, teams=50, keys=200, plan="bench", days_late=0):
    """Each team is on `CONTRACT`, unless `plan` is None, and each key is bound to a member.

    The contracts begin today, `days_late` days into their periods.
    """
    terms = {"plan": plan, "anchor_day": time.gmtime(time.time() - days_late * 86_400).tm_mday}
    server.ok("PUT", "/v1/plans/bench", CONTRACT)
    names = [f"bench-{next(_numbers)}" for _ in range(teams)]

    def new_key(n):
        body = {"scopes": ["ingest"], "member": f"dev-{n}"}
        return server.ok("POST", f"/v1/teams/{names[n % teams]}/keys", body)["key"]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: server.ok("PUT", f"/v1/teams/{name}", terms), names))
        return Target(bench, server.url, pool.map(new_key, range(keys)))


@contextmanager
def baseline(bench):
    """Yields the baseline's target and its database's URL."""
    database_url, port = create_database(bench.postgres.url), free_port()
    options = ["--app-dir", HERE, "--port", str(port), "--no-access-log", "--log-level", "error"]
    command = [sys.executable, "-m", "uvicorn", "baseline:app", *options]
    with subprocess.Popen(command, env={"BASELINE_DATABASE_URL": database_url}) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            eventually(lambda: httpx.get(url, trust_env=False))
            yield Target(bench, url, (f"key-{n}" for n in range(200))), database_url
        finally:
            process.terminate()


def wait_for_rollup(server):
    """So that one run's background work is not charged to the next."""
    behind = "SELECT FROM team_state WHERE rolled_commit < last_commit LIMIT 1"
    eventually(lambda: not sql(server.database_url, behind), 600)


def interleaved(*actions):
    """Each action's median rate and p99 over runs taken in turns."""
    rounds = [[action() for action in actions] for _ in range(REPEATS)]
    return [
        Run(
            sum(run.answered for run in runs),
            sum(run.failed for run in runs),
            statistics.median(run.per_second for run in runs),
            statistics.median(run.p99_ms for run in runs),
        )
        for runs in zip(*rounds, strict=True)
    ]


def settled(server, target, *arguments, **options):
    """An action for `interleaved` that posts and then lets the rollup finish."""

    def action():
        run = target.post(*arguments, **options)
        wait_for_rollup(server)
        return run

    return action


def check_counted(bench, server, acknowledged):
    """wrk leaves its last requests unanswered, so a few more rows than it saw may be stored."""
    wait_for_rollup(server)
    customers = "team_id IN (SELECT id FROM teams WHERE NOT internal)"
    ((stored, totalled),) = sql(
        server.database_url,
        f"""SELECT (SELECT count(*) FROM usage_rows WHERE {customers}),
                   (SELECT sum(measured_rows) FROM period_totals
                    WHERE member_id = 0 AND {customers})""",
    )
    accepted = server.metric("truetally_ingest_rows_total", outcome="accepted")
    repeats = server.metric("truetally_ingest_rows_total", outcome="duplicate")
    assert stored == totalled == accepted >= acknowledged - repeats, (stored, totalled, accepted)
    bench.report("rows acknowledged, stored and in the totals, all equal", stored, "rows")
