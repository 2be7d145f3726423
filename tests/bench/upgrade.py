"""The upgrade from release 0.1.0, whose real client sends throughout.

It runs by the changelog's steps, and again at a tenth of the size with an old replica left running.
"""

import json
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import httpx

from tests.bench import old_release
from tests.bench.datasets import UNLIMITED, fill
from tests.bench.old_release import OldClient, OldServer
from tests.bench.old_replica import Callers
from tests.frozen.release import changes
from tests.support.servers import (
    OPERATOR_TOKEN,
    TRUETALLY,
    Server,
    assert_no_exception,
    clean_environment,
    create_database,
    eventually,
    sql,
)

ROWS = 5_000_000
PLAN = {"included": 10**12, "enforcement": "hard"}
PATIENCE_SECONDS = 3600
_BYTES = """SELECT sum(pg_total_relation_size(oid))::float8 FROM pg_class
            WHERE relkind = 'r' AND relname IN ('usage_rows', 'booked_rows', 'label_sets')"""
_BACKENDS = "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"


def run(bench):
    if not old_release.is_in_history():
        print(f"  Not run: this checkout lacks commit {old_release.COMMIT}. Fetch its history.")
        return
    old_release.install()
    for rows, leaves_one_running in ((ROWS, False), (ROWS // 10, True)):
        with Upgrade(bench, bench.scaled(rows)) as upgrade:
            upgrade.serve_old_release()
            if leaves_one_running:
                upgrade.beside_an_old_replica()
            else:
                upgrade.by_the_changelog()
            upgrade.prove()


class Upgrade(ExitStack):
    """Two replicas, each with a client of its own. A new replica takes an old one's address."""

    def __init__(self, bench, rows):
        super().__init__()
        self.bench, self.rows = bench, rows
        self.url = create_database(bench.postgres.url)
        self.folder = Path(tempfile.mkdtemp(dir=bench.folder))
        self.new = []

    def serve_old_release(self):
        self.old = [
            self.enter_context(OldServer(self.url, self.bench.redis.url, **UNLIMITED))
            for _ in range(2)
        ]
        self.team = self.old[0].new_team(PLAN)
        since = time.time() - 365 * 86_400
        fill(self.team, self.rows, 500, since, with_tags=False)
        first, end = (time.strftime("%F", time.gmtime(at)) for at in (since, time.time() + 86_400))
        self.days = {"from_": first, "to": end}
        self.totals_before = self._totals_by_member()
        self.clients = [
            self.enter_context(OldClient(old.url, self.team.key, self.folder / f"home-{old.port}"))
            for old in self.old
        ]
        eventually(lambda: old_release.MEMBER in self._totals_by_member())
        old_command = partial(self._command, program=old_release.TRUETALLY)
        old_command("receipt", self.team.name, "--from", first, "--to", end, "-o", "year.json")
        old_command("receipt", self.team.name, "-o", "period.json")
        old_command("export", "--receipt", "period.json", "-o", "period.jsonl")
        (self.folder / "keys.json").write_text(old_command("signing-key", "list", "--json"))

    def by_the_changelog(self):
        report = self.bench.report
        report("bytes a row before", sql(self.url, _BYTES)[0][0] / self.rows)
        for old in self.old:
            old.stop()
        seconds, megabytes = self._replace(*self.old)
        report(f"upgrading {self.rows:,} rows, until two replicas are ready", seconds, "s")
        report("  Postgres's peak memory for it, shared buffers apart", megabytes, "MB")
        report("bytes a row after", sql(self.url, _BYTES)[0][0] / self.rows)

    def beside_an_old_replica(self):
        stopped, left = self.old
        # The second team is quiet during the upgrade, so the replica keeps it in its cache.
        busy, quiet = Callers(left, PLAN), Callers(left, PLAN)
        for callers in (busy, quiet):
            assert max(callers.statuses().values()) < 300
        quiet.team.quota()
        stopped.stop()
        with busy.calling() as counts:
            seconds, _ = self._replace(stopped)
        self.bench.report(f"upgrading {self.rows:,} rows beside a busy old replica", seconds, "s")
        print(f"    its answers meanwhile: {dict(counts)}")
        for callers in (busy, quiet):
            statuses = callers.statuses()
            assert set(statuses.values()) <= {500, 503}, statuses
            stored = self.new[0].ok("GET", f"{callers.team.path}/quota")["totals"]["rows"]
            assert stored == callers.acknowledged_rows
        left.stop()
        left.launch()
        assert left.process.wait(120) != 0
        assert "The database is newer than this program" in left.log
        self._replace(left)

    def prove(self):
        report, name = self.bench.report, self.team.name
        started = time.perf_counter()
        sent = sum((Counter(client.finish()) for client in self.clients), Counter())
        report(f"  the old clients' {sent['rows']:,} rows are all in after", _since(started), "s")
        totals = self._totals_by_member()[old_release.MEMBER]
        assert (totals["rows"], totals["saved_tokens"]) == (sent["rows"], sent["saved"])
        for client in self.clients:
            found = json.loads(self._command("reconcile", "--json", **client.settings))
            assert {each["kind"] for each in found["differences"]} == {"not_in_ledger"}
        totals = self.team.usage(**self.days)["totals"]
        assert totals["rows"] + totals["estimated"]["rows"] == self.rows + sent["rows"]
        assert changes(self.totals_before, self._totals_by_member()) == []

        started = time.perf_counter()
        assert json.loads(self._command("check", name, "--json"))["drifted_cells"] == 0
        report("  `check` finds no drift in", _since(started), "s")
        started = time.perf_counter()
        self._command("export", "--receipt", "year.json", "-o", "year.jsonl")
        # One with the rows that the old release exported, and one with a new export.
        for days in ("period", "year"):
            files = [f"{days}.json", "--rows", f"{days}.jsonl", "--public-key", "keys.json"]
            self._command("verify", *files)
        report("  an old receipt for every row is exported and verified in", _since(started), "s")
        for server in self.new:
            assert_no_exception(server.log)

    def _replace(self, *replicas):
        """Start new replicas. Return the seconds until they serve, and Postgres's peak memory."""
        started, peak_megabytes = time.perf_counter(), 0
        for old in replicas:
            self.new.append(Server(self.url, self.bench.redis.url, port=old.port, **UNLIMITED))
            self.callback(self.new[-1].launch().stop)
        while not all(map(_is_ready, self.new)):
            assert _since(started) < PATIENCE_SECONDS
            peak_megabytes = max(peak_megabytes, _private_megabytes(self.url))
            time.sleep(0.5)
        self.team.server = self.new[0]
        return _since(started), peak_megabytes

    def _totals_by_member(self):
        groups = self.team.usage(group_by="member", **self.days)["groups"]
        return {group["key"]["member"]: group["totals"] for group in groups}

    def _command(self, *arguments, program=TRUETALLY, **settings):
        settings = settings or {"url": self.old[0].url, "key": OPERATOR_TOKEN}
        environment = clean_environment(**settings)
        done = subprocess.run(
            [program, *arguments], cwd=self.folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def _since(started):
    return time.perf_counter() - started


def _is_ready(server):
    assert server.process.poll() is None, server.log
    with suppress(httpx.TransportError):
        return server.http.get("/readyz", timeout=1).is_success


def _private_megabytes(url):
    kilobytes = 0
    for (pid,) in sql(url, _BACKENDS):
        with suppress(OSError, IndexError):
            status = Path(f"/proc/{pid}/status").read_text()
            kilobytes += int(status.partition("RssAnon:")[2].split()[0])
    return kilobytes / 1024
