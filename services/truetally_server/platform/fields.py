"""Types that requests share. Each admits only values that Postgres accepts."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from truetally_core.keys import NAME_PATTERN as NAME_PATTERN
from truetally_core.meters import Meter, units_of
from truetally_core.plans.validation import InvalidTerms
from truetally_core.rows import is_identifier, is_member, normalize_member
from truetally_server.platform.errors import invalid

FIRST_DAY = date(1970, 1, 1)
LAST_DAY = date(3000, 1, 1)


class RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid")


def _identifier(value: str) -> str:
    if not is_identifier(value):
        raise ValueError("must be 1 to 128 printable characters with no whitespace")
    return value


def member_name(value: str) -> str:
    """Return the spelling to look a member up by, or raise ValueError."""
    if not is_member(normalize_member(value)):
        raise ValueError("must be 1 to 128 printable characters, with no space at either end")
    # The normal form is left as given, since it tells apart members that 0.1.0 stored as two.
    return value.casefold()


def _printable(value: str) -> str:
    if not value.isprintable():
        raise ValueError("must be one line of printable text")
    return value


def _reject_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


# One short spelling for each value. A million zeros, or "0e-999999", would stall exact arithmetic.
ToNineDecimals = AfterValidator(lambda number: abs(number).quantize(Decimal("1e-9")))

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Identifier = Annotated[str, AfterValidator(_identifier)]
# Checked after the change of case, which can make it longer.
ModelId = Annotated[str, AfterValidator(str.lower), AfterValidator(_identifier)]
MemberName = Annotated[str, AfterValidator(member_name)]
Note = Annotated[str, Field(min_length=1, max_length=500), AfterValidator(_printable)]
Day = Annotated[date, Field(ge=FIRST_DAY, le=LAST_DAY)]
Whole = Annotated[int, BeforeValidator(_reject_boolean)]
Amount = Annotated[
    Decimal,
    Field(ge=0, le=10**15, decimal_places=9, description="Tokens, requests or dollars, by meter."),
    ToNineDecimals,
]
# In answers, dollars are decimal strings and everything else is a whole number.
ShownAmount = int | str


@contextmanager
def refusing_bad_terms() -> Iterator[None]:
    """Turn the core's `InvalidTerms` into a 422 that names the field."""
    try:
        yield
    except InvalidTerms as error:
        raise invalid(error.field, error.detail) from None


def checked_units(field: str, meter: Meter, amount: Decimal) -> int:
    """Return an amount in the meter's units, or raise a 422 that names the field."""
    try:
        return units_of(meter, amount)
    except ValueError as error:
        raise invalid(field, str(error)) from None
