"""Add and cancel a team's top-ups, which its Plan page lists."""

from truetally_server.console import wording
from truetally_server.console.effects import (
    NONE,
    Difference,
    Effect,
    outlook_of,
    team_tables,
    with_unit,
)
from truetally_server.console.forms import Posted, checked
from truetally_server.console.pages.terms import plan_page
from truetally_server.console.saving import Change, form_of
from truetally_server.console.visits import TeamOperatorVisit, page_router
from truetally_server.limits.top_ups import NewTopUp, TopUp, add_top_up, cancel_top_up
from truetally_server.platform.fields import Name

router = page_router("/teams/{team}/top-ups")


@router.post("")
@form_of(plan_page)
async def submit_top_up(visit: TeamOperatorVisit, form: Posted) -> Change:
    caller, team, meter = visit.caller, visit.caller.target, form.text("meter")
    amount = form.required_amount("amount", meter)
    expires, note = form.optional_day("expires"), form.text("note") or None
    new = checked(NewTopUp, amount=amount, expires=expires, note=note)
    before = await outlook_of(caller, team.name)
    added = await add_top_up(caller.service.database, caller.actor, team, new, meter)
    tables = team_tables(before, await outlook_of(caller, team.name))
    tables["Terms"].append(Difference("Top-up", NONE, _describe(added)))
    effect = Effect(f"Add a top-up for {team.name}", "Add top-up", tables)
    return Change("The top-up is added.", effect)


@router.post("/{top_up_id}/cancel")
@form_of(plan_page)
async def submit_cancellation(visit: TeamOperatorVisit, top_up_id: Name, form: Posted) -> Change:
    caller, team = visit.caller, visit.caller.target
    before = await outlook_of(caller, team.name)
    cancelled = await cancel_top_up(caller.service.database, caller.actor, team, top_up_id)
    tables = team_tables(before, await outlook_of(caller, team.name))
    tables["Terms"].append(Difference("Top-up", _describe(cancelled), "cancelled"))
    effect = Effect(f"Cancel a top-up of {team.name}", "Cancel top-up", tables, cancelled.warnings)
    return Change("The top-up is cancelled.", effect)


def _describe(top_up: TopUp) -> str:
    start = wording.full_day(top_up.period_start)
    lasts = f"expires {wording.full_day(top_up.expires)}" if top_up.expires else "for one period"
    return f"{with_unit(top_up.amount, top_up.meter)} from {start}, {lasts}"
