"""A team's keys."""

from datetime import UTC, datetime, time

from starlette.responses import Response

from truetally_server.api.parameters import NumberCursor, Search
from truetally_server.console.effects import Difference, Effect
from truetally_server.console.forms import Posted, checked
from truetally_server.console.saving import Change, form_of
from truetally_server.console.visits import (
    PAGE_ROWS,
    TeamAdminReaderVisit,
    TeamAdminVisit,
    page_router,
    previous_cursor,
)
from truetally_server.platform.errors import invalid
from truetally_server.platform.fields import Identifier
from truetally_server.tenants.key_search import is_last_admin_key, search_keys
from truetally_server.tenants.keys import NewKey, create_key, revoke_key

router = page_router("/teams/{team}/keys")

_LAST_ADMIN_KEY = (
    "This is the team's last admin key. Without it, only the operator can make keys for the team "
    "or manage its members and webhooks. To avoid that, create another admin key first."
)


@router.get("")
async def keys_page(
    visit: TeamAdminReaderVisit, search: Search = "", cursor: NumberCursor = 0
) -> Response:
    service, team, search = visit.caller.service, visit.caller.target, search.strip()
    keys = await search_keys(service.database, team, service.now(), search, cursor, PAGE_ROWS)
    previous = previous_cursor(cursor)
    return await visit.page(
        "keys.html", team=team.name, keys=keys, search=search, previous=previous, new_key=None
    )


@router.post("")
@form_of(keys_page)
async def submit_key(visit: TeamAdminVisit, form: Posted) -> Change:
    caller, expires = visit.caller, form.optional_day("expires_at")
    if not form.ticked("scopes"):
        raise invalid("scopes", "tick at least one")
    new = checked(
        NewKey,
        scopes=form.ticked("scopes"),
        member=form.text("member") or None,
        label=form.text("label") or None,
        expires_at=expires and datetime.combine(expires, time.min, UTC),
    )
    created = await create_key(caller.service.database, caller.actor, caller.target, new)
    return Change(key_message(created.id), shown_once={"new_key": created.key})


@router.post("/{key_id}/revoke")
@form_of(keys_page)
async def submit_revocation(visit: TeamAdminVisit, key_id: Identifier, form: Posted) -> Change:
    service, team, effect = visit.caller.service, visit.caller.target, None
    if await is_last_admin_key(service.database, team, service.now(), key_id):
        tables = {"Keys": [Difference("Admin keys", "1", "0")]}
        title = f"Revoke the last admin key of {team.name}"
        effect = Effect(title, "Revoke for good", tables, [_LAST_ADMIN_KEY])
    await revoke_key(service.database, service.keys, visit.caller.actor, team, key_id)
    return Change(f"The key {key_id} is revoked.", effect)


def key_message(key_id: str) -> str:
    """Return what to say of a new key, both when it is shown and when its form is sent again."""
    return f"The key {key_id} is made. It is shown only once; if you miss it, revoke it."
