"""Steady traffic from one good team, and the proof that all of it was counted exactly once."""

import itertools
import json
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import truetally
from tests.faults import contract
from tests.faults.closing import Closing
from tests.faults.soak import SOAK
from tests.faults.traffic import HoldTaker, OtlpSender, RowSender
from tests.support import otlp
from tests.support.servers import (
    OPERATOR_TOKEN,
    TRUETALLY,
    Team,
    clean_environment,
    eventually,
    sql,
)
from truetally_cli.errors import Exit

# The rows in each sender's requests.
BATCH_SIZES = (1, 1, 1, 1, 1, 1, 20, 300, 1000) if SOAK else (1, 1, 120)
MEMBERS = [f"dev-{number}@example.com" for number in range(5)]
# One row in so many belongs to a past period, which may be open, closing or closed.
LATE_EVERY = 7
PATIENCE_SECONDS = 90
_OF_TEAM = "FROM usage_rows WHERE team_id = (SELECT id FROM teams WHERE name = $1)"


class Load:
    """Raw senders, the client library, and periods that close meanwhile.

    Its own admin calls are repeated after a 503, since some tests shorten the database's timeout.
    """

    def __init__(self, servers, stripe, home):
        self.servers = servers
        self._closing = Closing(servers[0].database_url, stripe)
        self._closing.create_team()
        self.team = eventually(lambda: Team(servers[0], self._closing.team_name))
        self.sent = {}
        self.acknowledged = set()
        self._recorded = {}
        self._numbers = itertools.count()
        self._home = home
        self._stopped = threading.Event()
        self._client = truetally.Client(servers[0].url, self.team.key, home=home, vocabulary=None)
        self._otlp = OtlpSender(self, "otlp")
        self._senders = [RowSender(self, *each) for each in enumerate(BATCH_SIZES)]
        self._senders += [self._otlp, HoldTaker(self, "holds")]
        self.answers = [sender.answers for sender in self._senders]

    def __enter__(self):
        work = [self._record, *(each.run_until for each in (self._closing, *self._senders))]
        self._threads = ThreadPoolExecutor(len(work))
        self._running = [self._threads.submit(each, self._stopped) for each in work]
        return self

    def __exit__(self, *_):
        with closing(self._client):
            self._stop()

    def new_row(self, prefix="load"):
        """Savings vary, so that one row counted in place of another shows."""
        number = next(self._numbers)
        fields = {"counterfactual_input_tokens": 1000 + number % 977, "billed_input_tokens": 600}
        if prefix == "load" and number % LATE_EVERY == 0:
            fields["ts"] = contract.time_in_period(1 + number % contract.PAST_PERIODS)
        return self._keep(prefix, number, fields)

    def new_call(self, **labels):
        """Return a row that has usage alone."""
        number = next(self._numbers)
        fields = {"usage_only": True, "billed_input_tokens": 1 + number % 977}
        return self._keep("call", number, fields | labels)

    def goes_on(self):
        """Wait until every sender has had several more requests acknowledged."""
        eventually(self._expecting(200, times=5), PATIENCE_SECONDS)

    def goes_on_during(self, disturb, *arguments):
        """The same, but `disturb` runs over and over meanwhile, and at least once."""
        has_gone_on = self._expecting(200, times=5)
        deadline = time.monotonic() + PATIENCE_SECONDS
        disturb(*arguments)
        while not has_gone_on():
            assert time.monotonic() < deadline, f"the good team is shut out: {self.answers}"
            disturb(*arguments)

    def meets(self, answer):
        """Wait until every sender gets this answer anew."""
        eventually(self._expecting(answer), PATIENCE_SECONDS)

    def are_stored(self, ids):
        query = f"SELECT count(*) {_OF_TEAM} AND request_id = ANY($2)"
        return sql(self.servers[0].database_url, query, self.team.name, ids)[0][0] == len(ids)

    def prove(self, allowed=()):
        """`allowed` has the answers other than 200 that the fault may have caused."""
        self.goes_on()
        self._stop()
        assert set().union(*self.answers) <= {200, *allowed}, self.answers
        stored = set(self._stored_ids())
        assert not self.acknowledged - stored, "acknowledged rows are lost"
        assert not stored - self.sent.keys(), "rows are stored that nobody sent"

        self._resend_rows_in_doubt()
        assert Counter(self._stored_ids()).items() ^ Counter(self.sent.keys()).items() == set()

        rows = self.sent.values()
        for server in self.servers:
            contract.assert_counted(server, self.team, rows, [*MEMBERS, "holder-0"])
        server, labels = self.servers[0], {"team": self.team.name}
        eventually(lambda: server.metric("truetally_rows_total", **labels) == len(rows))
        check = self._run("check", self.team.name, key=OPERATOR_TOKEN)
        assert check["periods"] > contract.PAST_PERIODS
        assert check["drifted_cells"] == 0
        self._reconcile()
        items = self._closing.prove(rows)
        print(f"{len(rows):,} rows, {items} items; answers: {dict(sum(self.answers, Counter()))}")

    def _keep(self, prefix, number, fields):
        labels = {"member": MEMBERS[number % len(MEMBERS)], "model": contract.MODEL}
        row = {"request_id": f"{prefix}-{number}", **labels, **fields}
        self.sent[row["request_id"]] = row
        return row

    def _resend_rows_in_doubt(self):
        for request in self._otlp.in_doubt:
            eventually(lambda r=request: otlp.export(self.servers[0], self.team.key, r).is_success)
        settled = self.acknowledged | self._recorded.keys() | self._otlp.ids
        in_doubt = [row for name, row in self.sent.items() if name not in settled]
        for start in range(0, len(in_doubt), 2000):
            rows = in_doubt[start : start + 2000]
            eventually(lambda rows=rows: self.team.post(rows).status_code == 200)
        assert self._client.flush(120)

    def _expecting(self, answer, times=1):
        """A test of whether every sender has had this answer so many more times."""
        goals = [(answers, answers[answer] + times) for answers in self.answers]
        return lambda: all(answers[answer] >= goal for answers, goal in goals)

    def _stored_ids(self):
        query = f"SELECT request_id {_OF_TEAM}"
        return [each[0] for each in sql(self.servers[0].database_url, query, self.team.name)]

    def _reconcile(self):
        stats = self._client.stats()
        assert stats.accepted + stats.duplicate >= stats.recorded == len(self._recorded) > 0
        report = self._run("reconcile", key=self.team.key)
        # The other senders keep no ledger, so their rows are on the server alone.
        differences = {each["kind"]: each["rows"] for each in report["differences"]}
        of_today = sum("ts" not in row for row in self.sent.values())
        assert differences == {"not_in_ledger": of_today - len(self._recorded)}

    def _run(self, *arguments, key):
        environment = clean_environment(url=self.servers[0].url, key=key, home=self._home)
        command = [TRUETALLY, *arguments, "--json"]

        def answered():
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            assert done.returncode != Exit.UNAVAILABLE, done.stderr
            return done

        done = eventually(answered)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def _stop(self):
        self._stopped.set()
        self._threads.shutdown()
        for each in self._running:
            each.result()

    def _record(self, stopped):
        while not stopped.wait(0.01):
            row = self.new_row("client")
            self._recorded[self._client.record(**row)] = row
