"""The console's one cookie: a random token. Before sign-in it only ties a form to its browser."""

import hmac
import re

from starlette.requests import Request
from starlette.responses import Response

from truetally_server.tenants.sessions import LIFETIME, TOKEN_BYTES

_TOKEN = re.compile(f"[0-9a-f]{{{2 * TOKEN_BYTES}}}")


def is_https(request: Request) -> bool:
    """Return whether the browser uses HTTPS. A forged header only makes its own cookie stricter."""
    headers = request.headers
    return (
        request.scope["scheme"] == "https"
        or headers.get("x-forwarded-proto", "").lower().startswith("https")
        or "proto=https" in headers.get("forwarded", "").lower().replace('"', "")
    )


def own_origin(request: Request) -> str:
    """Return the console's address as the browser knows it."""
    return f"{'https' if is_https(request) else 'http'}://{request.headers.get('host')}"


def token_of(request: Request) -> bytes | None:
    """Return the token in the request's cookie, if it is well formed."""
    value = request.cookies.get(_name(request), "")
    return bytes.fromhex(value) if _TOKEN.fullmatch(value) else None


def set_token(request: Request, response: Response, token: bytes | None) -> None:
    """Set the cookie, or remove it if the token is None."""
    response.set_cookie(
        _name(request),
        token.hex() if token else "",
        max_age=int(LIFETIME.total_seconds()) if token else 0,
        secure=is_https(request),
        httponly=True,
        samesite="lax",
    )


def csrf_token(token: bytes) -> str:
    """Return the value that this browser's forms must carry."""
    return hmac.new(token, b"csrf", "sha256").hexdigest()


def _name(request: Request) -> str:
    # Browsers let no other host, not even a subdomain, set a cookie with this prefix.
    return "__Host-truetally" if is_https(request) else "truetally"
