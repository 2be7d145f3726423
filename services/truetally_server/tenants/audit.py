"""Write the audit log: who changed what from what to what, and who signed in or took data out."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic_core import to_jsonable_python

from truetally_server.platform.clocks import Clock, utc_now
from truetally_server.platform.db.batches import delete_in_batches
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.tenants.persons import PERSON_PREFIX

# The actor of the changes that a job makes.
SERVICE = "service"

SIGNED_IN, EXPORTED, RECEIPT_ISSUED = "console.signed_in", "rows.exported", "receipt.issued"
# The actions that change nothing.
ACCESS_ACTIONS = (SIGNED_IN, EXPORTED, RECEIPT_ISSUED)
# For one actor, action and team. A key that only reads must not be able to fill the disk.
MAX_ACCESS_ENTRIES_PER_HOUR = 100

_ADD = """
INSERT INTO audit_log (team_id, at, actor, action, details, changes) VALUES ($1, $2, $3, $4, $5, $6)
"""
_COUNT_FURTHER = f"""
UPDATE audit_log SET details = details
    || jsonb_build_object('further', coalesce((details->>'further')::bigint, 0) + 1)
WHERE id = (
    SELECT id FROM audit_log
    WHERE coalesce(team_id, 0) = $1 AND actor = $2 AND action = $3 AND at > $4
    ORDER BY at OFFSET {MAX_ACCESS_ENTRIES_PER_HOUR - 1} LIMIT 1)
RETURNING id
"""
_ADD_BATCH = """
UPDATE audit_log SET details = details
    || jsonb_build_object('rows', (details->>'rows')::bigint + $5::bigint, 'finished', $6::bool)
WHERE team_id = $1 AND actor = $2 AND action = $3
  AND details - 'rows' = $4::jsonb || '{"finished": false}'
RETURNING id
"""


@dataclass(frozen=True, slots=True)
class Actor:
    """Who makes a change, and the clock that dates it."""

    # `SERVICE`, or a credential's `actor_id`.
    id: str
    clock: Clock

    def now(self) -> datetime:
        return utc_now(self.clock)


async def audit(
    connection: Connection,
    actor: Actor,
    action: str,
    team_id: int | None,
    details: Mapping[str, object],
    changes: Mapping[str, object] | None = None,
) -> None:
    """Record an event, in the transaction that causes it. Name members by id, never by name.

    `changes` comes from `changed_values`. For values that are set, use `audit_change`.
    """
    await connection.execute(_ADD, team_id, actor.now(), actor.id, action, details, changes)


def changed_values(old: Mapping[str, object], new: Mapping[str, object]) -> dict[str, object]:
    """Return the values that differ between `old` and `new`, as an entry stores them."""
    before, after = (_flattened(to_jsonable_python(values)) for values in (old, new))
    return {
        name: {"old": before.get(name), "new": after.get(name)}
        for name in before | after
        if before.get(name) != after.get(name)
    }


async def audit_change(
    connection: Connection,
    actor: Actor,
    action: str,
    team_id: int | None,
    details: Mapping[str, object],
    *,
    old: Mapping[str, object],
    new: Mapping[str, object],
) -> None:
    """Record the values that differ between `old` and `new`, and nothing if none does.

    `old` is empty for what is created, and `new` for what is deleted.
    """
    if changes := changed_values(old, new):
        await audit(connection, actor, action, team_id, details, changes)


async def audit_access(
    database: Database, actor: Actor, action: str, team_id: int, details: Mapping[str, object]
) -> None:
    """Record that access is about to be given. If this fails, give none. Pass 0 for no team.

    Past the hour's bound, it is only counted, as `further` in the entry that reached the bound.
    """
    hour_ago = actor.now() - timedelta(hours=1)
    async with database.connection() as connection:
        if not await connection.fetchval(_COUNT_FURTHER, team_id, actor.id, action, hour_ago):
            await audit(connection, actor, action, team_id or None, to_jsonable_python(details))


async def anonymize_actor(connection: Connection, team_id: int, member: str, shown_id: str) -> None:
    """Put a member's id for its name in the entries that it caused when signed in with no key."""
    query = "UPDATE audit_log SET actor = $3 WHERE team_id = $1 AND actor = $2"
    await connection.execute(query, team_id, PERSON_PREFIX + member, PERSON_PREFIX + shown_id)


async def prune_audit_log(database: Database, oldest: datetime) -> None:
    """Delete the entries from before `oldest`."""
    await delete_in_batches(database, "audit_log", "id", "at < $1", oldest)


async def audit_batch(
    connection: Connection,
    actor: Actor,
    action: str,
    team_id: int,
    details: Mapping[str, object],
    changes: Mapping[str, object],
    rows: int,
    is_last: bool,
) -> None:
    """Count a batch's rows in the one entry of a change that takes many transactions.

    An unfinished entry with the same details is continued. Hold the team's lock.
    """
    found = await connection.fetchval(_ADD_BATCH, team_id, actor.id, action, details, rows, is_last)
    if found is None and rows:
        progress = {"rows": rows, "finished": is_last}
        await audit(connection, actor, action, team_id, {**details, **progress}, changes)


def _flattened(values: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    """Return nested values under dotted names. The items of a list go by their own `name`s."""
    flat: dict[str, object] = {}
    for name, value in values.items():
        if isinstance(value, list) and all(isinstance(i, dict) and "name" in i for i in value):
            value = {item["name"]: item | {"name": None} for item in value}
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat
