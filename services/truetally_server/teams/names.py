"""Members' names and their random ids. Everything else that is stored holds only the id."""

import secrets
from collections.abc import Collection
from itertools import groupby
from operator import itemgetter

from truetally_server.db.pool import Connection, Database
from truetally_server.teams.team import member_id_in, shown_member_id

# Ingest enrols a name before it knows whether the rows are new. This tells, for a row of `members`
# in the team $1, whether anything came of that.
IS_IN_USE = """(
    id IN (SELECT member_id FROM period_totals WHERE team_id = $1)
    OR id IN (SELECT member_id FROM member_caps WHERE team_id = $1)
)"""

_NAMES = "SELECT id, name FROM members WHERE team_id = $1 AND id = ANY($2) AND name IS NOT NULL"
_IDS = "SELECT name, id FROM members WHERE team_id = $1 AND name = ANY($2)"
_KNOWN_IDS = "SELECT id FROM members WHERE team_id = $1 AND id = ANY($2)"
_ADD = """
INSERT INTO members (team_id, name, id) SELECT * FROM unnest($1::int[], $2::text[], $3::bigint[])
ON CONFLICT DO NOTHING
"""
_FIND_IN_TEAMS = """
SELECT m.team_id, m.name, m.id
FROM unnest($1::int[], $2::text[]) AS wanted (team_id, name)
JOIN members m ON m.team_id = wanted.team_id AND m.name = wanted.name
"""

# A team's id and a member's name.
Named = tuple[int, str]


async def member_names(database: Database, team_id: int, ids: Collection[int]) -> dict[int, str]:
    """Anonymous members are left out."""
    return dict(map(tuple, await database.fetch(_NAMES, team_id, ids)))


async def own_name(database: Database, team_id: int, given: str) -> str:
    """The name behind a member's id, for what is kept by name. Anything else stays as it is."""
    if member_id := member_id_in(given):
        return (await member_names(database, team_id, [member_id])).get(member_id, given)
    return given


async def member_ids(database: Database, team_id: int, names: Collection[str]) -> dict[str, int]:
    """Unknown names are left out."""
    named = dict(map(tuple, await database.fetch(_IDS, team_id, names)))
    return named | await _given_by_id(database, team_id, names)


async def enrol_members(connection: Connection, wanted: set[Named]) -> dict[Named, int]:
    """Each one's id, made if it has none."""
    ids: dict[Named, int] = {}
    for team_id, members in groupby(sorted(wanted), itemgetter(0)):
        known = await _given_by_id(connection, team_id, [name for _, name in members])
        ids |= {(team_id, name): found for name, found in known.items()}
    while missing := sorted(wanted - ids.keys()):
        team_ids, names = zip(*missing, strict=True)
        fresh_ids = [1 + secrets.randbelow(2**52 - 1) for _ in missing]
        await connection.execute(_ADD, team_ids, names, fresh_ids)
        for team_id, name, found in await connection.fetch(_FIND_IN_TEAMS, team_ids, names):
            ids[team_id, name] = found
    return ids


async def _given_by_id(
    source: Database | Connection, team_id: int, names: Collection[str]
) -> dict[str, int]:
    """A member's id does wherever its name would. An anonymous member has nothing else."""
    numbers = [*filter(None, map(member_id_in, names))]
    records = await source.fetch(_KNOWN_IDS, team_id, numbers) if numbers else []
    return {shown_member_id(found): found for (found,) in records}
