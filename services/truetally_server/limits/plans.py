"""Create, edit and show plans."""

from decimal import Decimal

from pydantic import BaseModel, Field

from truetally_core.limits.scope import Per, Window
from truetally_core.limits.standing import Enforcement
from truetally_core.meters import Meter
from truetally_core.plans.plan import plan_json
from truetally_core.plans.validation import changed_plan
from truetally_server.limits.plan_edits import apply_plan_edits
from truetally_server.limits.plan_store import (
    add_version,
    find_plan,
    lock_plan_for_edit,
    plans_after,
    refuse_lookalike,
)
from truetally_server.limits.warnings import Warned, shortened
from truetally_server.platform.db.pool import LONG_TIMEOUT_SECONDS, Database
from truetally_server.platform.errors import invalid, not_found
from truetally_server.platform.fields import (
    Amount,
    RequestBody,
    ShownAmount,
    Whole,
    refusing_bad_terms,
)
from truetally_server.platform.paging import Page, page_of
from truetally_server.tenants.audit import Actor, audit_change

_FROM_NEXT_PERIOD = "Teams that are on this contract already get the edit from their next period."
_NO_OVERAGE = (
    "The plan has no limit, so its overage is never charged. "
    "To charge for all usage, set included to 0."
)


class NewLimit(RequestBody):
    name: str = Field(description="As a quota's `blocked_by` lists it.", examples=["opus-daily"])
    meter: Meter
    window: Window = Field(description="In the team's zone. A week starts on Monday.")
    amount: Amount = Field(examples=[25])
    per: Per = "team"
    models: list[str] = Field([], description="Globs. Default: all.", examples=[["*opus*"]])
    enforcement: Enforcement = "soft"


class NewCharges(RequestBody):
    fee_usd: Amount = Field(Decimal(0), description="For a whole period.", examples=[30])
    seat_fee_usd: Amount = Field(Decimal(0), description="For a seat and a period.", examples=[10])
    overage_usd: Amount = Field(Decimal(0), description="For each `overage_per`.", examples=[2])
    overage_per: Amount = Field(
        Decimal(1), description="In the main meter. Required for tokens.", examples=[1_000_000]
    )
    savings_percent: Amount = Field(Decimal(0), description="Of the dollars saved.", examples=[20])


class PlanChange(RequestBody):
    """Defaults apply on creation only; later, an omitted field keeps its value."""

    meter: Meter = "saved_tokens"
    included: Amount | None = Field(
        None, description="Null for no limit. With `per_seat`, 0 by default.", examples=[5_000_000]
    )
    per_seat: Amount = Field(Decimal(0), description="Pooled.", examples=[1_000_000])
    enforcement: Enforcement = Field("soft", description="A hard limit turns `allowed` false.")
    member_cap: Amount | None = Field(None, description="For members with no cap of their own.")
    thresholds: list[Whole] = Field([80, 100], description="Percentages that send a webhook.")
    limits: list[NewLimit] = Field([], description="Up to 10 further limits, replaced as a whole.")
    charges: NewCharges | None = Field(
        None, description="Makes it a contract. Replaced as a whole."
    )


class PlanLimit(BaseModel):
    name: str = Field(examples=["opus-daily"])
    meter: Meter
    window: Window
    amount: ShownAmount = Field(examples=["25"])
    per: Per
    models: list[str] = Field(examples=[["*opus*"]])
    enforcement: Enforcement


class PlanCharges(BaseModel):
    fee_usd: str = Field(examples=["30"])
    seat_fee_usd: str = Field(examples=["10"])
    overage_usd: str = Field(examples=["2"])
    overage_per: ShownAmount = Field(examples=[1_000_000])
    savings_percent: str = Field(examples=["20"])


class Plan(BaseModel):
    plan: str = Field(examples=["pro"])
    meter: Meter
    included: ShownAmount | None = Field(description="Null for no limit.", examples=[5_000_000])
    per_seat: ShownAmount = Field(examples=[1_000_000])
    enforcement: Enforcement
    member_cap: ShownAmount | None
    thresholds: list[int] = Field(examples=[[80, 100]])
    limits: list[PlanLimit]
    charges: PlanCharges | None


class ChangedPlan(Warned, Plan):
    """A plan after a change."""


async def put_plan(database: Database, actor: Actor, name: str, change: PlanChange) -> ChangedPlan:
    """Create or change a plan, and take the change to its teams."""
    changed = await store_plan(database, actor, name, change)
    warnings = await apply_plan_edits(database, actor.clock, name)
    changed.warnings = shortened(changed.warnings + warnings)
    return changed


async def store_plan(
    database: Database, actor: Actor, name: str, change: PlanChange, *, must_be_new: bool = False
) -> ChangedPlan:
    """Create or change a plan. Its teams get the change from `apply_plan_edits`."""
    given = change.model_dump(exclude_unset=True)
    async with database.transaction(LONG_TIMEOUT_SECONDS) as connection:
        stored = await lock_plan_for_edit(connection, name)
        if stored is None:
            await refuse_lookalike(connection, name)
        elif must_be_new:
            raise invalid("name", "a plan has that name already")
        with refusing_bad_terms():
            plan = changed_plan(name, stored.plan if stored else None, given)
        if stored is None or plan != stored.plan:
            await add_version(connection, plan, actor.now())
        old, new = plan_json(stored.plan) if stored else {}, plan_json(plan)
        await audit_change(connection, actor, "plan.set", None, new, old=old, new=new)
    warnings = []
    if plan.included is None and plan.charges and plan.charges.overage_usd:
        warnings.append(_NO_OVERAGE)
    if stored and stored.plan.charges is not None and plan != stored.plan:
        warnings.append(_FROM_NEXT_PERIOD)
    return ChangedPlan(**plan_json(plan), warnings=warnings)


async def read_plan(database: Database, name: str) -> Plan:
    """Return a plan, or raise a 404."""
    if (plan := await find_plan(database, name)) is None:
        raise not_found("plan", name)
    return Plan(**plan_json(plan))


async def list_plans(database: Database, cursor: str, limit: int) -> Page[Plan]:
    """Return a page of plans, by name."""
    plans = [Plan(**plan_json(plan)) for plan in await plans_after(database, cursor, limit + 1)]
    return page_of(plans, limit, lambda plan: plan.plan)
