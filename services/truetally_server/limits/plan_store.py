"""Read and write `plans` and `plan_versions`."""

from datetime import datetime
from typing import NamedTuple

from truetally_core.plans.plan import NO_PLAN, Plan, load_plan, plan_json
from truetally_server.platform.db.pool import Connection, Database, Lock, take_lock
from truetally_server.platform.errors import Problem, name_taken
from truetally_server.tenants.directory import NO_PLAN_VERSION

# An upsert locks the plan's row whether or not there was one.
_LOCK_FOR_EDIT = f"""
INSERT INTO plans AS p VALUES ($1, {NO_PLAN_VERSION}, {NO_PLAN_VERSION})
ON CONFLICT (name) DO UPDATE SET version = p.version RETURNING version
"""
_ADD_VERSION = """
WITH added AS (
    INSERT INTO plan_versions (name, definition, made_at) VALUES ($1, $2, $3) RETURNING id
)
UPDATE plans SET version = added.id FROM added WHERE name = $1
"""
_NEWEST = "SELECT definition FROM plans p JOIN plan_versions v ON v.id = p.version"
_PENDING_EDITS = """
SELECT v.definition, p.name, v.id, v.made_at,
       ARRAY(SELECT id FROM plan_versions WHERE name = p.name)
FROM plans p JOIN plan_versions v USING (name)
WHERE p.applied_version < p.version AND v.id > p.applied_version AND v.made_at IS NOT NULL
ORDER BY v.id
"""
_MARK_APPLIED = "UPDATE plans SET applied_version = $2 WHERE name = $1 AND applied_version < $2"


class StoredPlan(NamedTuple):
    """A plan's definition, and the id under which teams' changes refer to it."""

    version: int
    plan: Plan


class PlanEdit(NamedTuple):
    """A new definition of a plan, and when it was made."""

    plan: Plan
    name: str
    version: int
    made_at: datetime
    # The ids of all the definitions that the plan has had.
    all_versions: list[int]


async def lock_plan(connection: Connection, name: str | None) -> StoredPlan:
    """Return a plan, and make its edits wait for this transaction so that they find a new team."""
    if name is None:
        return StoredPlan(NO_PLAN_VERSION, NO_PLAN)
    version = await connection.fetchval("SELECT version FROM plans WHERE name = $1 FOR SHARE", name)
    if version is None:
        detail = f"plan: there is no such plan as {name!r}; create it first"
        raise Problem(422, "unknown_plan", detail)
    return await _read_version(connection, version)


async def lock_plan_for_edit(connection: Connection, name: str) -> StoredPlan | None:
    """Lock a plan's name and return the plan. For None, the caller must add the first version."""
    version = await connection.fetchval(_LOCK_FOR_EDIT, name)
    return None if version == NO_PLAN_VERSION else await _read_version(connection, version)


async def refuse_lookalike(connection: Connection, name: str) -> None:
    """Raise a 409 if another plan has a new plan's name in another case."""
    await take_lock(connection, Lock.NEW_NAMES)
    query = "SELECT name FROM plans WHERE lower(name) = lower($1) AND name <> $1"
    if other := await connection.fetchval(query, name):
        raise name_taken("plan", other)


async def add_version(connection: Connection, plan: Plan, now: datetime) -> None:
    """Store a locked plan's new definition."""
    await connection.execute(_ADD_VERSION, plan.name, plan_json(plan), now)


async def find_plan(database: Database, name: str) -> Plan | None:
    """Return the plan with this name, if there is one."""
    records = await database.fetch(f"{_NEWEST} WHERE p.name = $1", name)
    return load_plan(records[0][0]) if records else None


async def plans_after(database: Database, name: str, count: int) -> list[Plan]:
    """Return the plans that follow a name, in order."""
    query = f"{_NEWEST} WHERE p.name > $1 ORDER BY p.name LIMIT $2"
    return [load_plan(definition) for (definition,) in await database.fetch(query, name, count)]


async def pending_edits(source: Database | Connection) -> list[PlanEdit]:
    """Return the edits that may not have reached all their plans' teams, oldest first."""
    return [
        PlanEdit(load_plan(definition), *others)
        for definition, *others in await source.fetch(_PENDING_EDITS)
    ]


async def mark_applied(database: Database, name: str, version: int) -> None:
    """Record that all a plan's teams have this version or a later one."""
    await database.fetch(_MARK_APPLIED, name, version)


async def _read_version(connection: Connection, version: int) -> StoredPlan:
    query = "SELECT definition FROM plan_versions WHERE id = $1"
    return StoredPlan(version, load_plan(await connection.fetchval(query, version)))
