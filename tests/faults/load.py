"""Steady traffic from one good team, and the proof that all of it was counted exactly once."""

import itertools
import json
import os
import random
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection, HTTPException

import truetally
from tests.support.servers import (
    OPERATOR_TOKEN,
    TRUETALLY,
    bearer,
    clean_environment,
    eventually,
    sql,
)

SOAK = os.environ.get("TRUETALLY_TEST_SOAK") == "1"
# How often a test repeats its fault.
ROUNDS = 6 if SOAK else 1
BATCH_SIZES = (1, 1, 1, 1, 20, 300) if SOAK else (1, 1, 1, 120)
PAUSE_SECONDS_FOR_EACH_ROW = 0.0005
NO_ANSWER = "no answer"


class Load:
    """Senders that never retry, so a lost acknowledged row stays lost, and the client library."""

    def __init__(self, servers, home):
        self.servers = servers
        self.team = servers[0].new_team(plan={"meter": "saved_tokens", "included": 10**6})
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

    def seen(self):
        return set().union(*(answers.copy() for answers in self.answers))

    def goes_on(self):
        """Wait until every sender has had several more requests acknowledged."""
        goals = [answers[200] + (60 if SOAK else 5) for answers in self.answers]
        eventually(lambda: all(a[200] >= n for a, n in zip(self.answers, goals, strict=True)), 90)

    def meets(self, answer):
        """Wait until every sender gets this answer anew."""
        before = [answers[answer] for answers in self.answers]
        eventually(lambda: all(a[answer] > n for a, n in zip(self.answers, before, strict=True)))

    def stored_ids(self):
        query = "SELECT request_id FROM usage_rows WHERE team_id = (SELECT id FROM teams WHERE name = $1)"  # noqa: E501
        return [each[0] for each in sql(self.servers[0].database_url, query, self.team.name)]

    def prove(self, allowed=()):
        """`allowed` has the answers other than 200 that the fault may have caused."""
        self.goes_on()
        self._stop()
        assert self.seen() <= {200, *allowed}
        assert self.acknowledged <= set(self.stored_ids()) <= self.sent.keys()

        in_doubt = [row for name, row in self.sent.items() if name not in self.acknowledged]
        in_doubt = [row for row in in_doubt if row["request_id"] not in self._recorded]
        for start in range(0, len(in_doubt), 2000):
            rows = in_doubt[start : start + 2000]
            eventually(lambda rows=rows: self.team.post(rows).status_code == 200)
        assert self._client.flush(120)
        assert sorted(self.stored_ids()) == sorted(self.sent)

        saved = sum(row["counterfactual_input_tokens"] - 600 for row in self.sent.values())
        for server in self.servers:
            quota = server.ok("GET", f"{self.team.path}/quota")
            assert (quota["totals"]["rows"], quota["used"]) == (len(self.sent), saved)
        server, labels = self.servers[0], {"team": self.team.name}
        eventually(lambda: server.metric("truetally_rows_total", **labels) == len(self.sent))
        check = self._run("check", self.team.name, key=OPERATOR_TOKEN)
        assert check["periods"] >= 1
        assert check["drifted_cells"] == 0
        self._reconcile()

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
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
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
