"""The write path's one statement, which stores rows, totals, counters and events together."""

from collections.abc import Mapping, Sequence
from functools import cache

import asyncpg

from truetally_server.ingest.records import NEW_ROWS, Batch
from truetally_server.ingest.sums import NEW_SUMS, sum_batches
from truetally_server.limits.counters import add_new_counts
from truetally_server.limits.thresholds import insert_crossings, watched_limits
from truetally_server.platform.db.columns import encode_rows
from truetally_server.platform.db.pool import Connection
from truetally_server.usage.totals.sql import add_excluded
from truetally_server.usage.totals.store import add_to_period_totals

SHARED_LOCK_WAIT = "100ms"
# Planning the statement costs more than running it, and a plan made for an empty table must last.
PLANNER = {"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off", "work_mem": "32MB"}

# The columns of `NEW_ROWS` that are stored as they are.
_STORED = """
team_id, request_id, member_id, label_set_id, state, conv_id, units, fail_open, implausible,
partial, counterfactual_input_tokens, billed_input_tokens, billed_cache_read_tokens,
billed_cache_write_tokens, billed_cache_write_1h_tokens, billed_output_tokens, tokens_before,
tokens_after, deliverable_tokens, overhead_tokens, saving, overhead, approximate, cap, cost_nanos,
saved_nanos
"""
_COUNTERS = {
    **{
        f"{state}_{arrival}": f"sum({state}_rows) FILTER (WHERE {condition})"
        for state in ("measured", "hole", "usage_only", "unanswered", "estimated", "fail_open")
        for arrival, condition in (("live", "NOT late"), ("late", "late"))
    },
    **{
        f"{kind}_live": f"sum({kind}_rows) FILTER (WHERE NOT late)"
        for kind in ("saving", "implausible", "unpriced", "partial")
    },
}
# One statement is one transaction and one round trip, so no lock waits on this process.
# `stamped` locks the teams in order and drops any whose version has moved on; the rest joins it.
_WRITE_TEMPLATE = f"""
WITH cells AS MATERIALIZED (
    SELECT *, date '1970-01-01' + unix_period AS period, date '1970-01-01' + unix_day AS day
    FROM ({NEW_SUMS.select("$6")}) sums {{guard}}
), stamped AS (
    INSERT INTO team_state AS t
        (team_id, version, unrolled_from, unrolled_to, last_row_at, {", ".join(_COUNTERS)})
    SELECT team_id, ($2::bigint[])[array_position($1::int[], team_id)],
           min(day), max(day), to_timestamp($3),
           {", ".join(f"coalesce({total}, 0)" for total in _COUNTERS.values())}
    FROM cells GROUP BY team_id ORDER BY team_id
    ON CONFLICT (team_id) DO UPDATE SET
        last_commit = t.last_commit + 1,
        unrolled_from = least(t.unrolled_from, excluded.unrolled_from),
        unrolled_to = greatest(t.unrolled_to, excluded.unrolled_to),
        last_row_at = greatest(t.last_row_at, excluded.last_row_at),
        {add_excluded(_COUNTERS)}
    WHERE t.version = excluded.version
    RETURNING team_id, last_commit
), stored AS (
    INSERT INTO booked_rows (commit_number, received_at, ts, day, {_STORED})
    SELECT last_commit, to_timestamp($3), to_timestamp(unix_seconds), date '1970-01-01' + unix_day,
           {_STORED}
    FROM ({NEW_ROWS.select("$4")}) new_rows JOIN stamped USING (team_id)
), totals AS (
    {add_to_period_totals("cells JOIN stamped USING (team_id)")}
    RETURNING *
), {{limits}}
SELECT array_agg(team_id) FROM stamped
"""
# One team's lock must not hold up the others, so a shared commit gives up, and each goes alone.
_GIVE_UP = f"WHERE (SELECT set_config('lock_timeout', '{SHARED_LOCK_WAIT}', true)) IS NOT NULL"
_WITHOUT_COUNTERS = f"crossings AS ({insert_crossings('$5', 'totals', None)})"
_WITH_COUNTERS = f"""
counted AS ({add_new_counts("$7", "stamped")} RETURNING *),
crossings AS ({insert_crossings("$5", "totals", "counted")})
"""


@cache
def _statement(is_shared: bool, has_counts: bool) -> str:
    guarded = _WRITE_TEMPLATE.replace("{guard}", _GIVE_UP if is_shared else "")
    return guarded.replace("{limits}", _WITH_COUNTERS if has_counts else _WITHOUT_COUNTERS)


class TeamLocked(Exception):
    """One of a shared commit's teams is locked. Nothing was stored; commit each team alone."""


async def store(
    connection: Connection, batches: Sequence[Batch], versions: Mapping[int, int], now: float
) -> set[int]:
    """Commit new rows with their totals, and return the teams whose version still held."""
    rows = [record.values for batch in batches for record in batch.records]
    sums = sum_batches(batches)
    watches = {
        watch
        for period, watched in (await watched_limits(connection, sums.members, now)).items()
        for watch in watched.watches(sums.members[period].values())
    }
    tables = [rows, watches, sums.cells, *([sums.counts] if sums.counts else [])]
    arguments = [list(versions), list(versions.values()), now, *map(encode_rows, tables)]
    query = _statement(len(versions) > 1, bool(sums.counts))
    try:
        written = await connection.fetchval(query, *arguments)
    except asyncpg.LockNotAvailableError:
        if len(versions) == 1:
            raise
        raise TeamLocked from None
    except asyncpg.InternalServerError as error:
        # Citus passes on a worker's message without its code.
        if "booked_rows_pkey" in str(error):
            raise asyncpg.UniqueViolationError(str(error)) from error
        raise
    return set(written or ())
