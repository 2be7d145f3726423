"""Each tool's configuration, as `truetally connect` prints it."""

from starlette.responses import Response

from truetally_core.proxies import may_use_proxy
from truetally_core.senders.setups import SETUPS, Destination, Snippet
from truetally_server.console.cookies import own_origin
from truetally_server.console.forms import Posted, checked
from truetally_server.console.pages.keys import key_message
from truetally_server.console.saving import Change, form_of
from truetally_server.console.visits import OwnReaderVisit, TeamAdminVisit, TeamVisit, page_router
from truetally_server.platform.errors import not_found
from truetally_server.tenants.keys import NewKey, create_key

router = page_router("/teams/{team}/connect/{tool}")

_PLACEHOLDER = "YOUR_INGEST_KEY"


@router.get("")
async def connect_page(visit: OwnReaderVisit, tool: str) -> Response:
    return await visit.page(
        "connect.html",
        team=visit.caller.target.name,
        tool=tool,
        snippets=_snippets(visit, tool, _PLACEHOLDER),
        placeholder=_PLACEHOLDER,
    )


@router.post("")
@form_of(connect_page)
async def submit_tool_key(visit: TeamAdminVisit, tool: str, form: Posted) -> Change:
    """Make a key that can only send rows, and show the configuration with it."""
    caller = visit.caller
    new = checked(NewKey, scopes=["ingest"], member=form.text("member") or None, label=tool)
    created = await create_key(caller.service.database, caller.actor, caller.target, new)
    filled_in = {"snippets": _snippets(visit, tool, created.key), "placeholder": None}
    return Change(key_message(created.id), shown_once=filled_in)


def _snippets(visit: TeamVisit, tool: str, key: str) -> list[Snippet]:
    if tool not in SETUPS:
        raise not_found("tool", tool)
    url = own_origin(visit.request)
    return SETUPS[tool].snippets(
        Destination(url, visit.caller.target.name, key, may_use_proxy(url))
    )
