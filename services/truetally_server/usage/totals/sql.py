"""SQL fragments that sum booked rows into the columns of a `Tally`.

They decide nothing about a row. A property test keeps them equal to `Tally.add`.
"""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

from truetally_core.meters import METER_TERMS
from truetally_core.totals import TALLY_FIELDS, Tally

# The dimensions that a grain of `daily_totals` is split by. Its other dimensions are absent.
_FEW_VALUES = ("method", "provider", "tier", "fail_open_reason")
DIMENSION_NAMES = ("member", "model", "agent", "source", "op", *_FEW_VALUES)
COARSEST_GRAIN, MEMBER_AND_MODEL_GRAIN, FINEST_GRAIN = "method", "member+model", "all"
GRAINS = {
    COARSEST_GRAIN: _FEW_VALUES,
    **{name: (name,) for name in ("member", "model", "agent", "source", "op")},
    MEMBER_AND_MODEL_GRAIN: ("member", "model"),
    FINEST_GRAIN: (*DIMENSION_NAMES, "tags"),
}
# Each tag also has a grain, "tag.NAME", which holds only the rows that have that tag,
# and one that splits those by model too, "tag.NAME+model".
TAG_PREFIX, BY_MODEL = "tag.", "+model"
# Each dimension's column, and the value that stands for "absent" in `daily_totals`.
DIMENSIONS = {
    name: ("member_id", "0") if name == "member" else (name, "''") for name in GRAINS[FINEST_GRAIN]
}
DIMENSION_COLUMNS = ", ".join(column for column, _ in DIMENSIONS.values())
RECENT = timedelta(hours=1)
RECENT_FIELDS = ("measured_rows", "hole_rows", "unanswered_rows", "fail_open_rows")

_ESTIMATED = "state = 'estimated'"
_METERED = "state <> 'estimated'"
_ANSWERED = f"{_METERED} AND billed_input_tokens IS NOT NULL AND state <> 'unanswered'"


def _count(condition: str) -> str:
    return f"count(*) FILTER (WHERE {condition})"


def _sum(column: str, condition: str = _METERED) -> str:
    return f"coalesce(sum({column}) FILTER (WHERE {condition}), 0)"


AGGREGATES = {
    "measured_rows": _count("state = 'measured'"),
    "hole_rows": _count("state = 'hole'"),
    "unanswered_rows": _count("state = 'unanswered'"),
    "fail_open_rows": _count(f"fail_open AND {_METERED}"),
    "implausible_rows": _count(f"implausible AND {_METERED}"),
    "overhead_tokens": _sum("overhead"),
    "gross_saved_tokens": _sum("saving"),
    "approximate_saved_tokens": _sum("approximate"),
    "billed_input_tokens": _sum("billed_input_tokens"),
    "billed_cache_read_tokens": _sum("billed_cache_read_tokens"),
    "billed_cache_write_tokens": _sum("billed_cache_write_tokens"),
    "billed_output_tokens": _sum("billed_output_tokens"),
    "answered_requests": _count(_ANSWERED),
    "unpriced_rows": _count(f"cost_nanos IS NULL AND {_METERED}"),
    "unpriced_requests": _count(f"cost_nanos IS NULL AND {_ANSWERED}"),
    "valued_rows": "count(saved_nanos)",
    "estimated_valued_rows": _count(f"{_ESTIMATED} AND coalesce(saving, overhead) IS NOT NULL"),
    "estimated_rows": _count(_ESTIMATED),
    "estimated_saved_tokens": _sum("coalesce(saving, 0) - coalesce(overhead, 0)", _ESTIMATED),
    "cost_nanos": "coalesce(sum(cost_nanos), 0)",
    "saved_nanos": "coalesce(sum(saved_nanos), 0)",
    "usage_only_rows": _count("state = 'usage_only'"),
    "partial_rows": _count(f"partial AND {_METERED}"),
    "unpriced_saving_rows": _count(
        f"cost_nanos IS NULL AND {_METERED} AND coalesce(saving, 0) <> coalesce(overhead, 0)"
    ),
}

COLUMNS = ", ".join(TALLY_FIELDS)
# Over rows of `booked_rows`, and over rows that are tallies already.
SUM_ROWS = ", ".join(f"{AGGREGATES[name]} AS {name}" for name in TALLY_FIELDS)
SUM_TALLIES = ", ".join(
    f"sum({name}){'' if name.endswith('_nanos') else '::bigint'} AS {name}" for name in TALLY_FIELDS
)

GRAIN_NAMES = f"ARRAY{list(GRAINS)}"


def cells_of(rows: str, extra: str = "", extra_keys: str = "", team_id: str = "c.team_id") -> str:
    """Return the query that sums rows into cells: a team, a day, every dimension and a tally.

    `rows` is the FROM and WHERE of `booked_rows r`. Several cells may share their dimensions.
    `extra` adds columns, and `extra_keys` names those to group by; both end with a comma.
    `team_id` is as for `unrolled_rows`.
    """
    # Summing first leaves one lookup of labels for each cell, not for each row.
    return f"""
    SELECT c.*, grouped_model AS model, agent, source, op, {", ".join(_FEW_VALUES)},
           grouped_tags AS tags
    FROM (SELECT {extra} r.team_id, day, member_id, label_set_id, {SUM_ROWS} FROM {rows}
          GROUP BY {extra_keys} r.team_id, day, member_id, label_set_id) c
    LEFT JOIN label_sets l ON l.team_id = {team_id} AND l.id = c.label_set_id
    """


def at_every_grain(cells: str) -> str:
    """Return the query that turns a named relation of cells into rows of `daily_totals`.

    Its columns are team_id, day, grain, `DIMENSION_COLUMNS` and `COLUMNS`.
    """
    sets = {
        grain: ", ".join(DIMENSIONS[name][0] for name in names) for grain, names in GRAINS.items()
    }
    grain_of_set = " ".join(
        f"WHEN grouping({sets[grain]}) = 0 THEN '{grain}'" for grain in reversed(sets)
    )
    present = ", ".join(
        f"coalesce({name}, {absent}) AS {name}" for name, absent in DIMENSIONS.values()
    )
    kept = {"tags": "tag", "model": "coalesce(model, '')"}
    of_tag = ", ".join(kept.get(name, absent) for name, absent in DIMENSIONS.values())
    return f"""
    SELECT team_id, day, CASE {grain_of_set} END AS grain, {present}, {SUM_TALLIES} FROM {cells}
    GROUP BY team_id, day, GROUPING SETS ({", ".join(f"({each})" for each in sets.values())})
    UNION ALL
    SELECT team_id, day,
           '{TAG_PREFIX}' || split_part(tag, '=', 1) || repeat('{BY_MODEL}', 1 - grouping(model)),
           {of_tag}, {SUM_TALLIES}
    FROM {cells}, string_to_table(tags, ' ') AS tag WHERE tags IS NOT NULL
    GROUP BY team_id, day, tag, ROLLUP (model)
    """


# These three are about the team in $1, and the days from $2 up to $3.
IN_DAYS = "team_id = $1 AND day >= $2 AND day < $3"
STORED_DAYS = f"""
daily_totals WHERE {IN_DAYS}
  AND (grain = ANY({GRAIN_NAMES}) OR grain > '{TAG_PREFIX}' AND grain < '{TAG_PREFIX}~')
"""
_ROLLED_ROWS = f"""
booked_rows r WHERE {IN_DAYS} AND voided_commit IS NULL
  AND commit_number <= (SELECT rolled_commit FROM team_state WHERE team_id = $1)
"""
ROLLED_CELLS = cells_of(_ROLLED_ROWS, team_id="$1")


def unrolled_rows(team_id: str = "s.team_id") -> str:
    """Return the FROM clause for the rows `r` of teams `s` that are not rolled up yet.

    None is voided or repriced: those changes roll their team up first. OFFSET 0 keeps the plan to
    one index probe for each day. A query about one team must name it here too, as `team_id`: only
    then does Citus run all of it on one worker, and so in one snapshot.
    """
    return f"""
    (SELECT team_id, rolled_commit,
            unrolled_from + generate_series(0, unrolled_to - unrolled_from) AS unrolled_day
     FROM team_state) s,
    LATERAL (SELECT * FROM booked_rows
             WHERE team_id = {team_id} AND day = s.unrolled_day
               AND commit_number > s.rolled_commit OFFSET 0) r
    """


def slot_of(ts: str) -> str:
    """Return SQL for the start of the five minutes that a time falls in."""
    return f"date_bin('5 minutes', {ts}, timestamptz '2000-01-01 00:00Z')"


def add_excluded(names: Iterable[str] = TALLY_FIELDS) -> str:
    """Return the SET list of an upsert that adds these columns to a table aliased `t`."""
    return ", ".join(f"{name} = t.{name} + excluded.{name}" for name in names)


def used_units(meter: str) -> str:
    """Return SQL for `truetally_core.meters.used_units`. `meter` is an SQL expression."""
    return f"greatest(0, {signed_units(meter)})"


def signed_units(meter: str) -> str:
    """Return SQL for what a tally adds to a meter, which overhead can make negative."""
    cases = (
        f"WHEN '{name}' THEN {' + '.join(f'{sign} * {column}' for column, sign in terms.items())}"
        for name, terms in METER_TERMS.items()
    )
    return f"CASE {meter} {' '.join(cases)} END"


def tally_of(values: Sequence[Any]) -> Tally:
    """Return the tally in `COLUMNS`, or an empty one where an outer join left them null."""
    return Tally() if values[0] is None else Tally(*map(int, values))
