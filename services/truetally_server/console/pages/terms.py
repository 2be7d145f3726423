"""A team's plan, seats, status and settings."""

from collections.abc import Mapping
from datetime import date

from starlette.responses import Response

from truetally_server.api.parameters import NumberCursor
from truetally_server.api.permissions import TeamCaller
from truetally_server.console.effects import Effect, describe_change, outlook_of, team_tables
from truetally_server.console.forms import Form, Posted, checked, nothing_edited
from truetally_server.console.saving import Change, form_of
from truetally_server.console.visits import (
    PAGE_ROWS,
    TeamOperatorVisit,
    TeamReaderVisit,
    page_router,
)
from truetally_server.limits.plans import list_plans
from truetally_server.limits.quota import read_quota
from truetally_server.limits.team_settings import (
    TeamChange,
    TeamSettings,
    put_team,
    settings_of,
    withdraw_change,
)
from truetally_server.limits.top_ups import list_top_ups
from truetally_server.tenants.permissions import Need

router = page_router("/teams/{team}")

# With more plans than this, the form asks for a name instead of listing them.
MAX_LISTED_PLANS = 100


@router.get("/plan")
async def plan_page(visit: TeamReaderVisit, cursor: NumberCursor = 0) -> Response:
    caller, service = visit.caller, visit.caller.service
    database, team = service.database, await caller.find_team(caller.target.name)
    settings = settings_of(team, service.clock())
    return await visit.page(
        "plan.html",
        team=team.name,
        settings=settings,
        stored=_stored(settings),
        scheduled=[(change, describe_change(change)) for change in settings.scheduled],
        quota=await read_quota(
            service.priority_database, service.teams, caller.credential, team.name, service.clock()
        ),
        top_ups=await list_top_ups(database, team, service.clock(), cursor, PAGE_ROWS),
        plans=caller.may(Need.OPERATOR) and await list_plans(database, "", MAX_LISTED_PLANS),
    )


@router.post("/plan")
@form_of(plan_page)
async def submit_terms(visit: TeamOperatorVisit, form: Posted) -> Change:
    """Change a team's plan or seats."""
    typed = {"plan": form.text("plan") or None, "seats": form.count("seats")}
    return await _put(visit.caller, form, "Change the plan and seats", typed)


@router.post("/status")
@form_of(plan_page)
async def submit_status(visit: TeamOperatorVisit, form: Posted) -> Change:
    """Suspend, cancel or reactivate a team."""
    return await _put(visit.caller, form, "Change the status", {"status": form.text("status")})


@router.post("/settings")
@form_of(plan_page)
async def submit_settings(visit: TeamOperatorVisit, form: Posted) -> Change:
    """Change a team's Stripe customer or its calendar."""
    typed = {
        "stripe_customer": form.text("stripe_customer") or None,
        "timezone": form.text("timezone"),
        "anchor_day": form.count("anchor_day"),
    }
    return await _put(visit.caller, form, "Change the settings", typed)


@router.post("/changes/{number}/withdraw")
@form_of(plan_page)
async def submit_withdrawal(visit: TeamOperatorVisit, number: int, form: Posted) -> Change:
    caller, team = visit.caller, visit.caller.target
    before = await outlook_of(caller, team.name)
    changed = await withdraw_change(caller.service.database, caller.actor, team, number)
    tables = team_tables(before, await outlook_of(caller, team.name))
    title = f"Withdraw a scheduled change of {team.name}"
    return Change("The change is withdrawn.", Effect(title, "Withdraw", tables, changed.warnings))


async def _put(caller: TeamCaller, form: Form, title: str, typed: Mapping[str, object]) -> Change:
    """Save those of the typed fields that were edited."""
    name, effective = caller.target.name, _effective(form)
    before = await outlook_of(caller, name)
    edited = form.edited(_stored(before.settings)) & typed.keys()
    # A day alone asks for today's terms from then on, which ends a change that is scheduled.
    if not edited and effective and before.settings.scheduled:
        edited = set(typed)
    if not edited:
        raise nothing_edited()
    fields = {field: value for field, value in typed.items() if field in edited}
    change = checked(TeamChange, **fields, **({"effective": effective} if effective else {}))
    changed = await put_team(caller.service.database, caller.actor, name, change)
    tables = team_tables(before, await outlook_of(caller, name))
    effect = Effect(f"{title} of {name}", "Save", tables, changed.warnings)
    return Change("The change is saved.", effect)


def _stored(settings: TeamSettings) -> dict[str, object]:
    """Return the value that each of the page's fields is shown with."""
    names = ("plan", "seats", "status", "stripe_customer", "timezone", "anchor_day")
    return {name: "" if (value := getattr(settings, name)) is None else value for name in names}


def _effective(form: Form) -> date | str | None:
    when = form.text("effective")
    return form.day("day") if when == "day" else when or None
