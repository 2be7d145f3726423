"""Read a form: refuse a forged one, parse what was typed, and tell what was edited."""

import hashlib
import hmac
import json
import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, date, datetime
from typing import Annotated, TypeVar
from urllib.parse import quote

from fastapi import Depends, Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import ImmutableMultiDict

from truetally_core.amounts import read_amount, read_rate
from truetally_server.api.problem_documents import validation_problem
from truetally_server.console.cookies import csrf_token, own_origin, token_of
from truetally_server.platform.errors import Problem, invalid
from truetally_server.platform.fields import FIRST_DAY, LAST_DAY, NAME_PATTERN

MAX_FORM_BYTES = 16 * 1024
Model = TypeVar("Model", bound=BaseModel)
Value = TypeVar("Value")

# Beside each field, a hidden one with this prefix holds the value that it was shown with.
_WAS = "was."
_FORM_ID = re.compile(r"([0-9]{1,10})-[0-9a-f]{32}")
# No second slash at the start, no backslash and no whitespace, so it cannot name another site.
_OWN_PATH = re.compile(r"/(?!/)[^\x00-\x20\x7f\\]{0,4000}")


class Form:
    """The fields that were sent to the path `action`. Each reader raises a 422 that names one."""

    def __init__(self, action: str, fields: Iterable[tuple[str, str]]) -> None:
        self.action = action
        self.fields = [(name, value) for name, value in fields if name != "csrf"]
        self._by_name = ImmutableMultiDict(self.fields)

    @property
    def id(self) -> str:
        """The id that the form got when it was shown. It is empty if the form saves nothing."""
        return self.text("form_id")

    @property
    def shown_at(self) -> datetime | None:
        """When the form was shown, or None if its id is malformed."""
        match = _FORM_ID.fullmatch(self.id)
        return datetime.fromtimestamp(int(match[1]), UTC) if match else None

    @property
    def page(self) -> str:
        """The path of the page that showed the form."""
        return quote(own_path(self.text("page", self.action)), safe="/%")

    @property
    def digest(self) -> str:
        """A value that is the same whenever this form is sent with the same text."""
        typed = [
            (name, value.strip())
            for name, value in sorted(self.fields)
            if name != "confirmed" and not name.startswith(_WAS)
        ]
        return hashlib.sha256(json.dumps([self.action, typed]).encode()).hexdigest()[:32]

    def text(self, name: str, default: object = "") -> str:
        """Return a field, trimmed."""
        return str(self._by_name.get(name, default)).strip()

    def ticked(self, name: str) -> list[str]:
        """Return the values of the ticked boxes with this name."""
        return self._by_name.getlist(name)

    def name(self, name: str) -> str:
        """Return a field that names a team, a plan or a limit."""
        if not re.fullmatch(NAME_PATTERN, self.text(name)):
            rule = "must be 1 to 64 letters, digits or _.- and start with a letter or digit"
            raise invalid(name, rule)
        return self.text(name)

    def amount(self, name: str, meter: str) -> str | None:
        """Return an amount in a meter, read as the command line reads it, or None if empty."""

        def read(typed: str) -> str | None:
            amount = read_amount(typed)
            amount.check_meter(meter)
            return amount.text

        return self._parsed(name, read)

    def required_amount(self, name: str, meter: str) -> str:
        """Return an amount that must be given."""
        if (amount := self.amount(name, meter)) is None:
            raise invalid(name, "must be given")
        return amount

    def dollars(self, name: str) -> str | None:
        """Return an amount that can only be dollars, or None if the field is empty."""
        return self._parsed(name, lambda typed: read_amount(typed, is_dollars=True).text)

    def rate(self, name: str) -> str | None:
        """Return dollars a million tokens, or None if the field is empty."""
        return self._parsed(name, read_rate)

    def count(self, name: str) -> int | None:
        """Return a whole number, or None if the field is empty."""
        return self._parsed(name, _read_count)

    def day(self, name: str) -> date:
        """Return a date that must be given."""
        try:
            day = date.fromisoformat(self.text(name))
        except ValueError:
            day = date.min
        if not FIRST_DAY <= day < LAST_DAY:
            years = f"from {FIRST_DAY.year} to {LAST_DAY.year - 1}"
            raise invalid(name, f"must be a date like 2027-01-31, in a year {years}")
        return day

    def optional_day(self, name: str) -> date | None:
        """Return a date, or None if the field is empty."""
        return self.day(name) if self.text(name) else None

    def was(self, name: str) -> str:
        """Return the value that a field was shown with."""
        return self.text(_WAS + name)

    def is_edited(self, name: str) -> bool:
        """Return whether a field was sent with another value than it was shown with."""
        return name in self._by_name and self.text(name) != self.was(name)

    def edited(self, stored: Mapping[str, object]) -> set[str]:
        """Return the names of those of these fields that were edited.

        `stored` has what each would be shown with now. Raises a 409 if someone else has since
        changed an edited field, or the `meter` that gives the typed amounts their unit.
        """
        names = {name for name in stored if self.is_edited(name)}
        conflicts = [
            f"{name}: it was changed to {str(stored[name]) or 'nothing'} since you opened the form."
            for name in sorted(names | ({"meter"} & stored.keys()))
            if str(stored[name]) not in (self.was(name), self.text(name, self.was(name)))
        ]
        if conflicts:
            detail = f"{' '.join(conflicts)} If you still want your change, send it again."
            raise Problem(409, "edit_conflict", detail)
        return names

    def with_values(self, stored: Mapping[str, str], edited: set[str]) -> "Form":
        """Return this form with the stored values in the fields that were not edited."""
        kept = {name: value for name, value in stored.items() if name not in edited}
        return Form(self.action, (dict(self.fields) | kept).items())

    def _parsed(self, name: str, read: Callable[[str], Value]) -> Value | None:
        try:
            return read(self.text(name)) if self.text(name) else None
        except ValueError as error:
            raise invalid(name, str(error)) from None


def _read_count(typed: str) -> int:
    amount = read_amount(typed)
    if amount.is_dollars or not (amount.text and amount.text.isdigit()) or len(amount.text) > 18:
        raise ValueError("must be a whole number of up to 18 digits")
    return int(amount.text)


def typed_amount(amount: int | str | None) -> str:
    """Return a stored amount as a field shows it, which reads back the same. Dollars are text."""
    if amount is None:
        return ""
    return f"${amount}" if isinstance(amount, str) else f"{amount:,}"


def new_form_id(now: datetime) -> str:
    """Return an id for a form that is being shown."""
    return f"{int(now.timestamp())}-{secrets.token_hex(16)}"


def own_path(path: str) -> str:
    """Return a path if it can only lead to this site, or else the first page's."""
    return path if _OWN_PATH.fullmatch(path) else "/"


def nothing_edited() -> Problem:
    """Return the refusal of a form that was sent as it was shown."""
    return Problem(422, "nothing_edited", "No field was edited. The form shows what is stored now.")


def checked(model: type[Model], /, **fields: object) -> Model:
    """Return the fields as a request model, or raise the 422 that the API would."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise validation_problem(error.errors()[0]) from None


def query_form(request: Request, page: str) -> Form:
    """Return a form that a page sent with GET, since it changes nothing."""
    return Form(request.scope["path"], [*request.query_params.multi_items(), ("page", page)])


async def read_form(request: Request) -> Form:
    """Return a posted form, or raise a 403 unless it came from the console's own pages."""
    if len(await request.body()) > MAX_FORM_BYTES:
        raise Problem(413, "body_too_large", f"A form may hold {MAX_FORM_BYTES // 1024} KiB.")
    fields = await request.form(max_files=0)
    if not _is_ours(request, str(fields.get("csrf", ""))):
        detail = "That form is out of date or came from another site. Reload it and try again."
        raise Problem(403, "stale_form", f"{detail} The console needs cookies.")
    return Form(request.scope["path"], [(name, str(value)) for name, value in fields.multi_items()])


def _is_ours(request: Request, given_token: str) -> bool:
    # No page can forge these two headers, and unlike the token they outlast a sign-in.
    site = request.headers.get("sec-fetch-site", "none")
    if site != "none":
        return site == "same-origin"
    if request.headers.get("origin") == own_origin(request):
        return True
    token, given = token_of(request), given_token.encode(errors="replace")
    return token is not None and hmac.compare_digest(given, csrf_token(token).encode())


Posted = Annotated[Form, Depends(read_form)]
