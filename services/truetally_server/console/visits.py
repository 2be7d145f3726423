"""A request from a signed-in browser, and the router that turns its errors into pages."""

from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Annotated, Any, Self
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from truetally_server.api.parameters import TeamName
from truetally_server.api.permissions import Caller, TeamCaller, admitted
from truetally_server.console import cookies, drafts
from truetally_server.console.forms import Form, read_form
from truetally_server.console.rendering import render
from truetally_server.platform.errors import Problem
from truetally_server.platform.logs import log
from truetally_server.service import Service
from truetally_server.tenants import sessions
from truetally_server.tenants.permissions import Need, require
from truetally_server.tenants.saved_forms import saved_message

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
class UnsavedForm:
    """A form to show again with what was typed, and why it was refused if it was."""

    form: Form
    problem: Problem | None = None


@dataclass(frozen=True, slots=True)
class Visit:
    """A request from a signed-in browser."""

    request: Request
    caller: Caller
    token: bytes
    # What the page says about the form that was sent, and the further values that it shows.
    outcome: Mapping[str, object] = field(default_factory=dict)
    status: int = 200

    def refused(self, form: Form, problem: Problem) -> Self:
        """Return a visit whose page shows a form again, with the reason for refusing it."""
        outcome = {"unsaved": UnsavedForm(form, problem), "page_path": form.page}
        return replace(self, outcome=outcome, status=problem.status)

    async def page(self, template: str, **values: Any) -> Response:
        """Render a page, with the outcome of the form that led to it."""
        draft = None if self.outcome else drafts.read_draft(self.request)
        outcome = self.outcome or await self._earlier_outcome(draft)
        response = await render(template, self.status, **{**self.context(), **values, **outcome})
        if draft:
            drafts.drop_draft(self.request, response, draft)
        return response

    async def _earlier_outcome(self, draft: Form | None) -> dict[str, object]:
        query = self.request.query_params
        digest = draft.digest if draft else query.get("saved") or query.get("repeated")
        if digest and (message := await saved_message(self.caller.service.database, digest)):
            return {"saved": message, "is_repeat": "repeated" in query}
        return {"unsaved": UnsavedForm(draft)} if draft else {}

    def context(self) -> dict[str, object]:
        """Return the values that every template gets."""
        return {
            "viewer": self.caller,
            "csrf": cookies.csrf_token(self.token),
            "now": self.caller.service.now(),
            "query": self.request.query_params,
            "page_path": quote(self.request.scope["path"]),
            "unsaved": None,
            "saved": None,
            "is_repeat": False,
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
            service.database, service.keys, service.sign_on.rules, token, service.now()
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
            form = None
            try:
                form = await read_form(request) if request.method == "POST" else None
                response = await handle(request)
            except SignedOut:
                response = _to_sign_in(request, form)
            except Exception as error:
                response = await error_page(request, _problem_of(error), form)
            return _with_headers(response)

        return answer


def page_router(prefix: str = "") -> APIRouter:
    """Return a router whose errors are pages, and whose answers carry the security headers."""
    return APIRouter(prefix=prefix, route_class=_PageRoute, include_in_schema=False)


def _with_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _to_sign_in(request: Request, form: Form | None) -> Response:
    if form:
        draft = "kept" if drafts.can_keep(form) else "lost"
        response = redirect("/sign-in", then=form.page, form=draft)
        drafts.keep_draft(request, response, form)
        return response
    path, query = quote(request.scope["path"]), request.scope["query_string"].decode("latin-1")
    then = f"{path}?{query}" if query else path
    return redirect("/sign-in") if then == "/" else redirect("/sign-in", then=then)


def _problem_of(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case RequestValidationError():
            name = error.errors()[0]["loc"][-1]
            return Problem(422, "invalid_request", f'The address has no valid value for "{name}".')
        case HTTPException():
            return Problem(error.status_code, "invalid_form", error.detail)
    log.error("a console page failed", exc_info=error)
    return Problem(500, "internal_error", "The server's log has the cause.")


async def error_page(request: Request, problem: Problem, form: Form | None = None) -> Response:
    """Return the page for an error. If trying again may help, the form that was sent is kept."""
    visit: Visit | None = getattr(request.state, "visit", None)
    context = visit.context() if visit else {"viewer": None}
    kept = form if form and form.id and problem.status >= HTTPStatus.TOO_MANY_REQUESTS else None
    status = HTTPStatus(problem.status)
    phrase = "Not Understood" if status == HTTPStatus.UNPROCESSABLE_ENTITY else status.phrase
    response = await render(
        "error.html", problem.status, **context, problem=problem, phrase=phrase, kept=kept
    )
    if kept:
        drafts.keep_draft(request, response, kept)
    return _with_headers(response)
