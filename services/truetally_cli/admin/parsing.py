"""The types of options that take amounts and dates."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Any

import click

from truetally_cli.errors import Exit, Failure
from truetally_core.amounts import Amount, read_amount, read_rate

NONE = "none"


def check_meter(amounts: list[Amount | None], find_meter: Callable[[], str]) -> None:
    """Fail if an amount is in dollars but the meter is not."""
    try:
        for amount in amounts:
            if amount and amount.is_dollars:
                amount.check_meter(find_meter())
    except ValueError as error:
        raise Failure(str(error), Exit.USAGE) from None


def given_options(**fields: object) -> dict[str, Any]:
    """Return the options that were given, as a request body. The server keeps the others."""
    return {
        name: value.text if isinstance(value, Amount) else value
        for name, value in fields.items()
        if value is not None
    }


class ParsedType(click.ParamType):  # type: ignore[type-arg]
    """An option type that calls `read`, and shows its `ValueError` as a one-line failure."""

    def __init__(self, name: str, read: Callable[[str], object]) -> None:
        self.name = name
        self._read = read

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Return the parsed value, or fail with the option's name and the cause."""
        try:
            return self._read(value)
        except ValueError as error:
            where = f"{param.opts[0]}: " if isinstance(param, click.Option) else ""
            raise Failure(f"{where}{error}", Exit.USAGE) from None


def _read_day(typed: str) -> str:
    try:
        return date.fromisoformat(typed.strip()).isoformat()
    except ValueError:
        raise ValueError(f"{typed!a} is not a date like 2027-01-31.") from None


def _read_effective(typed: str) -> str:
    if typed.lower().replace("-", "_") == "next_period":
        return "next_period"
    try:
        return _read_day(typed)
    except ValueError:
        raise ValueError(f"{typed!a} is neither next-period nor a date like 2027-01-31.") from None


def _read_moment(typed: str) -> str:
    if ":" not in typed:
        return _read_day(typed)
    try:
        return datetime.fromisoformat(typed.strip()).isoformat()
    except ValueError:
        raise ValueError(f"{typed!a} is not a time like 2027-01-31T09:00Z.") from None


AMOUNT = ParsedType("amount", read_amount)
AMOUNT_OR_NONE = ParsedType(
    "amount", lambda typed: Amount(None) if typed.lower() == NONE else read_amount(typed)
)
DOLLARS = ParsedType("usd", lambda typed: read_amount(typed, is_dollars=True))
EFFECTIVE = ParsedType("when", _read_effective)
RATE = ParsedType("usd", read_rate)
DAY = ParsedType("date", _read_day)
MOMENT = ParsedType("when", _read_moment)
