"""The good team's senders over raw HTTP. Each is one thread, and counts its answers."""

import itertools
import json
import random
import time
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from tests.faults.contract import HELD_CALLS, HELD_MODEL
from tests.faults.soak import SOAK
from tests.support import otlp
from tests.support.servers import bearer

PAUSE_SECONDS_FOR_EACH_ROW = 0.0003 if SOAK else 0.0005
NO_ANSWER = "no answer"
HOLD_FORGOTTEN = "a hold granted as if the live ones were not there"
_EVENTS = "/v1/events"


class Sender:
    """Subclasses give `send`, which is called over and over."""

    def __init__(self, load, seed):
        self.load = load
        self.answers = Counter()
        self.chance = random.Random(seed)
        self._connections = [
            HTTPConnection("127.0.0.1", server.port, timeout=60) for server in load.servers
        ]

    def run_until(self, stopped):
        self.stopped = stopped
        while not stopped.is_set():
            self.send()
        for connection in self._connections:
            connection.close()

    def post(self, path, body, rows=1, media_type=otlp.JSON):
        """Return the body of a 200, or None. Then pause, for longer after more rows."""
        answer, content = self._exchange(path, body, media_type)
        self.answers[answer] += 1
        time.sleep(0.02 + PAUSE_SECONDS_FOR_EACH_ROW * rows if answer == 200 else 0.2)
        return content if answer == 200 else None

    def acknowledge(self, rows):
        self.load.acknowledged.update(row["request_id"] for row in rows)

    def _exchange(self, path, body, media_type):
        connection = self.chance.choice(self._connections)
        headers = bearer(self.load.team.key) | {"Content-Type": media_type}
        try:
            connection.request("POST", path, body, headers)
            with closing(connection.getresponse()) as response:
                content = response.read()
        except (OSError, HTTPException):
            connection.close()
            return NO_ANSWER, None
        if response.status == 503 and not response.getheader("Retry-After"):
            return "503 without Retry-After", None
        return response.status, content


class RowSender(Sender):
    """It never retries, so an acknowledged row that is lost stays lost."""

    def __init__(self, load, seed, batch_size):
        super().__init__(load, seed)
        self._batch_size = batch_size

    def send(self):
        rows = [self.load.new_row() for _ in range(self._batch_size)]
        if report := self.post(_EVENTS, json.dumps(rows), len(rows)):
            self.acknowledge(rows)
            if json.loads(report)["accepted"] != len(rows):
                self.answers["new rows taken for duplicates"] += 1


class OtlpSender(Sender):
    """Claude Code's events and GenAI spans, in both encodings. It never retries either."""

    def __init__(self, load, seed):
        super().__init__(load, seed)
        self.ids, self.in_doubt = set(), []

    def send(self):
        rows = [self.load.new_call() for _ in range(self.chance.choice([1, 30 if SOAK else 5]))]
        self.ids.update(row["request_id"] for row in rows)
        if self.chance.random() < 0.5:
            path, request = "/v1/logs", otlp.logs(*map(_as_event, rows))
        else:
            path, request = "/v1/traces", otlp.traces(*map(_as_span, rows))
        media_type = self.chance.choice([otlp.JSON, otlp.PROTOBUF])
        answer = self.post(path, otlp.encode(request, media_type), len(rows), media_type)
        if answer is None:
            self.in_doubt.append(request)
        elif answer in (b"", b"{}"):
            self.acknowledge(rows)
        else:
            self.answers["calls refused in part"] += 1


def _as_event(row):
    fields = {name: row[name] for name in ("request_id", "model")}
    counts = {"input_tokens": row["billed_input_tokens"], "output_tokens": 0}
    return otlp.event("api_request", {"user.email": row["member"], **fields, **counts})


def _as_span(row):
    return otlp.chat_span(
        {
            "enduser.id": row["member"],
            "gen_ai.provider.name": None,
            "gen_ai.response.id": row["request_id"],
            "gen_ai.response.model": row["model"],
            "gen_ai.usage.input_tokens": row["billed_input_tokens"],
            "gen_ai.usage.output_tokens": 0,
        }
    )


class HoldTaker(Sender):
    """It takes one member after another to a hard limit, and repeats a request with no answer."""

    def __init__(self, load, seed):
        super().__init__(load, seed)
        self._members = (f"holder-{number}" for number in itertools.count())

    def send(self):
        self._member, self._was_degraded = next(self._members), False
        rows = [self._new_row() for _ in range(HELD_CALLS)]
        for row in rows:
            self._expect(row["request_id"], True, "a hold refused though it fits")
            # From here on this call must count once, though it is both a row and a live hold.
            if row is rows[0]:
                self._report(row)
        self._expect(f"{self._member}-over", False, HOLD_FORGOTTEN, needs_redis=True)
        for row in rows[1:]:
            self._report(row)
        self._expect(f"{self._member}-late", False, "a hold granted though rows fill the limit")

    def _new_row(self):
        return self.load.new_call(member=self._member, model=HELD_MODEL)

    def _expect(self, request_id, is_granted, complaint, needs_redis=False):
        asked = {"request_id": request_id, "member": self._member, "model": HELD_MODEL}
        hold = self._answered(f"{self.load.team.path}/holds", asked | {"amounts": {"requests": 1}})
        if hold:
            self._was_degraded |= hold["degraded"]
            if hold["granted"] != is_granted and not (needs_redis and self._was_degraded):
                self.answers[complaint] += 1

    def _report(self, row):
        if self._answered(_EVENTS, row):
            self.acknowledge([row])

    def _answered(self, path, body):
        while not self.stopped.is_set():
            if answer := self.post(path, json.dumps(body)):
                return json.loads(answer)
        return None
