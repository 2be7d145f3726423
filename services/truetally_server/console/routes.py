"""The console's router: its pages, its static files, and the page for an unknown path."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from starlette.exceptions import HTTPException
from starlette.responses import Response

from truetally_server.console.pages import (
    billing,
    connect,
    fleet,
    keys,
    logs,
    members,
    month,
    new_team,
    overview,
    plan_limits,
    plans,
    prices,
    rows,
    sign_in,
    sign_on,
    terms,
    top_ups,
    webhooks,
)
from truetally_server.console.rendering import STATIC_TYPES, static_file
from truetally_server.console.visits import Visiting, error_page, page_router
from truetally_server.platform.errors import not_found

_other_routes = page_router()


@_other_routes.get("/static/{name}")
async def static_asset(name: str, v: str = "") -> Response:
    """Send a static file, to be cached for good if the version asked for is current."""
    if name not in STATIC_TYPES:
        raise not_found("file")
    content, version = static_file(name)
    # During an upgrade, a page from one replica may ask another for a version that it lacks.
    caching = "public, max-age=31536000, immutable" if v == version else "no-cache"
    return Response(content, media_type=STATIC_TYPES[name], headers={"Cache-Control": caching})


@_other_routes.get("/teams/{rest:path}")
async def missing_page(visit: Visiting) -> Response:
    """Show a 404 page to a signed-in visitor."""
    raise not_found("page")


def install_missing_page(api: FastAPI) -> None:
    """Answer a browser with the console's 404 where no route matches, except under `/v1`."""
    answer_program: Callable[..., Any] = api.exception_handlers[HTTPException]

    @api.exception_handler(HTTPException)
    async def refuse_unrouted(request: Request, error: HTTPException) -> Response:
        is_browser = "text/html" in request.headers.get("accept", "")
        if is_browser and not request.scope["path"].startswith("/v1/"):
            return await error_page(request, not_found("page"))
        response: Response = await answer_program(request, error)
        return response


router = APIRouter()
for _pages in (sign_in, fleet, month, overview, rows, billing, logs, terms, keys, sign_on):
    router.include_router(_pages.router)
for _pages in (new_team, top_ups, plans, plan_limits, members, webhooks, prices, connect):
    router.include_router(_pages.router)
router.include_router(_other_routes)
