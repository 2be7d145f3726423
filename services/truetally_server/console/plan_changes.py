"""Describe a plan, and save a change of one with its effect on the plan's teams."""

from truetally_server.api.permissions import Caller
from truetally_server.console.effects import (
    NONE,
    Effect,
    differences,
    dollars,
    outlook_of,
    tables_by_team,
    with_unit,
)
from truetally_server.console.saving import Change
from truetally_server.console.wording import METER_NAMES
from truetally_server.limits.plan_edits import apply_plan_edits, bring_up_to_date
from truetally_server.limits.plan_teams import busiest_teams
from truetally_server.limits.plans import Plan, PlanChange, PlanLimit, store_plan
from truetally_server.limits.warnings import shortened
from truetally_server.service import Service

# They stay locked until the preview is worked out, so they are few.
_PREVIEWED_TEAMS = 5
_OTHER_TEAMS = (
    f"These are the plan's {_PREVIEWED_TEAMS} teams that have used most this period. Its other "
    "teams get the same change, and any that it blocks are named once it is saved."
)


def describe_plan(plan: Plan) -> dict[str, str]:
    """Return everything that a plan says, by label."""
    meter, charges = plan.meter, plan.charges
    facts = {
        "Kind": "contract" if charges else "budget",
        "Meter": METER_NAMES[meter],
        "Included": with_unit(plan.included, meter),
        "For each seat": with_unit(plan.per_seat, meter),
        "Enforcement": plan.enforcement,
        "Member cap": with_unit(plan.member_cap, meter, NONE),
        "Thresholds": ", ".join(f"{percent}%" for percent in plan.thresholds) or NONE,
    }
    if charges:
        per = with_unit(charges.overage_per, meter)
        overage = f"{dollars(charges.overage_usd)} for each {per}"
        facts |= {
            "Fee": dollars(charges.fee_usd),
            "Fee for each seat": dollars(charges.seat_fee_usd),
            "Overage": NONE if charges.overage_usd == "0" else overage,
            "Share of savings": f"{charges.savings_percent}%",
        }
    return facts | {f"Limit {limit.name}": describe_limit(limit) for limit in plan.limits}


def describe_limit(limit: PlanLimit) -> str:
    """Return one of a plan's further limits in words."""
    whom = "each member" if limit.per == "member" else "the team"
    models = f", on {' or '.join(limit.models)}" if limit.models else ""
    amount = with_unit(limit.amount, limit.meter)
    return f"{amount} a {limit.window} for {whom}{models} ({limit.enforcement})"


async def change_plan(caller: Caller, old: Plan, change: PlanChange) -> Change:
    """Change a plan. A few teams get the change at once, and the others after the commit."""
    service, name = caller.service, old.plan
    teams = await busiest_teams(
        service.database, name, old.meter, service.clock(), _PREVIEWED_TEAMS + 1
    )
    previewed = dict(list(teams.items())[:_PREVIEWED_TEAMS])
    before = [await outlook_of(caller, team) for team in sorted(previewed.values())]
    new = await store_plan(service.database, caller.actor, name, change)
    warnings = await bring_up_to_date(service.database, service.clock, list(previewed))
    pairs = [(each, await outlook_of(caller, each.team.name)) for each in before]
    tables = {"Plan": differences(describe_plan(old), describe_plan(new))} | tables_by_team(pairs)
    note = _OTHER_TEAMS if len(teams) > len(previewed) else "" if teams else "No team has it."
    effect = Effect(f"Change the plan {name}", "Save", tables, new.warnings + warnings, note)

    async def reach_other_teams(service: Service) -> list[str]:
        return shortened(await apply_plan_edits(service.database, service.clock, name))

    return Change("The plan is saved.", effect, finish=reach_other_teams)
