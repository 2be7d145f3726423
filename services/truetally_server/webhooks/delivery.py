"""Send the deliveries that are due. Each endpoint has a task, so a slow one delays only itself."""

import asyncio
import random
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import asyncpg

from truetally_server.platform.clocks import Clock, utc_now
from truetally_server.platform.counters import DEGRADED
from truetally_server.platform.db.pool import Database
from truetally_server.platform.db.stored_secrets import WEBHOOK_SECRET, WEBHOOK_URL
from truetally_server.platform.encryption import Cipher, WrongSecretKey
from truetally_server.platform.errors import Problem, Unavailable
from truetally_server.platform.logs import log
from truetally_server.tenants.directory import Directory
from truetally_server.webhooks import queue
from truetally_server.webhooks.models import DeliveryState
from truetally_server.webhooks.payloads import body_of, signed_headers
from truetally_server.webhooks.sending import Attempt, post

POLL_SECONDS = 1
# The waits between attempts: about 28 hours in all.
RETRY_SECONDS = (5, 30, 120, 600, 1800, 3600, 7200, 14_400, 28_800, 43_200)
# For each worker.
MAX_ENDPOINTS_AT_ONCE = 100
SENDS_PER_ENDPOINT = 4
_BEFORE_EVERY_TEAM = -1

# In random order, so that endpoints with long queues cannot take every slot.
_DUE_ENDPOINTS = """
SELECT owner_id, endpoint_id FROM webhook_deliveries
WHERE state = 'pending' AND next_attempt_at <= $1 AND endpoint_id <> ALL($2)
GROUP BY owner_id, endpoint_id ORDER BY random() LIMIT $3
"""
# The operator's endpoints get every team's events, so each batch starts after the last one's teams.
_DUE = f"""
SELECT team_id, id FROM webhook_deliveries
WHERE endpoint_id = $1 AND state = 'pending' AND next_attempt_at <= $2 AND team_id > $3
ORDER BY team_id, next_attempt_at LIMIT {SENDS_PER_ENDPOINT}
"""
_ENDPOINT = """
SELECT id, url, encrypted_secret, format FROM webhook_endpoints WHERE team_id = $1 AND id = $2
"""


async def deliver_webhooks(
    database: Database, teams: Directory, cipher: Cipher, clock: Clock, allow_private: bool
) -> None:
    """Send the deliveries that are due, until none is due or in flight."""
    sender = _Sender(database, teams, cipher, clock, allow_private)
    serving: dict[str, asyncio.Task[int]] = {}
    last_team_ids: dict[str, int] = {}
    try:
        while True:
            free_slots = MAX_ENDPOINTS_AT_ONCE - len(serving)
            due = await database.fetch(_DUE_ENDPOINTS, utc_now(clock), list(serving), free_slots)
            for owner_id, endpoint_id in due:
                last_team_id = last_team_ids.get(endpoint_id, _BEFORE_EVERY_TEAM)
                serving[endpoint_id] = asyncio.create_task(
                    sender.serve(owner_id, endpoint_id, last_team_id)
                )
            if not serving:
                return
            await asyncio.wait(serving.values(), timeout=POLL_SECONDS)
            for endpoint_id in [name for name, task in serving.items() if task.done()]:
                last_team_ids[endpoint_id] = serving.pop(endpoint_id).result()
    finally:
        for task in serving.values():
            task.cancel()


async def resume_postponed_deliveries(database: Database, clock: Clock) -> None:
    """Make due the deliveries that a clock running ahead put off for longer than any retry."""
    now = utc_now(clock)
    await queue.bring_forward(database, now, now + timedelta(seconds=2 * max(RETRY_SECONDS)))


@dataclass(frozen=True)
class _Sender:
    database: Database
    teams: Directory
    cipher: Cipher
    clock: Clock
    allow_private: bool

    async def serve(self, owner_id: int, endpoint_id: str, last_team_id: int) -> int:
        """Work through an endpoint's queue for one turn, and return the last team's id."""
        loop = asyncio.get_running_loop()
        turn_ends = loop.time() + POLL_SECONDS
        while loop.time() < turn_ends:
            find_due = partial(self.database.fetch, _DUE, endpoint_id, utc_now(self.clock))
            due = await find_due(last_team_id) or await find_due(_BEFORE_EVERY_TEAM)
            if not due:
                break
            last_team_id = due[-1]["team_id"]
            endpoints = await self.database.fetch(_ENDPOINT, owner_id, endpoint_id)
            if endpoints:
                await asyncio.gather(*(self._deliver(endpoints[0], *key) for key in due))
            else:
                # The endpoint was deleted while these were being made.
                for key in due:
                    await queue.delete(self.database, *key)
        return last_team_id

    async def _deliver(self, endpoint: asyncpg.Record, team_id: int, delivery_id: str) -> None:
        delivery = await queue.claim(self.database, team_id, delivery_id, utc_now(self.clock))
        if delivery is None:
            return
        try:
            url = WEBHOOK_URL.decrypt(self.cipher, endpoint["id"], endpoint["url"])
            secret = WEBHOOK_SECRET.decrypt(
                self.cipher, endpoint["id"], endpoint["encrypted_secret"]
            )
            body = await body_of(self.database, self.teams, delivery, endpoint["format"])
            headers = signed_headers(secret, delivery_id, utc_now(self.clock), body)
            attempt = await post(url, headers, body, self.allow_private)
        except WrongSecretKey:
            DEGRADED.labels("jobs").inc()
            log.error("the secret key cannot decrypt a webhook", extra={"webhook": endpoint["id"]})
            await self._record(delivery, Attempt(error="the server has the wrong secret key"))
        except Unavailable:
            raise
        except Problem:
            # The team was erased while this was being made.
            await queue.delete(self.database, team_id, delivery_id)
        except Exception:
            # One event or URL that cannot be sent must not end the attempts beside it.
            DEGRADED.labels("jobs").inc()
            log.exception("a webhook could not be sent", extra={"delivery": delivery_id})
            await self._record(delivery, Attempt(error="an internal error; see the log"))
        else:
            await self._record(delivery, attempt)

    async def _record(self, delivery: asyncpg.Record, attempt: Attempt) -> None:
        attempts, next_attempt_at = delivery["attempts"], None
        state: DeliveryState = "pending"
        if attempt.error is None:
            state = "delivered"
        elif attempts > len(RETRY_SECONDS):
            state = "failed"
        else:
            wait_seconds = RETRY_SECONDS[attempts - 1] * random.uniform(0.9, 1.1)
            next_attempt_at = utc_now(self.clock) + timedelta(seconds=wait_seconds)
        await queue.record_attempt(self.database, delivery, attempt, state, next_attempt_at)
