"""Single sign-on: the trip to the identity provider, and the return from it.

An attempt waits in an encrypted cookie of its own. So any replica can finish it, several tabs can
sign in at once, and no other browser can be led to finish it.
"""

import re

from fastapi import Request
from starlette.responses import RedirectResponse, Response

from truetally_server.api.failed_authentication import note_if_failed_authentication
from truetally_server.console.cookies import is_https, own_origin
from truetally_server.console.pages.sign_in import sign_in_form, signed_in
from truetally_server.console.visits import page_router
from truetally_server.platform.encryption import WrongSecretKey
from truetally_server.platform.errors import Problem, not_found
from truetally_server.platform.settings import OIDC_CALLBACK_PATH
from truetally_server.service import Service
from truetally_server.tenants.identity_provider import Attempt, refused_by_provider
from truetally_server.tenants.sign_on import ATTEMPT_SECONDS, stale_attempt

router = page_router()

# Browsers drop a cookie of more than 4,096 bytes, and proxies refuse a header of twice that.
_MAX_DESTINATION_BYTES = 1500
_MAX_WAITING_BYTES = 3000
_PLACE = "sign-on attempt"


@router.get("/sign-on")
async def start_sign_on(request: Request, then: str = "/", again: bool = False) -> Response:
    """Send the browser to the provider. It is a link, since our forms may only post to us."""
    service = _configured_service(request)
    fitting = (path for path in (then, then.partition("?")[0]) if _fits(path))
    attempt = Attempt(
        redirect_url=service.settings.oidc_redirect_url or own_origin(request) + OIDC_CALLBACK_PATH,
        then=next(fitting, "/"),
        expires_at=service.clock() + ATTEMPT_SECONDS,
    )
    try:
        url = await service.sign_on.provider.authorization_url(attempt, ask_again=again)
    except Problem as problem:
        return await sign_in_form(request, then, problem, by_sign_on=True)
    response = RedirectResponse(url, 303)
    encrypted = service.settings.cipher.encrypt(attempt.model_dump_json(), _PLACE)
    _set_cookie(request, response, attempt.state, encrypted)
    for state in _oldest_states(request):
        _set_cookie(request, response, state, "")
    return response


@router.get(OIDC_CALLBACK_PATH)
async def finish_sign_on(
    request: Request, state: str = "", code: str = "", error: str | None = None
) -> Response:
    """Start a session for the person whom the provider sent back, and go on to their page."""
    service = _configured_service(request)
    attempt = _waiting_attempt(request, service, state)
    try:
        if attempt is None:
            raise stale_attempt()
        if error or not code:
            raise refused_by_provider(error)
        token = await service.sign_on.finish(attempt, code, service.now())
        response = await signed_in(request, token, attempt.then)
    except Problem as problem:
        note_if_failed_authentication(request.scope, problem)
        then = attempt.then if attempt else "/"
        response = await sign_in_form(request, then, problem, by_sign_on=True)
    if attempt:
        _set_cookie(request, response, attempt.state, "")
    return response


def _configured_service(request: Request) -> Service:
    service: Service = request.app.state.service
    if not service.sign_on.is_configured:
        raise not_found("page")
    return service


def _fits(path: str) -> bool:
    return len(path.encode()) <= _MAX_DESTINATION_BYTES


def _waiting_attempt(request: Request, service: Service, state: str) -> Attempt | None:
    encrypted = request.cookies.get(_cookie_name(request, state), "")
    try:
        attempt = Attempt.model_validate_json(service.settings.cipher.decrypt(encrypted, _PLACE))
    except WrongSecretKey:
        return None
    return attempt if attempt.state == state else None


def _oldest_states(request: Request) -> list[str]:
    """Return the attempts to give up, so that unfinished ones do not pile up in the browser."""
    prefix = _cookie_name(request, "")
    states, size = [], 0
    # Browsers send the oldest cookie first.
    for name, value in reversed(request.cookies.items()):
        if name.startswith(prefix) and re.fullmatch(
            "[0-9a-f]+", state := name.removeprefix(prefix)
        ):
            size += len(value)
            if size > _MAX_WAITING_BYTES:
                states.append(state)
    return states


def _set_cookie(request: Request, response: Response, state: str, value: str) -> None:
    response.set_cookie(
        _cookie_name(request, state),
        value,
        max_age=ATTEMPT_SECONDS if value else 0,
        secure=is_https(request),
        httponly=True,
        samesite="lax",
    )


def _cookie_name(request: Request, state: str) -> str:
    return f"{'__Host-' if is_https(request) else ''}truetally-sign-on-{state}"
