"""The columns of `limit_counters`, and the query that works counters out from stored rows."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from operator import attrgetter
from typing import Any

from truetally_core.limits.scope import Scope
from truetally_core.meters import METER_TERMS, Meter
from truetally_core.totals import Tally
from truetally_server.limits.counter_windows import Counter, scope_id
from truetally_server.platform.db.pool import Connection
from truetally_server.platform.slices import in_slices
from truetally_server.tenants.members import OTHER
from truetally_server.tenants.team import WHOLE_TEAM
from truetally_server.usage.totals.sql import (
    COLUMNS,
    MEMBER_AND_MODEL_GRAIN,
    SUM_ROWS,
    signed_units,
    unrolled_rows,
)

# The sums that say how much of a limit's usage was measured and priced.
QUALITY_FIELDS = (
    "measured_rows",
    "hole_rows",
    "unanswered_rows",
    "fail_open_rows",
    "unpriced_requests",
    "unpriced_saving_rows",
)
quality_of = attrgetter(*QUALITY_FIELDS)
COUNTER_FIELDS = ("units", *QUALITY_FIELDS)
COUNTER_COLUMNS = ", ".join(COUNTER_FIELDS)

_MODELS = """
SELECT DISTINCT model FROM label_sets
WHERE team_id = $1 AND month = ANY($2) AND model IS NOT NULL ORDER BY model
"""
_COUNTED_DAYS = "day = ANY($3::date[])"


def _cells_of(rows: str) -> str:
    """Unlike the daily totals, these cells have each row's own model."""
    return f"""
    SELECT day, member_id, model, {COLUMNS}
    FROM (SELECT day, member_id, label_set_id, {SUM_ROWS} FROM {rows} AND {_COUNTED_DAYS}
          GROUP BY day, member_id, label_set_id) c
    JOIN label_sets l ON l.team_id = $1 AND l.id = c.label_set_id
    """


_LIVE_ROWS = "booked_rows WHERE team_id = $1 AND voided_commit IS NULL"
_GROUPED_SETS = f"SELECT id FROM label_sets WHERE team_id = $1 AND grouped_model = '{OTHER}'"
_GROUPED_ROWS = f"""
{_LIVE_ROWS} AND $8::text[] IS NOT NULL AND EXISTS ({_GROUPED_SETS})
AND label_set_id IN ({_GROUPED_SETS})
AND commit_number <= (SELECT rolled_commit FROM team_state WHERE team_id = $1)
"""
# The sources that `expected_counters` takes. The second needs the rows' ids as $9.
ALL_ROWS = _cells_of(_LIVE_ROWS)
LISTED_ROWS = _cells_of(f"{_LIVE_ROWS} AND request_id = ANY($9)")
# The same sums as `ALL_ROWS`, from the daily totals wherever those can tell the model.
TOTALS = f"""
SELECT day, nullif(member_id, 0) AS member_id, model, {COLUMNS} FROM daily_totals
WHERE team_id = $1 AND {_COUNTED_DAYS} AND model <> '{OTHER}'
  AND grain = CASE WHEN $8::text[] IS NULL THEN 'member'
                   WHEN $7::bool THEN '{MEMBER_AND_MODEL_GRAIN}' ELSE 'model' END
UNION ALL {_cells_of(_GROUPED_ROWS)}
UNION ALL {_cells_of(f"{unrolled_rows('$1')} WHERE s.team_id = $1")}
"""


def expected_counters(source: str) -> str:
    """Return the query for some counters of one scope. It takes `scope_arguments`."""
    return f"""
    SELECT $1::int AS team_id, $2::bigint AS scope, window_start, window_end,
           CASE WHEN $7::bool THEN member_id ELSE {WHOLE_TEAM} END AS member_id,
           sum({signed_units("$6::text")}) AS units,
           {", ".join(f"sum({name})::bigint AS {name}" for name in QUALITY_FIELDS)}
    FROM ({source}) cells
    JOIN (SELECT unnest($3::date[]), unnest($4::date[]), unnest($5::date[]))
         AS days (day, window_start, window_end) USING (day)
    WHERE ($8::text[] IS NULL OR model = ANY($8)) AND (member_id IS NOT NULL OR NOT $7)
    GROUP BY 3, 4, 5
    """


def by_scope(counters: Iterable[Counter]) -> list[list[Counter]]:
    """Return the counters in groups that have one scope each."""
    groups: dict[Scope, list[Counter]] = {}
    for counter in counters:
        groups.setdefault(counter.scope, []).append(counter)
    return list(groups.values())


async def scope_arguments(
    connection: Connection, team_id: int, counters: Sequence[Counter]
) -> list[Any]:
    """Return the arguments of `expected_counters`, for counters that have one scope."""
    scope = counters[0].scope
    dated = [(day, each.window.start, each.ages_from) for each in counters for day in each.days]
    days, starts, ends = zip(*dated, strict=True)
    models = await _covered_models(connection, team_id, scope, days) if scope.models else None
    per_member = scope.per == "member"
    return [team_id, scope_id(scope), days, starts, ends, scope.meter, per_member, models]


def counter_tally(meter: Meter, values: Sequence[int]) -> Tally:
    """Return a tally that stands against a limit as the one behind these `COUNTER_FIELDS` does."""
    tally = Tally(**dict(zip(QUALITY_FIELDS, values[1:], strict=True)))
    setattr(tally, next(iter(METER_TERMS[meter])), values[0])
    return tally


async def _covered_models(
    connection: Connection, team_id: int, scope: Scope, days: Collection[date]
) -> list[str]:
    records = await connection.fetch(_MODELS, team_id, {day.replace(day=1) for day in days})
    return [
        model async for some in in_slices(records) for (model,) in some if scope.covers_model(model)
    ]
