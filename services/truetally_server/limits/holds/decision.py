"""Decide on a hold for a team that has a hard limit or is stopped.

Ingest never calls Redis, so a hold stays in Redis after its row has come, and counts twice. That
errs on the safe side, so rows are looked for only when a hold would otherwise be refused.
"""

import asyncio
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from truetally_core.plans.holds import HoldDecision, HoldRequest, refusal_by
from truetally_core.plans.rules import DayRules
from truetally_server.limits.holds.redis_store import (
    MAX_LIVE_HOLDS,
    HoldTicket,
    RedisHoldStore,
    TakeResult,
)
from truetally_server.limits.holds.snapshots import (
    QuotaSnapshot,
    read_snapshot,
    rows_since,
    rows_with_ids,
)
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import Problem
from truetally_server.platform.redis import RedisUnavailable, SharedRedis
from truetally_server.tenants.team import Team

# A second try is needed only if thousands of holds were released since the snapshot was read.
_TRIES = 5
# A hold is given back by repeating it with this time limit.
_GIVE_BACK_SECONDS = 1
_REFUSALS = ("no_room", "full")
_sweeping: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class Decision(NamedTuple):
    verdict: HoldDecision
    is_held: bool = False
    degraded: bool = False


async def decide(
    database: Database,
    redis: SharedRedis,
    team: Team,
    day: DayRules,
    ticket: HoldTicket,
    request: HoldRequest,
) -> Decision:
    """Grant or refuse a hold. Without Redis, judge by stored rows alone and keep nothing."""
    store = RedisHoldStore(redis, team)
    with suppress(RedisUnavailable):
        for _ in range(_TRIES):
            snapshot = await read_snapshot(database, team, day, ticket, request)
            if not snapshot.needs.claims:
                if ticket.ttl_seconds == _GIVE_BACK_SECONDS:
                    # An earlier hold may count against limits that this request does not name.
                    with suppress(RedisUnavailable):
                        await store.take(ticket, {}, (), snapshot.commit)
                return Decision(snapshot.needs)
            if snapshot.has_row:
                return Decision(HoldDecision())
            result = await _take(database, team, store, ticket, snapshot)
            if result.outcome != "stale":
                return _decision_of(result, snapshot)
    return Decision(_without_holds(snapshot), degraded=True)


def _decision_of(result: TakeResult, snapshot: QuotaSnapshot) -> Decision:
    if result.outcome == "other_member":
        raise Problem(409, "hold_exists", "That request_id is held for another member.")
    if result.outcome == "full":
        detail = f"A team may have {MAX_LIVE_HOLDS:,} live holds. Send their rows, or wait."
        raise Problem(429, "too_many_holds", detail, retry_after_seconds=1)
    if result.refused:
        return Decision(refusal_by([claim.rule for claim in result.refused]))
    return Decision(snapshot.needs, is_held=any(claim.units for claim in snapshot.needs.claims))


async def _take(
    database: Database,
    team: Team,
    store: RedisHoldStore,
    ticket: HoldTicket,
    snapshot: QuotaSnapshot,
) -> TakeResult:
    take = partial(store.take, ticket, snapshot.units, snapshot.needs.claims, snapshot.commit)
    result = await take()
    # Where stored rows alone leave no room, releasing holds would not help.
    if reached := [claim for claim in result.refused if claim.room < 0]:
        return result._replace(refused=reached)
    if _may_change_after_sweep(result, snapshot):
        # Callers refused together share one sweep: those who waited for it only ask again.
        async with _sweeping.setdefault(store.name, asyncio.Lock()):
            result = await take()
            if _may_change_after_sweep(result, snapshot):
                await _sweep(database, team, store, result)
                result = await take()
    return result


def _may_change_after_sweep(result: TakeResult, snapshot: QuotaSnapshot) -> bool:
    return result.outcome in _REFUSALS and result.swept_commit < snapshot.commit


async def _sweep(database: Database, team: Team, store: RedisHoldStore, result: TakeResult) -> None:
    """Release the holds whose rows are stored, searching the fewer of new rows and holds."""
    since = result.swept_commit
    upto, arrivals = await rows_since(database, team, since, result.live_holds + 1)
    if len(arrivals) <= result.live_holds:
        await store.sweep(arrivals, upto, since=since)
    else:
        serial, request_ids = await store.list_ids()
        upto, arrivals = await rows_with_ids(database, team, request_ids)
        await store.sweep(arrivals, upto, serial=serial)


def _without_holds(snapshot: QuotaSnapshot) -> HoldDecision:
    reached = [claim.rule for claim in snapshot.needs.claims if claim.room < 0]
    return refusal_by(reached) if reached else snapshot.needs
