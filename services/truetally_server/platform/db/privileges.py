"""Keep our tables, views, sequences and functions from the database's other roles.

Hosts such as Supabase grant every new object to their web roles, by default privileges. The schema
may hold other programs' objects too, so the defaults themselves are left as they are.
"""

import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from truetally_server.platform.db.pool import Connection
from truetally_server.platform.logs import log

_DEFINITION = re.compile(
    r"\b(CREATE|DROP)(?: OR REPLACE| UNLOGGED| MATERIALIZED)?"
    r" (?:TABLE|VIEW|SEQUENCE|FUNCTION|PROCEDURE)(?: IF(?: NOT)? EXISTS)? (\w+)"
)
# The objects with the names in $1, and the sequences of their columns. `name` is as GRANT takes it.
_OBJECTS = """
WITH named AS (
    SELECT oid FROM pg_class WHERE relname = ANY($1) AND pg_table_is_visible(oid)
), objects AS (
    SELECT oid, CASE relkind WHEN 'S' THEN 'SEQUENCE ' ELSE 'TABLE ' END || oid::regclass AS name,
           relnamespace AS namespace, relowner AS owner, relacl AS acl
    FROM pg_class
    WHERE oid IN (TABLE named) OR relkind = 'S' AND oid IN (
        SELECT objid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND refobjid IN (TABLE named))
    UNION ALL
    SELECT oid, 'ROUTINE ' || oid::regprocedure, pronamespace, proowner,
           coalesce(proacl, acldefault('f', proowner))
    FROM pg_proc WHERE proname = ANY($1) AND pronamespace = current_schema()::regnamespace
)"""
_GRANTS = f"""{_OBJECTS}
SELECT o.oid, o.name, g.privilege_type AS privilege,
       CASE g.grantee WHEN 0 THEN 'PUBLIC' ELSE g.grantee::regrole::text END AS role,
       g.grantee = 0 OR g.grantee IN (
           SELECT (aclexplode(defaclacl)).grantee FROM pg_default_acl
           WHERE defaclnamespace IN (0, o.namespace)) AS has_defaults
FROM objects o, aclexplode(o.acl) g
WHERE g.grantee <> o.owner AND pg_get_userbyid(g.grantee) <> current_user
"""
_RECORD_NEW = f"""{_OBJECTS}
INSERT INTO private_objects SELECT name, oid FROM objects ON CONFLICT DO NOTHING RETURNING name
"""
_FORGET_DROPPED = f"""{_OBJECTS}
DELETE FROM private_objects WHERE (name, object_id) NOT IN (SELECT name, oid FROM objects)
"""


@asynccontextmanager
async def keeping_private(connection: Connection, migrations: Iterable[str]) -> AsyncIterator[None]:
    """Run migrations in the block, and then take from new objects what default privileges gave.

    `migrations` is the text of them all, in order. An object that they replace by another of the
    same name keeps the grants that an admin gave.
    """
    names = _object_names(migrations)
    before = await connection.fetch(_GRANTS, names)
    was_reviewed = await connection.fetchval("SELECT to_regclass('private_objects') IS NOT NULL")
    yield
    await connection.execute(_FORGET_DROPPED, names)
    new = {name for (name,) in await connection.fetch(_RECORD_NEW, names)}
    after = await connection.fetch(_GRANTS, names)
    unwanted = {(g["name"], g["role"]) for g in after if g["name"] in new and g["has_defaults"]}
    for name, role in sorted(unwanted):
        await connection.execute(f"REVOKE ALL ON {name} FROM {role} CASCADE")
    if unwanted:
        roles = sorted({role for _, role in unwanted})
        log.warning("default privileges on new tables were revoked", extra={"roles": roles})
    kept = {oid for (oid,) in await connection.fetch("SELECT object_id FROM private_objects")}
    for grant in before:
        is_deliberate = was_reviewed or not grant["has_defaults"]
        if grant["name"] in new and grant["oid"] not in kept and is_deliberate:
            await connection.execute("GRANT {privilege} ON {name} TO {role}".format(**grant))


def _object_names(migrations: Iterable[str]) -> list[str]:
    """Return the names of the objects that exist once every migration has run."""
    steps = {name: step for text in migrations for step, name in _DEFINITION.findall(text)}
    return ["migrations", *(name for name, step in steps.items() if step == "CREATE")]
