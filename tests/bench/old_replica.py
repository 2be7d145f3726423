"""Keep a replica of release 0.1.0 busy during an upgrade, and see what it answers."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from tests.support.servers import row

_HOLD = {"request_id": "held", "amount": 1, "ttl_seconds": 1}


class Callers:
    """A team that never retries, with a call for each way of giving or getting its figures."""

    def __init__(self, server, plan):
        # The server closes a connection after a 500, without saying so in its answer.
        server.http.headers["Connection"] = "close"
        self.team = team = server.new_team(plan)
        self.acknowledged_rows = 0
        self._calls = {
            "rows": self._post_row,
            "quota": partial(team.call, "GET", "/quota"),
            "hold": partial(team.call, "POST", "/holds", _HOLD, key=team.key),
            "usage": partial(team.call, "GET", "/usage"),
            "receipt": partial(team.call, "POST", "/receipts", {}),
            "change": partial(team.call, "PUT", "", {"seats": 2}),
            "all quotas": partial(server.call, "GET", "/v1/quotas"),
        }

    def statuses(self):
        """Make each call once."""
        return {name: call().status_code for name, call in self._calls.items()}

    @contextmanager
    def calling(self):
        """Repeat every call during the block. Yields a count of statuses, filled at its end."""
        counts, stopped = Counter(), threading.Event()

        def repeat(call):
            return Counter(call().status_code for _ in iter(lambda: stopped.wait(0.05), True))

        with ThreadPoolExecutor(len(self._calls)) as pool:
            results = pool.map(repeat, self._calls.values())
            try:
                yield counts
            finally:
                stopped.set()
        counts += sum(results, Counter())

    def _post_row(self):
        answer = self.team.post(row())
        self.acknowledged_rows += answer.is_success
        return answer
