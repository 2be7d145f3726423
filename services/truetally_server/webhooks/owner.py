"""What a team's admin, or the operator, does with its own endpoints and their deliveries."""

import base64
import secrets
from dataclasses import dataclass
from datetime import timedelta

import httpx

from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.db.stored_secrets import WEBHOOK_SECRET, WEBHOOK_URL
from truetally_server.platform.db.team_locks import TeamLock, take_team_lock
from truetally_server.platform.encryption import Cipher
from truetally_server.platform.errors import Problem, invalid, not_found
from truetally_server.platform.paging import Page, page_of
from truetally_server.tenants.audit import Actor, audit, changed_values
from truetally_server.webhooks import queue
from truetally_server.webhooks.guard import check_url
from truetally_server.webhooks.models import (
    CreatedWebhook,
    Delivery,
    DeliveryState,
    NewWebhook,
    Webhook,
)
from truetally_server.webhooks.queue import OPERATOR, TEST_EVENT_TYPE, delivery_id_prefix

MAX_ENDPOINTS = 10
MAX_TESTS_PER_MINUTE = 20

_COUNT = "SELECT count(*) FROM webhook_endpoints WHERE team_id = $1"
_ADD = """
INSERT INTO webhook_endpoints (team_id, id, url, encrypted_secret, label, format, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING *
"""
_LIST = "SELECT * FROM webhook_endpoints WHERE team_id = $1 AND id > $2 ORDER BY id LIMIT $3"
_DELETE = "DELETE FROM webhook_endpoints WHERE team_id = $1 AND id = $2 RETURNING url, format"
_URL = "SELECT url FROM webhook_endpoints WHERE team_id = $1 AND id = $2"
_TESTS_SINCE = f"""
SELECT count(*) FROM webhook_deliveries
WHERE team_id = $1 AND id > $2 AND type = '{TEST_EVENT_TYPE}'
"""
_DELIVERIES = """
SELECT d.*, d.endpoint_id AS webhook_id, t.name AS team
FROM webhook_deliveries d LEFT JOIN teams t ON t.id = d.team_id WHERE d.owner_id = $1
"""
_LOG = f"""
{_DELIVERIES} AND d.id < $2 AND d.endpoint_id = coalesce($3, d.endpoint_id)
AND d.state = coalesce($4, d.state) ORDER BY d.id DESC LIMIT $5
"""
_AFTER_EVERY_ID = "~"


@dataclass(frozen=True)
class WebhookOwner:
    """The webhooks of one team, or the operator's, as managed by `actor`."""

    database: Database
    cipher: Cipher
    actor: Actor
    # A team's id, or `OPERATOR`.
    id: int

    async def create(self, new: NewWebhook, allow_private: bool) -> CreatedWebhook:
        """Add an endpoint, and return it with its signing secret."""
        url = new.url.strip()
        try:
            check_url(url, allow_private)
        except ValueError as error:
            raise invalid("url", str(error)) from None
        webhook_id = f"wh_{secrets.token_hex(8)}"
        secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
        encrypted = (
            WEBHOOK_URL.encrypt(self.cipher, webhook_id, url),
            WEBHOOK_SECRET.encrypt(self.cipher, webhook_id, secret),
        )
        async with self.database.transaction() as connection:
            await take_team_lock(connection, TeamLock.WEBHOOKS, self.id)
            if await connection.fetchval(_COUNT, self.id) >= MAX_ENDPOINTS:
                detail = f"There are {MAX_ENDPOINTS} webhooks already. Delete one first."
                raise Problem(409, "too_many_webhooks", detail)
            (record,) = await connection.fetch(
                _ADD, self.id, webhook_id, *encrypted, new.label, new.format, self.actor.now()
            )
            # A URL's path is often a secret of its own.
            host = httpx.URL(url).host
            changes = changed_values({}, {"host": host, "format": new.format})
            await self._audit(
                connection, "webhook.created", changes, webhook_id=webhook_id, host=host
            )
        return CreatedWebhook(**dict(record, url=url, secret=secret))

    async def webhooks(self, cursor: str, limit: int, *, whole_urls: bool) -> Page[Webhook]:
        """Return a page of endpoints. Whoever knows a whole URL can often post to it."""
        records = await self.database.fetch(_LIST, self.id, cursor, limit + 1)
        webhooks = [Webhook(**record) for record in records]
        for webhook in webhooks:
            webhook.url = WEBHOOK_URL.decrypt(self.cipher, webhook.id, webhook.url)
            if not whole_urls:
                url = httpx.URL(webhook.url)
                webhook.url = f"{url.scheme}://{url.netloc.decode()}/..."
        return page_of(webhooks, limit, lambda hook: hook.id)

    async def delete(self, webhook_id: str) -> None:
        """Delete an endpoint and its deliveries."""
        async with self.database.transaction() as connection:
            if not (record := await connection.fetchrow(_DELETE, self.id, webhook_id)):
                raise not_found("webhook", webhook_id)
            await queue.delete_for_endpoint(connection, self.id, webhook_id)
            host = self._host(webhook_id, record["url"])
            changes = changed_values({"host": host, "format": record["format"]}, {})
            await self._audit(
                connection, "webhook.deleted", changes, webhook_id=webhook_id, host=host
            )

    async def send_test(self, webhook_id: str) -> Delivery:
        """Queue a test event for an endpoint."""
        now = self.actor.now()
        async with self.database.transaction() as connection:
            await take_team_lock(connection, TeamLock.WEBHOOKS, self.id)
            if not (url := await connection.fetchval(_URL, self.id, webhook_id)):
                raise not_found("webhook", webhook_id)
            minute_ago = delivery_id_prefix(now - timedelta(minutes=1))
            if await connection.fetchval(_TESTS_SINCE, self.id, minute_ago) >= MAX_TESTS_PER_MINUTE:
                detail = f"At most {MAX_TESTS_PER_MINUTE} test events may be sent in a minute."
                raise Problem(429, "too_many_test_events", detail, retry_after_seconds=60)
            delivery_id = await queue.add_test(connection, self.id, webhook_id, now)
            host = self._host(webhook_id, url)
            await self._audit(connection, "webhook.tested", webhook_id=webhook_id, host=host)
            return await self._delivery(connection, delivery_id)

    async def deliveries(
        self, webhook_id: str | None, state: DeliveryState | None, cursor: str, limit: int
    ) -> Page[Delivery]:
        """Return a page of deliveries, newest first."""
        records = await self.database.fetch(
            _LOG, self.id, cursor or _AFTER_EVERY_ID, webhook_id, state, limit + 1
        )
        return page_of([Delivery(**record) for record in records], limit, lambda sent: sent.id)

    async def delivery(self, delivery_id: str) -> Delivery:
        """Return one delivery."""
        async with self.database.connection() as connection:
            return await self._delivery(connection, delivery_id)

    async def retry(self, delivery_id: str) -> Delivery:
        """Make a delivery due now, and return it."""
        async with self.database.transaction() as connection:
            await queue.retry(connection, self.id, delivery_id, self.actor.now())
            delivery = await self._delivery(connection, delivery_id)
            await self._audit(connection, "webhook.retried", delivery_id=delivery_id)
        return delivery

    async def _delivery(self, connection: Connection, delivery_id: str) -> Delivery:
        record = await connection.fetchrow(f"{_DELIVERIES} AND d.id = $2", self.id, delivery_id)
        if record is None:
            raise not_found("delivery", delivery_id)
        return Delivery(**record)

    def _host(self, webhook_id: str, encrypted_url: str) -> str:
        return httpx.URL(WEBHOOK_URL.decrypt(self.cipher, webhook_id, encrypted_url)).host

    async def _audit(
        self,
        connection: Connection,
        action: str,
        changes: dict[str, object] | None = None,
        **details: str,
    ) -> None:
        team_id = None if self.id == OPERATOR else self.id
        await audit(connection, self.actor, action, team_id, details, changes)
