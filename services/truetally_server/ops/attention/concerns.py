"""The kinds of concern, and the one writer of `team_concerns`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, get_args

from truetally_server.platform.db.pool import Database
from truetally_server.platform.slices import map_in_slices

# The most urgent first.
Kind = Literal[
    "blocked",
    "failing_open",
    "stuck_charge",
    "silent",
    "losing_coverage",
    "over_limit",
    "near_limit",
    "unpriced",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
# A quota tells these too, and is never behind.
LIMIT_KINDS: frozenset[Kind] = frozenset({"blocked", "over_limit", "near_limit"})
URGENCY = f"array_position(ARRAY{list(KINDS)}, kind)"

_INSERT = """
INSERT INTO team_concerns (team_id, kind, severity, detail)
SELECT * FROM unnest($1::int[], $2::text[], $3::float8[], $4::text[]) ON CONFLICT DO NOTHING
"""
_ALL = "SELECT team_id, kind, severity, detail FROM team_concerns"
_OF_TEAMS = f"{_ALL} WHERE team_id = ANY($1) ORDER BY {URGENCY}"
_COUNTS = "SELECT kind, count(*) FROM team_concerns GROUP BY kind"


class Concern(NamedTuple):
    team_id: int
    kind: Kind
    # A share or a count, which compares only within a kind.
    severity: float
    # A sentence with the figures behind it. A limit's is empty.
    detail: str = ""


async def replace_concerns(database: Database, concerns: Sequence[Concern]) -> None:
    """Store these in place of every team's concerns. Only the teams that differ are written."""
    stored = await map_in_slices(Concern._make, await database.fetch(_ALL))
    if changed := {concern.team_id for concern in set(stored) ^ set(concerns)}:
        async with database.transaction() as connection:
            await connection.execute("DELETE FROM team_concerns WHERE team_id = ANY($1)", changed)
            if new := [concern for concern in concerns if concern.team_id in changed]:
                await connection.execute(_INSERT, *zip(*new, strict=True))


async def concerns_of(database: Database, team_ids: Collection[int]) -> dict[int, list[Concern]]:
    """Return each team's concerns, the most urgent first, without the `LIMIT_KINDS`."""
    found: dict[int, list[Concern]] = defaultdict(list)
    for record in await database.fetch(_OF_TEAMS, team_ids):
        if record["kind"] not in LIMIT_KINDS:
            found[record["team_id"]].append(Concern(*record))
    return found


async def count_concerns(database: Database) -> dict[Kind, int]:
    """Return how many teams have each kind of concern."""
    return dict.fromkeys(KINDS, 0) | dict(map(tuple, await database.fetch(_COUNTS)))
