"""Digests of days and look-ups by id. Postgres does the work on each row, never the event loop."""

from collections.abc import Collection, Sequence
from datetime import date

import asyncpg

from truetally_core.periods import ONE_DAY, Period
from truetally_core.reconciliation import DIGEST_MODULUS, FINGERPRINT_BYTES
from truetally_core.rows import CONTENT_FIELDS
from truetally_server.db.pool import LONG_TIMEOUT_SECONDS, Database
from truetally_server.usage.store import sum_days

# Stands for the member of rows that have none.
NOBODY = 0

_CONTENT = ", ".join(CONTENT_FIELDS)
# `truetally_core.reconciliation.fingerprint` in SQL. No value has a space of its own.
_TEXT = f"replace(json_build_array(request_id, {_CONTENT})::text, ' ', '')"
_HEX = f"encode(substr(sha256(convert_to({_TEXT}, 'UTF8')), 1, {FINGERPRINT_BYTES}), 'hex')"
_FINGERPRINT = f"('x' || {_HEX})::bit({FINGERPRINT_BYTES * 8})::bigint"

_MEMBER_IDS = "SELECT name, id FROM members WHERE team_id = $1 AND name = ANY($2)"
_DIGESTS = f"""
SELECT coalesce(member_id, {NOBODY}), count(*), (sum({_FINGERPRINT}) % {DIGEST_MODULUS})::bigint
FROM usage_rows
WHERE team_id = $1 AND day = $2 AND voided_commit IS NULL
  AND coalesce(member_id, {NOBODY}) = ANY($3::bigint[])
GROUP BY member_id
"""
# OFFSET 0 keeps the plan to one index probe for each id.
_UNLIKE = f"""
SELECT asked.place - 1 AS index, r.*,
       (SELECT name FROM members WHERE team_id = $1 AND id = r.member_id) AS member,
       r.fingerprint = asked.fingerprint AS same_content,
       r.member_id <> asked.member_id AS other_member
FROM unnest($2::text[], $3::bigint[], $4::date[], $5::bigint[])
     WITH ORDINALITY AS asked (request_id, fingerprint, day, member_id, place)
LEFT JOIN LATERAL (
    SELECT day, member_id, voided_commit, {_FINGERPRINT} AS fingerprint, {_CONTENT}
    FROM usage_rows WHERE team_id = $1 AND request_id = asked.request_id OFFSET 0
) r ON true
WHERE (r.fingerprint = asked.fingerprint AND r.day = asked.day AND r.voided_commit IS NULL
       AND (asked.member_id IS NULL OR r.member_id = asked.member_id)) IS NOT TRUE
ORDER BY asked.place
"""


async def member_ids(database: Database, team_id: int, names: Collection[str]) -> dict[str, int]:
    return dict(map(tuple, await database.fetch(_MEMBER_IDS, team_id, names)))


async def members_that_match(
    database: Database, team_id: int, day: date, claims: dict[int, tuple[int, int]]
) -> set[int]:
    """`claims` has each member's number of rows on that day, and their digest."""
    async with database.connection(LONG_TIMEOUT_SECONDS) as connection:
        only = next(iter(claims)) if len(claims) == 1 else None
        sums = await sum_days(connection, team_id, Period(day, day + ONE_DAY), ["member"], only)
        counts = {who or NOBODY: tally.rows + tally.estimated_rows for (who,), tally in sums}
        # Where the totals already show a difference, no row needs reading.
        alike = [who for who, (rows, _) in claims.items() if counts.get(who) == rows]
        digests = await connection.fetch(_DIGESTS, team_id, day, alike) if alike else []
    return {who for who, rows, digest in digests if claims[who] == (rows, digest)}


async def rows_unlike(
    database: Database, team_id: int, claims: Sequence[tuple[str, int, date | None, int | None]]
) -> list[asyncpg.Record]:
    """For each (id, fingerprint, day, member id) that is not stored just so: what is, if any."""
    return await database.fetch(_UNLIKE, team_id, *zip(*claims, strict=True))
