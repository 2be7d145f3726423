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
    return await _form(request, then)


@router.post("/sign-in")
async def sign_in(request: Request, form: Posted) -> Response:
    service: Service = request.app.state.service
    then = form.text("then")
    try:
        # Always a new token: someone else may have planted the old one.
        token = await sessions.start(
            service.database, service.keys, form.text("key"), service.now()
        )
    except Problem as problem:
        note_if_failed_authentication(request.scope, problem)
        return await _form(request, then, problem)
    await _end_session(request)
    response = redirect(own_path(then))
    cookies.set_token(request, response, token)
    return response


@router.post("/sign-out")
async def sign_out(request: Request, form: Posted) -> Response:
    await _end_session(request)
    response = redirect("/sign-in")
    cookies.set_token(request, response, None)
    return response


async def _end_session(request: Request) -> None:
    if token := cookies.token_of(request):
        await sessions.end(request.app.state.service.database, token)


async def _form(request: Request, then: str, problem: Problem | None = None) -> Response:
    token = cookies.token_of(request) or sessions.new_token()
    response = await render(
        "sign_in.html",
        # A 401 must offer an HTTP authentication scheme, which a form is not.
        200 if problem is None else max(problem.status, 403),
        viewer=None,
        csrf=cookies.csrf_token(token),
        then=then,
        problem=problem,
        interrupted_form=request.query_params.get("form"),
    )
    cookies.set_token(request, response, token)
    return response
