"""Bound the dates and amounts from which a statement is recomputed, whoever signed it."""

from datetime import date
from typing import Annotated

import msgspec

from truetally_core.receipts.documents import Document

_MAX_DAYS = 31
_Amount = int | Annotated[str, msgspec.Meta(pattern=r"^-?[0-9]{1,40}(\.[0-9]{1,9})?\Z")]


class _Days(msgspec.Struct):
    start: date = msgspec.field(name="from")
    end: date = msgspec.field(name="to")

    def __post_init__(self) -> None:
        if not 0 < (self.end - self.start).days <= _MAX_DAYS:
            raise ValueError(f"a period has 1 to {_MAX_DAYS} days")


class _Balance(msgspec.Struct):
    amount: _Amount


class _Adjustment(msgspec.Struct):
    amount_usd: _Amount = 0


class _Plan(msgspec.Struct):
    included: _Amount | None
    per_seat: _Amount
    member_cap: _Amount | None
    limits: list[_Balance]
    charges: dict[str, _Amount] | None


class _Span(_Days):
    plan: _Plan


class _Statement(_Days):
    limit: _Amount | None
    adjustments: list[_Adjustment]
    # Format 1 lacks these.
    terms_by_days: list[_Span] = []
    opening_balances: list[_Balance] = []


def check_bounds(statement: Document) -> None:
    """Raise ValueError for a period or an amount so large that recomputing would never end."""
    msgspec.convert(statement, _Statement)
