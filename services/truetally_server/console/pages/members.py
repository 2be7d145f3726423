"""A team's members and their caps."""

from starlette.responses import Response

from truetally_server.api.parameters import TextCursor
from truetally_server.api.permissions import TeamCaller
from truetally_server.console import wording
from truetally_server.console.effects import Effect, outlook_of, quota_rows
from truetally_server.console.forms import Form, Posted, checked
from truetally_server.console.saving import Change, form_of
from truetally_server.console.visits import PAGE_ROWS, TeamAdminVisit, TeamReaderVisit, page_router
from truetally_server.limits.member_caps import MemberChange, list_members, put_member
from truetally_server.limits.quota import read_quota
from truetally_server.platform.fields import MemberName, RequestBody

router = page_router("/teams/{team}/members")


class _Named(RequestBody):
    member: MemberName


@router.get("")
async def members_page(visit: TeamReaderVisit, cursor: TextCursor = "") -> Response:
    caller, service, team = visit.caller, visit.caller.service, visit.caller.target
    return await visit.page(
        "members.html",
        team=team.name,
        members=await list_members(service.database, team, service.clock(), cursor, PAGE_ROWS),
        quota=await read_quota(
            service.priority_database, service.teams, caller.credential, team.name, service.clock()
        ),
    )


@router.post("")
@form_of(members_page)
async def submit_cap(visit: TeamAdminVisit, form: Posted) -> Change:
    """Give a member a cap of their own."""
    meter = (await outlook_of(visit.caller, visit.caller.target.name)).quota.meter
    form.edited({"meter": meter})
    return await _set_cap(visit.caller, form, form.required_amount("cap", meter))


@router.post("/reset")
@form_of(members_page)
async def submit_reset(visit: TeamAdminVisit, form: Posted) -> Change:
    """Return a member to the plan's cap."""
    return await _set_cap(visit.caller, form, None)


async def _set_cap(caller: TeamCaller, form: Form, cap: str | None) -> Change:
    team, member = caller.target, checked(_Named, member=form.text("member")).member
    before = await outlook_of(caller, team.name, member)
    change = checked(MemberChange, cap=cap)
    await put_member(caller.service.database, caller.actor, team, member, change)
    after = await outlook_of(caller, team.name, member)
    is_newly_blocked = before.quota.allowed and not after.quota.allowed
    effect = Effect(
        f"Change the cap of {member}",
        "Save",
        {f"From {wording.full_day(after.quota.period.start.date())} on": quota_rows(before, after)},
        [f"{member} is blocked at once."] if is_newly_blocked else [],
        "" if after.quota.totals.rows else "No row of this period names this member.",
    )
    return Change("The cap is saved.", effect)
