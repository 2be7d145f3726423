"""Signing in and out."""

from fastapi import Request
from starlette.responses import Response

from truetally_server.api.failed_authentication import note_if_failed_authentication
from truetally_server.console import cookies
from truetally_server.console.forms import Posted, own_path
from truetally_server.console.rendering import render
from truetally_server.console.visits import page_router, redirect
from truetally_server.platform.errors import Problem
from truetally_server.service import Service
from truetally_server.tenants import sessions

router = page_router()


@router.get("/sign-in")
async def sign_in_page(request: Request, then: str = "/") -> Response:
    return await sign_in_form(request, then)


@router.post("/sign-in")
async def sign_in(request: Request, form: Posted) -> Response:
    service: Service = request.app.state.service
    then = form.text("then")
    try:
        token = await sessions.start(
            service.database, service.keys, form.text("key"), service.now()
        )
    except Problem as problem:
        note_if_failed_authentication(request.scope, problem)
        return await sign_in_form(request, then, problem)
    return await signed_in(request, token, then)


@router.post("/sign-out")
async def sign_out(request: Request, form: Posted) -> Response:
    await _end_session(request)
    response = redirect("/sign-in")
    cookies.set_token(request, response, None)
    return response


async def signed_in(request: Request, token: bytes, then: str) -> Response:
    """Give the browser a new session's token, and send it on to the page that it asked for."""
    # The old token is never kept: someone else may have planted it.
    await _end_session(request)
    response = redirect(own_path(then))
    cookies.set_token(request, response, token)
    return response


async def _end_session(request: Request) -> None:
    if token := cookies.token_of(request):
        await sessions.end(request.app.state.service.database, token)


async def sign_in_form(
    request: Request, then: str, problem: Problem | None = None, *, by_sign_on: bool = False
) -> Response:
    """Return the sign-in page. `problem` is why a key, or else a single sign-on, was refused."""
    token = cookies.token_of(request) or sessions.new_token()
    response = await render(
        "sign_in.html",
        # A 401 must offer an HTTP authentication scheme, which a form is not.
        200 if problem is None else max(problem.status, 403),
        viewer=None,
        csrf=cookies.csrf_token(token),
        then=then,
        problem=problem,
        by_sign_on=by_sign_on,
        has_sign_on=request.app.state.service.sign_on.is_configured,
        interrupted_form=request.query_params.get("form"),
    )
    cookies.set_token(request, response, token)
    return response
