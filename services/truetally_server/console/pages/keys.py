"""A team's keys."""

from starlette.responses import Response

from truetally_server.api.parameters import TextCursor
from truetally_server.console.forms import Posted, checked
from truetally_server.console.visits import (
    PAGE_ROWS,
    Refusal,
    TeamAdminReaderVisit,
    TeamAdminVisit,
    TeamVisit,
    page_router,
    redirect,
)
from truetally_server.platform.errors import Problem, invalid
from truetally_server.platform.fields import Identifier, Name, RequestBody
from truetally_server.tenants.keys import CreatedKey, NewKey, create_key, list_keys, revoke_key
from truetally_server.tenants.sessions import spend_form

router = page_router("/teams/{team}/keys")


class _Once(RequestBody):
    form_id: Name


@router.get("")
async def keys_page(visit: TeamAdminReaderVisit, cursor: TextCursor = "") -> Response:
    return await _keys_page(visit, cursor=cursor)


@router.post("")
async def submit_key(visit: TeamAdminVisit, form: Posted) -> Response:
    """Create a key and show it. A redirect would need the key to be stored."""
    caller, team = visit.caller, visit.caller.target
    try:
        if not form.ticked("scopes"):
            raise invalid("scopes", "tick at least one")
        new = checked(
            NewKey,
            scopes=form.ticked("scopes"),
            member=form.text("member") or None,
            label=form.text("label") or None,
        )
        form_id = checked(_Once, form_id=form.text("form_id")).form_id
        if not await spend_form(caller.service.database, visit.token, form_id):
            return redirect(f"/teams/{team.name}/keys", done="repeat")
        created = await create_key(caller.service.database, caller.actor, team, new)
    except Problem as problem:
        return await _keys_page(visit, Refusal(form, problem))
    return await _keys_page(visit, created=created)


@router.post("/{key_id}/revoke")
async def submit_revocation(visit: TeamAdminVisit, key_id: Identifier, form: Posted) -> Response:
    service, team = visit.caller.service, visit.caller.target
    await revoke_key(service.database, service.keys, visit.caller.actor, team, key_id)
    return redirect(f"/teams/{team.name}/keys", done="revoked")


async def _keys_page(
    visit: TeamVisit,
    refusal: Refusal | None = None,
    created: CreatedKey | None = None,
    cursor: str = "",
) -> Response:
    service, team = visit.caller.service, visit.caller.target
    keys = await list_keys(service.database, team, service.now(), cursor, PAGE_ROWS)
    return await visit.page("keys.html", refusal, team=team.name, keys=keys, created=created)
