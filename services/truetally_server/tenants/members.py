"""Members' names and their random ids. Everything else that is stored holds only the id."""

import secrets
from collections.abc import Collection, Mapping
from itertools import islice

import msgspec

from truetally_core.limits.period_terms import MemberCap
from truetally_core.rows import normalize_member
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.tenants import key_store
from truetally_server.tenants.team import WHOLE_TEAM, Member, member_id_in, shown_member_id
from truetally_server.tenants.team_state import raise_versions

# The one member under which rows are grouped once their team has its limit of members.
OTHER = "(other)"
# Ingest enrols a name before it knows whether the rows are new. This tells, for a row of `members`
# in the team $1, whether anything came of that. OFFSET 0 keeps it to index probes.
IS_IN_USE = f"""(
    EXISTS (SELECT FROM period_totals t
            WHERE t.team_id = $1 AND t.member_id = members.id AND t.period = ANY(ARRAY(
                SELECT period FROM period_totals WHERE team_id = $1 AND member_id = {WHOLE_TEAM}))
            OFFSET 0)
    OR EXISTS (SELECT FROM member_caps c WHERE c.team_id = $1 AND c.member_id = members.id OFFSET 0)
)"""
_NAMES = "SELECT id, name FROM members WHERE team_id = $1 AND id = ANY($2) AND name IS NOT NULL"
_UNNAMED = f"""
SELECT id FROM members m WHERE team_id = $1 AND id = ANY($2)
  AND (name IS NULL OR name = '{OTHER}' OR name IS NOT NORMALIZED AND EXISTS (
      SELECT FROM members twin
      WHERE twin.team_id = $1 AND twin.id <> m.id AND normalize(twin.name) = normalize(m.name)))
"""
_COUNT = "SELECT count(*) FROM members WHERE team_id = $1"
_ADD = """
INSERT INTO members (team_id, name, id) SELECT * FROM unnest($1::int[], $2::text[], $3::bigint[])
ON CONFLICT DO NOTHING
"""
_NOT_NORMALIZED = """
SELECT m.team_id, m.id, m.name FROM unnest($1::int[], $2::bigint[]) AS wanted (team_id, id)
JOIN members m ON m.team_id = wanted.team_id AND m.id = wanted.id WHERE m.name IS NOT NORMALIZED
"""
_RENAME = "UPDATE members SET name = $3 WHERE team_id = $1 AND name = $2"
_CLEAR_NAME = "UPDATE members SET name = NULL WHERE team_id = $1 AND name = $2 RETURNING id"
# EXCEPT reads each table once. NOT IN reads one again for each member, once it outgrows work_mem.
_UNUSED = """
SELECT id FROM members WHERE team_id = $1 AND name IS NOT NULL
EXCEPT SELECT member_id FROM period_totals WHERE team_id = $1
EXCEPT SELECT member_id FROM member_caps WHERE team_id = $1
"""
_decode_caps = msgspec.json.Decoder(tuple[MemberCap, ...]).decode

# A team's id and a member's name.
Named = tuple[int, str]


def own_caps(team_id: str, member_id: str) -> str:
    """Return the SQL for a member's own caps, as `member_of` takes them."""
    return f"""(
        SELECT json_agg(json_build_array(since, meter, units) ORDER BY since DESC)::text
        FROM member_caps c WHERE c.team_id = {team_id} AND c.member_id = {member_id}
    )"""


_MEMBER = f"m.id, {own_caps('m.team_id', 'm.id')}"
_BY_ID = f"SELECT {_MEMBER} FROM members m WHERE team_id = $1 AND id = ANY($2)"
_BY_NAME = f"""
SELECT m.team_id, m.name, {_MEMBER}
FROM unnest($1::int[], $2::text[]) AS wanted (team_id, name)
JOIN members m ON m.team_id = wanted.team_id AND m.name = wanted.name
"""
# Release 0.1.0 stored names in whichever Unicode normal form they were sent.
_BY_NORMAL_FORM = f"""
SELECT m.team_id, wanted.name, {_MEMBER}
FROM unnest($1::int[], $2::text[]) AS wanted (team_id, name)
JOIN members m ON m.team_id = wanted.team_id AND normalize(m.name) = wanted.name
WHERE m.name IS NOT NORMALIZED ORDER BY m.id DESC
"""


def member_of(member_id: int, caps: str | None) -> Member:
    """Return a member from its id and the result of `own_caps`."""
    return Member(member_id, _decode_caps(caps) if caps else ())


async def member_names(database: Database, team_id: int, ids: Collection[int]) -> dict[int, str]:
    """Return the names of these members. Anonymous ones are left out."""
    return dict(map(tuple, await database.fetch(_NAMES, team_id, ids)))


async def unnamed_ids(connection: Connection, team_id: int, ids: Collection[int]) -> set[int]:
    """Return those of the ids whose rows could be anyone's:

    Those are anonymous members, `OTHER`, and members whose name now leads to its twin in form NFC.
    """
    return {found for (found,) in await connection.fetch(_UNNAMED, team_id, ids)}


async def own_name(database: Database, team_id: int, given: str) -> str:
    """Return the name that a member is stored under, or would be, given its id or any spelling."""
    member_id = member_id_in(given)
    if not given.isascii():
        member = (await find_members(database, [(team_id, given)])).get((team_id, given))
        member_id, given = member.id if member else None, normalize_member(given)
    if member_id:
        return (await member_names(database, team_id, [member_id])).get(member_id, given)
    return given


async def find_members(
    source: Database | Connection, wanted: Collection[Named]
) -> dict[Named, Member]:
    """Return the members that exist. An id may be given for a name, and takes precedence."""
    if not wanted:
        return {}
    found = await _find_by_name(source, wanted)
    given_ids: dict[int, list[int]] = {}
    for team_id, name in wanted:
        if name.startswith("m_") and (member_id := member_id_in(name)):
            given_ids.setdefault(team_id, []).append(member_id)
    for team_id, ids in given_ids.items():
        for member_id, caps in await source.fetch(_BY_ID, team_id, ids):
            found[team_id, shown_member_id(member_id)] = member_of(member_id, caps)
    return found


async def _find_by_name(
    source: Database | Connection, wanted: Collection[Named]
) -> dict[Named, Member]:
    """Return for each name the member spelled just so, else the one in NFC, else in any form."""

    async def fetch(query: str, names: Collection[Named]) -> dict[Named, Member]:
        records = await source.fetch(query, *zip(*names, strict=True))
        return {(team_id, name): member_of(*member) for team_id, name, *member in records}

    normal = {(t, name): (t, normalize_member(name)) for t, name in wanted if not name.isascii()}
    stored = await fetch(_BY_NAME, {*wanted, *normal.values()})
    if missing := set(normal.values()) - stored.keys():
        stored |= await fetch(_BY_NORMAL_FORM, missing)
    found = {named: stored.get(named) or stored.get(normal.get(named, named)) for named in wanted}
    return {named: member for named, member in found.items() if member}


async def enrol_members(connection: Connection, wanted: set[Named]) -> dict[Named, Member]:
    """Return these members, creating the new ones."""
    found = await find_members(connection, wanted)
    while missing := sorted(wanted - found.keys()):
        fresh_ids = [1 + secrets.randbelow(2**52 - 1) for _ in missing]
        normal = [(team_id, normalize_member(name)) for team_id, name in missing]
        await connection.execute(_ADD, *zip(*normal, strict=True), fresh_ids)
        found |= await find_members(connection, missing)
    return found


async def enrol_within_limit(
    connection: Connection, wanted: Mapping[Named, bool], max_members: int
) -> dict[Named, Member]:
    """Return these members, creating the new ones. Past a team's limit they become `OTHER`.

    A name that maps to True is exempt from the limit.
    """
    found = await find_members(connection, wanted)
    await _take_normal_spellings(connection, found)
    stored_as: dict[Named, Named] = {}
    limited: dict[int, list[Named]] = {}
    for named, is_exempt in wanted.items():
        if named not in found:
            stored_as[named] = named
            if not is_exempt:
                limited.setdefault(named[0], []).append(named)
    for team_id, new in limited.items():
        room = max(0, max_members - await count_members(connection, team_id))
        stored_as |= dict.fromkeys(islice(new, room, None), (team_id, OTHER))
    await _add_other_members(connection, {each for each in stored_as.values() if each[1] == OTHER})
    enrolled = await enrol_members(connection, set(stored_as.values()))
    for named, stored in stored_as.items():
        member = enrolled[stored]
        found[named] = member if named == stored else Member(member.id, member.caps, True)
    return found


async def count_members(source: Database | Connection, team_id: int) -> int:
    """Return how many members a team has, anonymous ones included."""
    count: int = await source.fetchval(_COUNT, team_id)
    return count


async def _add_other_members(connection: Connection, others: set[Named]) -> None:
    """Create `OTHER` where it is new, with a new version of its team so that workers see it."""
    if missing := others - (await find_members(connection, others)).keys():
        async with connection.transaction():
            await raise_versions(connection, [team_id for team_id, _ in missing])
            await enrol_members(connection, missing)


async def _take_normal_spellings(connection: Connection, found: Mapping[Named, Member]) -> None:
    """Rename to form NFC the members that were found by that form and are stored in another.

    So a new row is exported with the name that it was sent with. The member's id stays.
    """
    ids = [(team_id, each.id) for (team_id, name), each in found.items() if not name.isascii()]
    if not ids:
        return
    for team_id, member_id, old in await connection.fetch(_NOT_NORMALIZED, *zip(*ids, strict=True)):
        new = normalize_member(old)
        if (member := found.get((team_id, new))) and member.id == member_id:
            async with connection.transaction():
                await key_store.rename_member(connection, team_id, old, new)
                await connection.execute(_RENAME, team_id, old, new)


async def clear_name(connection: Connection, team_id: int, name: str) -> int | None:
    """Remove a member's name and return its id, or None if no member has the name."""
    member_id: int | None = await connection.fetchval(_CLEAR_NAME, team_id, name)
    return member_id


async def has_unused_names(database: Database, team_id: int) -> bool:
    """Return whether a team has a named member with no row and no cap."""
    return bool(await database.fetchval(f"SELECT EXISTS ({_UNUSED})", team_id))


async def delete_unused_names(connection: Connection, team_id: int) -> None:
    """Delete a locked team's named members that have no row and no cap."""
    query = f"DELETE FROM members WHERE team_id = $1 AND id = ANY(ARRAY({_UNUSED}))"
    await connection.execute(query, team_id)
