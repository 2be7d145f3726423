"""Steady traffic from one good team, and the proof that all of it was counted exactly once."""

import itertools
import json
import random
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing
from functools import partial
from http.client import HTTPConnection, HTTPException

import truetally
from tests.faults.soak import SOAK
from tests.support.servers import (
    OPERATOR_TOKEN,
    TRUETALLY,
    bearer,
    clean_environment,
    eventually,
    sql,
)
from truetally_cli.errors import Exit

# The rows in each sender's requests.
BATCH_SIZES = (1, 1, 1, 1, 1, 1, 20, 300, 1000) if SOAK else (1, 1, 1, 120)
PAUSE_SECONDS_FOR_EACH_ROW = 0.0003 if SOAK else 0.0005
PATIENCE_SECONDS = 90
NO_ANSWER = "no answer"
_OF_TEAM = "FROM usage_rows WHERE team_id = (SELECT id FROM teams WHERE name = $1)"


class Load:
    """Senders that never retry, so a lost acknowledged row stays lost, and the client library.

    Its own admin calls are repeated after a 503, since some tests shorten the database's timeout.
    """

    def __init__(self, servers, home):
        self.servers = servers
        plan = {"meter": "saved_tokens", "included": 10**6}
        # No period ends during a run.
        anchor_day = time.gmtime(time.time() - 10 * 86_400).tm_mday
        self.team = eventually(lambda: servers[0].new_team(plan, anchor_day=anchor_day))
        self.sent = {}
        self.acknowledged = set()
        self.answers = [Counter() for _ in BATCH_SIZES]
        self._recorded = {}
        self._numbers = itertools.count()
        self._home = home
        self._stopped = threading.Event()
        self._client = truetally.Client(servers[0].url, self.team.key, home=home, vocabulary=None)
        self._threads = [threading.Thread(target=self._record)] + [
            threading.Thread(target=self._send, args=(number,))
            for number in range(len(BATCH_SIZES))
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop()
        self._client.close()

    def new_row(self, prefix="load"):
        """Savings vary, so that one row counted in place of another shows."""
        number = next(self._numbers)
        row = {
            "request_id": f"{prefix}-{number}",
            "member": f"dev-{number % 5}",
            "model": "gpt-5",
            "counterfactual_input_tokens": 1000 + number % 977,
            "billed_input_tokens": 600,
        }
        self.sent[row["request_id"]] = row
        return row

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
        assert set().union(*self.answers) <= {200, *allowed}
        stored = set(self._stored_ids())
        assert not self.acknowledged - stored, "acknowledged rows are lost"
        assert not stored - self.sent.keys(), "rows are stored that nobody sent"

        in_doubt = [row for name, row in self.sent.items() if name not in self.acknowledged]
        in_doubt = [row for row in in_doubt if row["request_id"] not in self._recorded]
        for start in range(0, len(in_doubt), 2000):
            rows = in_doubt[start : start + 2000]
            eventually(lambda rows=rows: self.team.post(rows).status_code == 200)
        assert self._client.flush(120)
        assert Counter(self._stored_ids()).items() ^ Counter(self.sent.keys()).items() == set()

        saved = sum(row["counterfactual_input_tokens"] - 600 for row in self.sent.values())
        for server in self.servers:
            quota = eventually(partial(server.ok, "GET", f"{self.team.path}/quota"))
            assert (quota["totals"]["rows"], quota["used"]) == (len(self.sent), saved)
        server, labels = self.servers[0], {"team": self.team.name}
        eventually(lambda: server.metric("truetally_rows_total", **labels) == len(self.sent))
        check = self._run("check", self.team.name, key=OPERATOR_TOKEN)
        assert check["periods"] >= 1
        assert check["drifted_cells"] == 0
        self._reconcile()
        print(f"{len(self.sent):,} rows; answers: {dict(sum(self.answers, Counter()))}")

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
        assert differences == {"not_in_ledger": len(self.sent) - len(self._recorded)}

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
        for thread in self._threads:
            thread.join()

    def _record(self):
        while not self._stopped.wait(0.01):
            row = self.new_row("client")
            self._recorded[self._client.record(**row)] = row

    def _send(self, number):
        choose = random.Random(number).choice
        connections = [HTTPConnection("127.0.0.1", each.port, timeout=60) for each in self.servers]
        while not self._stopped.is_set():
            rows = [self.new_row() for _ in range(BATCH_SIZES[number])]
            answer = self._post(choose(connections), rows)
            self.answers[number][answer] += 1
            time.sleep(0.02 + PAUSE_SECONDS_FOR_EACH_ROW * len(rows) if answer == 200 else 0.2)
        for connection in connections:
            connection.close()

    def _post(self, connection, rows):
        try:
            connection.request("POST", "/v1/events", json.dumps(rows), bearer(self.team.key))
            with closing(connection.getresponse()) as response:
                report = json.loads(response.read())
        except (OSError, HTTPException):
            connection.close()
            return NO_ANSWER
        if response.status == 503 and not response.getheader("Retry-After"):
            return "503 without Retry-After"
        if response.status == 200:
            if report["accepted"] != len(rows):
                return "new rows taken for duplicates"
            self.acknowledged.update(row["request_id"] for row in rows)
        return response.status
