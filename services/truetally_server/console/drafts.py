"""Keep a form that is not saved in a cookie, until its page is next opened.

That spans a sign-in, an outage, and Back from a preview. A draft only fills in a form.
"""

import base64
import zlib
from urllib.parse import quote

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from truetally_server.console.cookies import is_https
from truetally_server.console.forms import MAX_FORM_BYTES, Form

_COOKIE = "truetally-draft"
_LIFETIME_SECONDS = 3600
# Browsers drop a cookie of more than 4,096 bytes.
_MAX_CHARACTERS = 4000


def can_keep(form: Form) -> bool:
    """Return whether a form fits in a cookie."""
    return len(_encoded(form)) <= _MAX_CHARACTERS


def keep_draft(request: Request, response: Response, form: Form) -> None:
    """Have the browser keep a form for its page, if it fits."""
    if can_keep(form):
        _set(request, response, form.page, _encoded(form), _LIFETIME_SECONDS)


def drop_draft(request: Request, response: Response, form: Form) -> None:
    """Have the browser drop what it keeps for a form's page."""
    _set(request, response, form.page, "", 0)


def read_draft(request: Request) -> Form | None:
    """Return the form that is kept for the page that a request opens, if there is one."""
    # A browser sends the cookies of shorter paths too, so each page's has a name of its own.
    value = request.cookies.get(_name(quote(request.scope["path"])))
    if value is None:
        return None
    try:
        packed = base64.urlsafe_b64decode(value)
        text = zlib.decompressobj().decompress(packed, 8 * MAX_FORM_BYTES)
        return Form(*msgspec.json.decode(text, type=tuple[str, list[tuple[str, str]]]))
    except (ValueError, zlib.error, msgspec.DecodeError):
        return None


def _encoded(form: Form) -> str:
    fields = [(name, value) for name, value in form.fields if name != "confirmed"]
    packed = zlib.compress(msgspec.json.encode([form.action, fields]))
    return base64.urlsafe_b64encode(packed).decode()


def _name(page: str) -> str:
    return f"{_COOKIE}-{page.count('/')}"


def _set(request: Request, response: Response, page: str, value: str, seconds: int) -> None:
    response.set_cookie(
        _name(page), value, seconds, path=page, secure=is_https(request), httponly=True
    )
