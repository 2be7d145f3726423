"""Sum a range of days from the daily totals and the rows not yet rolled up, in one snapshot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import asyncpg

from truetally_core.periods import ONE_DAY, Period
from truetally_core.totals import TALLY_FIELDS, Tally
from truetally_server.platform.db.pool import Connection
from truetally_server.platform.slices import SLICE_ITEMS, wait_for_turn
from truetally_server.tenants.members import OTHER
from truetally_server.usage.reports.dimensions import ABSENT, Arguments
from truetally_server.usage.rows.label_sets import IS_PAST_LIMIT
from truetally_server.usage.totals.sql import (
    BY_MODEL,
    COLUMNS,
    FINEST_GRAIN,
    GRAINS,
    SUM_TALLIES,
    TAG_PREFIX,
    cells_of,
    tally_of,
    unrolled_rows,
)

# (key, tally) pairs. A member's key is its id; an absent value is None.
Sums = list[tuple[tuple[Any, ...], Tally]]

# A group whose rows were all voided is left out.
HAS_ROWS = "sum(measured_rows + hole_rows + usage_only_rows + unanswered_rows + estimated_rows) > 0"
_COLUMN_OF = {"team": "team_id", "day": "day", "member": "nullif(member_id, 0)"}
_MAX_LISTED_DAYS = 1000 * ONE_DAY


async def sums_of(records: list[asyncpg.Record], key_columns: int) -> Sums:
    """Return (key, tally) pairs from records of key columns followed by `COLUMNS`.

    It empties `records` as it goes, so that both lists are never in memory in full.
    """
    sums: Sums = []
    records.reverse()
    while records:
        await wait_for_turn()
        some = [records.pop() for _ in range(min(SLICE_ITEMS, len(records)))]
        sums += [(each[:key_columns], tally_of(each[key_columns:])) for each in some]
    return sums


@dataclass(frozen=True)
class Question:
    """Which rows to sum, and how to group them."""

    team_ids: Sequence[int]
    days: Period
    # Any of "team", "day", the dimensions and "tag.NAME". A team's key is its id.
    group_by: Sequence[str]
    member_ids: Sequence[int] | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    max_groups: int | None = None


async def sum_days(
    connection: Connection,
    team_id: int,
    days: Period,
    group_by: Sequence[str],
    member_id: int | None = None,
    max_groups: int | None = None,
) -> Sums:
    """Sum one team's days, or one member's."""
    member_ids = [member_id] if member_id else None
    question = Question([team_id], days, group_by, member_ids, max_groups=max_groups)
    return await sum_question(connection, question)


async def sum_question(connection: Connection, question: Question) -> Sums:
    """Return the sums of a question's groups, in the order of their keys."""
    arguments = Arguments()
    groups = await grouped_sql(connection, question, arguments)
    keys = "".join(f"{place}, " for place, _ in enumerate(question.group_by, start=1))
    limit = arguments.bind(question.max_groups, "bigint")
    query = f"{groups} ORDER BY {keys} sum(measured_rows) LIMIT {limit}"
    return await sums_of(await connection.fetch(query, *arguments), len(question.group_by))


async def grouped_sql(connection: Connection, question: Question, arguments: Arguments) -> str:
    """Return the query for a question's groups, unsorted: `key_0` and so on, then `COLUMNS`."""
    names = list(dict.fromkeys([*question.group_by, *question.labels]))
    parts = _parts(question, names, arguments, await _sets_past_limits(connection, question))
    column_of = {name: f"key_{number}" for number, name in enumerate(names)}
    wanted = [arguments.matches(column_of[name], value) for name, value in question.labels.items()]
    keys = "".join(f"{column_of[name]}, " for name in question.group_by)
    # Citus refuses `GROUP BY ()` over several teams.
    grouping = f"GROUP BY {keys.rstrip(', ')}" if keys else ""
    return f"""
        SELECT {keys} {SUM_TALLIES} FROM ({" UNION ALL ".join(parts)}) parts
        WHERE {" AND ".join(wanted) or "true"} {grouping} HAVING {HAS_ROWS}
    """


def _parts(
    question: Question, names: list[str], arguments: Arguments, sets_past_limits: list[int]
) -> list[str]:
    """Return the queries whose rows add up to the answer: a team, a key for each name, a tally.

    Each starts with the team, so that Citus runs them together, and so in one snapshot.
    """

    def select(values: Mapping[str, str]) -> str:
        keys = "".join(f"{values[name]} AS key_{number}, " for number, name in enumerate(names))
        return f"SELECT team_id, {keys}"

    values = {name: _COLUMN_OF.get(name) or arguments.label(name) for name in names}
    if len(question.team_ids) == 1:
        teams = arguments.bind(question.team_ids[0], "int")
        new_rows = unrolled_rows(teams)
    else:
        teams, new_rows = f"ANY({arguments.bind(question.team_ids, 'int[]')})", unrolled_rows()
    in_range = "day >= {} AND day < {}".format(*(arguments.bind(d, "date") for d in question.days))
    split_by = set(names) - {"team", "day"}
    if question.member_ids is not None:
        in_range += f" AND member_id = ANY({arguments.bind(question.member_ids, 'bigint[]')})"
        split_by.add("member")
    grain = _grain_for(split_by)
    stored = f"FROM daily_totals WHERE team_id = {teams} AND {in_range} AND grain ="
    at_grain = f"{stored} {arguments.bind(grain)}"
    start, end = question.days
    if question.member_ids and len(question.team_ids) == 1 and end - start <= _MAX_LISTED_DAYS:
        # The index has the day before the member, so only listed days find a member's totals.
        listed = [start + number * ONE_DAY for number in range((end - start).days)]
        at_grain += f" AND day = ANY({arguments.bind(listed, 'date[]')})"
    unrolled = cells_of(f"{new_rows} WHERE s.team_id = {teams} AND {in_range}")
    parts = [
        f"{select(values)} {COLUMNS} {at_grain}",
        f"{select(values)} {COLUMNS} FROM ({unrolled}) cells",
    ]
    tag = grain.removesuffix(BY_MODEL)
    if tag.startswith(TAG_PREFIX) and question.labels.get(tag, ABSENT) == ABSENT:
        # The rows without the tag are all rows, less those with it.
        no_tag = select(values | {tag: "NULL::text"})
        negated = ", ".join(f"-{name}" for name in TALLY_FIELDS)
        keys = "team_id, day, model"
        tagged = f"SELECT {keys}, {SUM_TALLIES} {at_grain} GROUP BY {keys}"
        parts += [
            f"{no_tag} {COLUMNS} {stored} '{_grain_for(split_by - {tag})}'",
            f"{no_tag} {negated} FROM ({tagged}) tagged",
        ]
    if sets_past_limits:
        # The totals hold these rows under `(other)`, so they are read one by one.
        rows = cells_of(f"""
            booked_rows r WHERE team_id = {teams} AND {in_range} AND voided_commit IS NULL
              AND label_set_id = ANY({arguments.bind(sets_past_limits, "bigint[]")})""")
        own = {name: arguments.bind(value) for name, value in _limited(question).items()}
        parts.append(f"{select(values | own)} {COLUMNS} FROM ({rows}) cells")
    return parts


def _limited(question: Question) -> dict[str, str]:
    """Return the filters whose value may be one that is grouped as `(other)`."""
    return {
        name: value
        for name, value in question.labels.items()
        if (name == "model" or name.startswith(TAG_PREFIX)) and value not in (ABSENT, OTHER)
    }


async def _sets_past_limits(connection: Connection, question: Question) -> list[int]:
    """Return the label sets that have the filters' values, but are not grouped under them."""
    if not (limited := _limited(question)):
        return []
    arguments = Arguments(
        [question.team_ids, question.days.start.replace(day=1), question.days.end]
    )
    own, grouped = (
        " AND ".join(
            arguments.matches(arguments.label(name, prefix), value)
            for name, value in limited.items()
        )
        for prefix in ("", "grouped_")
    )
    query = f"""
        SELECT id FROM label_sets WHERE team_id = ANY($1) AND month >= $2 AND month < $3
          AND {IS_PAST_LIMIT} AND {own} AND NOT ({grouped})
    """
    return [found for (found,) in await connection.fetch(query, *arguments)]


def _grain_for(names: set[str]) -> str:
    """Return the grain with the fewest rows that is split by all of these."""
    others = names - {"model"}
    if len(others) == 1 and (name := next(iter(others))).startswith(TAG_PREFIX):
        return name + BY_MODEL if "model" in names else name
    return next((grain for grain, split in GRAINS.items() if names <= set(split)), FINEST_GRAIN)
