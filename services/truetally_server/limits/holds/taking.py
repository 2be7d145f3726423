"""Answer a request for a hold."""

from datetime import UTC, datetime

from pydantic import BaseModel, Field, StrictBool

from truetally_core.costs import NoPrice
from truetally_core.expected_usage import expected_units
from truetally_core.meters import Meter
from truetally_core.plans.holds import HoldDecision, HoldRequest, Reason, hold_units
from truetally_core.prices.price_list import SLOT_SECONDS
from truetally_server.limits.holds.decision import Decision, decide
from truetally_server.limits.holds.redis_store import MAX_TTL_SECONDS, HoldTicket
from truetally_server.limits.holds.snapshots import TeamChanged, require_current
from truetally_server.limits.holds.usage import HoldUsage
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import Problem, invalid
from truetally_server.platform.fields import (
    Amount,
    Identifier,
    MemberName,
    RequestBody,
    Whole,
    refusing_bad_terms,
)
from truetally_server.platform.redis import SharedRedis
from truetally_server.tenants.credentials import Credential
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.members import own_name
from truetally_server.tenants.permissions import member_in_view, require_same_team
from truetally_server.tenants.team import Team


class NewHold(RequestBody):
    request_id: Identifier = Field(description="Of the row that will follow.", examples=["r1"])
    amount: Amount | None = Field(None, gt=0, description="In the main meter.", examples=[20_000])
    amounts: dict[Meter, Amount] = Field({}, description="By meter.", examples=[{"requests": 1}])
    usage: HoldUsage | None = Field(None, description="Gives the amounts that are left out.")
    model: Identifier | None = Field(
        None, description="The provider's id, never a gateway's alias.", examples=["gpt-5"]
    )
    provider: Identifier | None = Field(None, description="As in the row.", examples=["openai"])
    usage_only: StrictBool = Field(False, description="Limits on savings then do not apply.")
    ttl_seconds: Whole = Field(300, ge=1, le=MAX_TTL_SECONDS, description="Unless the row comes.")
    member: MemberName | None = Field(None, description="Default: the key's.", examples=["dev-1"])
    replaces: Identifier | None = Field(None, description="A live hold's id.", examples=["r0"])


class Hold(BaseModel):
    granted: bool
    reason: Reason | None = Field(None, description="Of a refusal.")
    blocked_by: tuple[str, ...] = Field((), description="What refuses, named as in a quota.")
    expires_at: datetime | None = Field(None, description="Null when nothing was set aside.")
    degraded: bool = Field(
        False, description="Postgres alone answered: no hold was counted, and none was kept."
    )
    enforced: bool = Field(description="Whether a hard limit or a stop applies to the team.")


async def take_hold(
    database: Database,
    redis: SharedRedis,
    teams: Directory,
    key: Credential,
    name: str,
    hold: NewHold,
    now: float,
) -> Hold:
    """Set amounts aside under hard limits. Soft limits grant every hold and keep none."""
    if hold.amount is None and not hold.amounts and hold.model is None and hold.usage is None:
        raise invalid("amount", "is required, unless amounts, usage or model is given")
    member = member_in_view(key, hold.member)
    # Usage is read with the team's version, so a cached team costs no second query.
    team = teams.by_name.get(name) or await teams.named(name)
    while True:
        try:
            counted = member and await teams.counted_as(team, member, key.member)
            decision = await _decide(database, redis, key, team, counted, hold, now)
            break
        except TeamChanged:
            team = await teams.named(name)
    expires_at = datetime.fromtimestamp(now + hold.ttl_seconds, UTC)
    return Hold(
        granted=decision.verdict.reason is None,
        reason=decision.verdict.reason,
        blocked_by=decision.verdict.blocked_by,
        expires_at=expires_at if decision.is_held else None,
        degraded=decision.degraded,
        enforced=team.rules_on(team.day_at(now)).is_enforced,
    )


async def _decide(
    database: Database,
    redis: SharedRedis,
    key: Credential,
    team: Team,
    member: str | None,
    hold: NewHold,
    now: float,
) -> Decision:
    day = team.rules_on(team.day_at(now))
    try:
        require_same_team(key, team)
        with refusing_bad_terms():
            units = hold_units(day.main.scope.meter, hold.amount, hold.amounts)
    except Problem:
        # The cached team may be one that was erased, or have a meter that has changed since.
        await require_current(database, team)
        raise
    if not day.is_enforced:
        await require_current(database, team)
        return Decision(HoldDecision())
    slot = now // SLOT_SECONDS
    usage = hold.usage and hold.usage.expected()
    price = hold.model and team.prices.find(hold.model, slot, hold.provider, usage and usage.tier)
    if usage:
        units = expected_units(usage, team.prices, hold.model, hold.provider, slot) | units
    request = HoldRequest(units, hold.model, isinstance(price, NoPrice), hold.usage_only)
    member = member and await own_name(database, team.id, member)
    ticket = HoldTicket(hold.request_id, member, now, hold.ttl_seconds, hold.replaces)
    return await decide(database, redis, team, day, ticket, request)
