"""A request from a signed-in browser, and the router that turns its errors into pages."""

from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from truetally_server.api.parameters import TeamName
from truetally_server.api.permissions import Caller, TeamCaller, admitted
from truetally_server.api.problem_documents import validation_problem
from truetally_server.console import cookies
from truetally_server.console.forms import Form
from truetally_server.console.rendering import render
from truetally_server.platform.errors import Problem
from truetally_server.platform.logs import log
from truetally_server.service import Service
from truetally_server.tenants import sessions
from truetally_server.tenants.permissions import Need, require

PAGE_ROWS = 50
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class SignedOut(Exception):
    """The browser has no live session."""


@dataclass(frozen=True, slots=True)
class Refusal:
    """A form to show again, with what was typed and why it was refused."""

    form: Form
    problem: Problem


@dataclass(frozen=True, slots=True)
class Visit:
    """A request from a signed-in browser."""

    request: Request
    caller: Caller
    token: bytes

    async def page(self, template: str, refusal: Refusal | None = None, **values: Any) -> Response:
        """Render a page, with the status of its refusal if it has one."""
        status = refusal.problem.status if refusal else 200
        return await render(template, status, **self.context(), refusal=refusal, **values)

    def context(self) -> dict[str, object]:
        """Return the values that every template gets."""
        return {
            "viewer": self.caller,
            "csrf": cookies.csrf_token(self.token),
            "now": self.caller.service.now(),
            "query": self.request.query_params,
        }


@dataclass(frozen=True, slots=True)
class TeamVisit(Visit):
    """A visit by someone who may act on the team in the path, which is `caller.target`."""

    caller: TeamCaller


def _admitted(need: Need) -> Callable[..., AsyncIterator[Visit]]:
    async def admit(request: Request) -> AsyncIterator[Visit]:
        service: Service = request.app.state.service
        token = cookies.token_of(request)
        key = token and await sessions.credential_of(
            service.database, service.keys, token, service.now()
        )
        if not (token and key):
            raise SignedOut
        caller = Caller(service, key)
        # Set before the check, so that the error page shows who is signed in.
        request.state.visit = visit = Visit(request, caller, token)
        require(caller.credential, need, request.path_params.get("team"))
        async with admitted(request, caller, need):
            yield visit

    return admit


def _for_team(need: Need) -> Callable[..., Coroutine[Any, Any, TeamVisit]]:
    admit = _admitted(need)

    async def find(team: TeamName, visit: Annotated[Visit, Depends(admit)]) -> TeamVisit:
        caller = visit.caller
        for_team = TeamCaller(caller.service, caller.credential, await caller.find_team(team))
        return TeamVisit(visit.request, for_team, visit.token)

    return find


# The API's permission dependencies, over the session cookie.
Visiting = Annotated[Visit, Depends(_admitted(Need.ANY_KEY))]
OperatorReaderVisit = Annotated[Visit, Depends(_admitted(Need.READ_ALL))]
OperatorVisit = Annotated[Visit, Depends(_admitted(Need.OPERATOR))]
OwnReaderVisit = Annotated[TeamVisit, Depends(_for_team(Need.READ_OWN))]
TeamReaderVisit = Annotated[TeamVisit, Depends(_for_team(Need.READ_TEAM))]
TeamAdminReaderVisit = Annotated[TeamVisit, Depends(_for_team(Need.READ_ADMIN))]
TeamAdminVisit = Annotated[TeamVisit, Depends(_for_team(Need.ADMIN))]
TeamOperatorVisit = Annotated[TeamVisit, Depends(_for_team(Need.OPERATOR))]


def previous_cursor(cursor: int) -> int | None:
    """Return the previous page's cursor, in a list whose cursor counts rows."""
    return max(0, cursor - PAGE_ROWS) if cursor else None


def redirect(path: str, **query: str) -> Response:
    """Return a 303 to a path of the console."""
    return RedirectResponse(f"{path}?{urlencode(query)}" if query else path, HTTPStatus.SEE_OTHER)


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                response = await handle(request)
            except SignedOut:
                response = _to_sign_in(request)
            except Exception as error:
                response = await _error_page(request, _problem_of(error))
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return answer


def page_router(prefix: str = "") -> APIRouter:
    """Return a router whose errors are pages, and whose answers carry the security headers."""
    return APIRouter(prefix=prefix, route_class=_PageRoute, include_in_schema=False)


def _to_sign_in(request: Request) -> Response:
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    if request.method != "GET" or path == "/":
        return redirect("/sign-in")
    return redirect("/sign-in", then=f"{path}?{query}" if query else path)


def _problem_of(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case RequestValidationError():
            return validation_problem(error.errors()[0])
        case HTTPException():
            return Problem(error.status_code, "invalid_form", error.detail)
    log.error("a console page failed", exc_info=error)
    return Problem(500, "internal_error", "The server's log has the cause.")


async def _error_page(request: Request, problem: Problem) -> Response:
    visit: Visit | None = getattr(request.state, "visit", None)
    context = visit.context() if visit else {"viewer": None}
    phrase = HTTPStatus(problem.status).phrase
    return await render("error.html", problem.status, **context, problem=problem, phrase=phrase)
