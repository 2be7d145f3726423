"""A new team."""

from starlette.responses import Response

from truetally_server.console.effects import Effect, outlook_of, team_tables
from truetally_server.console.forms import Posted, checked
from truetally_server.console.pages.terms import MAX_LISTED_PLANS
from truetally_server.console.saving import Change, form_of
from truetally_server.console.visits import OperatorVisit, page_router
from truetally_server.limits.plans import list_plans
from truetally_server.limits.team_settings import TeamChange, put_team

router = page_router("/new-team")


@router.get("")
async def new_team_page(visit: OperatorVisit) -> Response:
    plans = await list_plans(visit.caller.service.database, "", MAX_LISTED_PLANS)
    return await visit.page("new_team.html", plans=plans)


@router.post("")
@form_of(new_team_page)
async def submit_new_team(visit: OperatorVisit, form: Posted) -> Change:
    """Create a team. With a plan, its limit and its first bill are shown first."""
    caller, name = visit.caller, form.name("name")
    new = checked(
        TeamChange,
        plan=form.text("plan") or None,
        seats=form.count("seats"),
        timezone=form.text("timezone"),
        anchor_day=form.count("anchor_day"),
        stripe_customer=form.text("stripe_customer") or None,
    )
    created = await put_team(caller.service.database, caller.actor, name, new, must_be_new=True)
    tables = team_tables(None, await outlook_of(caller, name))
    effect = Effect(f"Create the team {name}", "Create team", tables, created.warnings)
    return Change("The team is created.", effect if new.plan else None, then=f"/teams/{name}")
