"""Sum a flush's new rows before they reach Postgres, for the totals and for limits' counters."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import add
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from truetally_core.meters import Meter, signed_units
from truetally_core.plans.timeline import Timeline
from truetally_core.totals import TALLY_FIELDS, Tally
from truetally_server.ingest.records import Batch, Record
from truetally_server.limits.counter_sql import quality_of
from truetally_server.limits.counter_windows import counters_on, scope_id
from truetally_server.limits.thresholds import TeamPeriod
from truetally_server.platform.db.columns import Columns
from truetally_server.tenants.team import (
    WHOLE_TEAM,
    DaySpan,
    Member,
    Team,
    date_of,
    days_since_1970,
)

NEW_SUMS = Columns(
    team_id="int",
    unix_period="int",
    unix_day="int",
    member_id="bigint",
    late="bool",
    saving_rows="int",
    **{
        name: "numeric" if name.endswith("_nanos") else "bigint" if "tokens" in name else "int"
        for name in TALLY_FIELDS
    },
)


class _Counter(NamedTuple):
    """A limit's counter, in the terms of `NEW_COUNTS`."""

    scope: int
    unix_start: int
    unix_end: int | None
    meter: Meter
    is_per_member: bool


class _Cell(msgspec.Struct, gc=False):
    """New rows of one team, day and member that are alike in lateness and in their counters."""

    team: Team
    span: DaySpan
    member: Member | None
    is_late: bool
    counters: tuple[_Counter, ...]
    tally: Tally
    # Measured rows that saved tokens.
    saving_rows: int = 0


class Sums(msgspec.Struct, gc=False):
    # As in `NEW_SUMS` and in `NEW_COUNTS`.
    cells: list[tuple[Any, ...]]
    counts: list[tuple[Any, ...]]
    # The periods that have new rows, each with the members of those rows by id.
    members: dict[TeamPeriod, dict[int, Member]]


def sum_batches(batches: Sequence[Batch]) -> Sums:
    """Return what the batches' records add to the totals."""
    cells: dict[tuple[Any, ...], _Cell] = {}
    for batch in batches:
        by_model: dict[tuple[Any, ...], _Cell] = {}
        for record in batch.records:
            row, booking, member = record.row, record.booking, record.member
            key = (row.model, record.span.day, member and member.id, record.is_late)
            if (cell := by_model.get(key)) is None:
                cell = by_model[key] = _cell_for(batch.team, record, cells)
            cell.tally.add(row, booking)
            if booking.state == "measured" and booking.saving and booking.saving > 0:
                cell.saving_rows += 1
    rows = []
    members: dict[TeamPeriod, dict[int, Member]] = {}
    for (team_id, day, member_id, is_late, _), cell in cells.items():
        period = cell.span.period
        rows.append(
            (team_id, period, day, member_id, is_late, cell.saving_rows, *astuple(cell.tally))
        )
        of_period = members.setdefault((cell.team, date_of(period)), {})
        if cell.member:
            of_period[member_id] = cell.member
    return Sums(rows, _sum_counters(cells.values()), members)


def _cell_for(team: Team, record: Record, cells: dict[tuple[Any, ...], _Cell]) -> _Cell:
    span, member = record.span, record.member
    counters = _counters_of(team.timeline, span.day, record.row.model)
    key = (team.id, span.day, member and member.id, record.is_late, counters)
    if (cell := cells.get(key)) is None:
        cell = cells[key] = _Cell(team, span, member, record.is_late, counters, Tally())
    return cell


@lru_cache(maxsize=16_384)
def _counters_of(timeline: Timeline, unix_day: int, model: str | None) -> tuple[_Counter, ...]:
    return tuple(
        _Counter(
            scope_id(each.scope),
            days_since_1970(each.window.start),
            days_since_1970(each.ages_from) if each.ages_from else None,
            each.scope.meter,
            each.scope.per == "member",
        )
        for each in counters_on(timeline, unix_day)
        if each.scope.covers_model(model)
    )


def _sum_counters(cells: Iterable[_Cell]) -> list[tuple[Any, ...]]:
    counts: dict[tuple[int | None, ...], tuple[int, ...]] = {}
    for cell in cells:
        team_id, member, quality = cell.team.id, cell.member, quality_of(cell.tally)
        for scope, unix_start, unix_end, meter, is_per_member in cell.counters:
            if not is_per_member:
                key = (team_id, scope, unix_start, unix_end, WHOLE_TEAM)
            elif member:
                key = (team_id, scope, unix_start, unix_end, member.id)
            else:
                continue
            values = (signed_units(meter, cell.tally), *quality)
            earlier = counts.get(key)
            counts[key] = tuple(map(add, earlier, values)) if earlier else values
    return [key + values for key, values in counts.items()]
