"""Read and write `saved_forms`, by which every replica knows a form that is sent again."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta

from truetally_server.platform.clocks import Clock, utc_now
from truetally_server.platform.db.batches import delete_in_batches
from truetally_server.platform.db.joined import JoinedDatabase
from truetally_server.platform.db.pool import Database
from truetally_server.platform.db.team_locks import TeamLock, take_team_lock

# A form that was shown longer ago is refused, since the record of its saving may be gone.
FORM_LIFETIME = timedelta(days=7)
_KEPT = 2 * FORM_LIFETIME
_TIMEOUT_SECONDS = 60

_ADD = "INSERT INTO saved_forms (digest, form_id, message, saved_at) VALUES ($1, $2, $3, $4)"


class NotToSave(Exception):
    """Raise this in `form_transaction` to undo it and go on after its block."""


@asynccontextmanager
async def form_transaction(database: Database, team_id: int) -> AsyncIterator[Database]:
    """Yield a database whose every use is one transaction, which other forms of the team await.

    Pass 0 for a form that belongs to no team.
    """
    with suppress(NotToSave):
        async with database.transaction(_TIMEOUT_SECONDS) as connection:
            await take_team_lock(connection, TeamLock.FORMS, team_id)
            yield JoinedDatabase(database, connection)


async def saved_message(database: Database, digest: str) -> str | None:
    """Return what was said when the form with this digest was saved, or None if it was not."""
    if not digest.isalnum():
        return None
    query = "SELECT message FROM saved_forms WHERE digest = $1"
    message: str | None = await database.fetchval(query, digest)
    return message


async def was_form_used(database: Database, form_id: str) -> bool:
    """Return whether a form was saved before, with any values."""
    return bool(await database.fetch("SELECT FROM saved_forms WHERE form_id = $1 LIMIT 1", form_id))


async def record_saved_form(
    database: Database, digest: str, form_id: str, message: str, now: datetime
) -> None:
    """Record that a form is saved. Call it in the transaction of the change."""
    await database.fetch(_ADD, digest, form_id, message, now)


async def prune_saved_forms(database: Database, clock: Clock) -> None:
    """Delete the records of forms that are too old to be sent."""
    oldest = utc_now(clock) - _KEPT
    await delete_in_batches(database, "saved_forms", "digest", "saved_at < $1", oldest)
