"""Prices as exact integers. Amounts are in nanos: billionths of a dollar."""

import re
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from math import lcm
from typing import Self

import msgspec

from truetally_core.units import BUCKET_UNITS, REQUESTS

NANOS_PER_USD = 10**9
MILLION = 1_000_000
# The names that users see for the rates of `BUCKET_UNITS`, in the same order.
RATE_NAMES = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
# Four buckets of the largest count at twice this rate cost 1.6e18 nanos, which fits 64 bits.
MAX_RATE_USD = 100_000
ONE_HOUR_NOTE = "assumed_cache_lifetime=1h"

_NUMBER = r"[0-9]{1,40}(?:\.[0-9]{1,40})?"
_match_buckets = re.compile(rf"({_NUMBER}|-)(/({_NUMBER}|-)){{0,4}}").fullmatch
_match_unit = re.compile(rf"([\w.:-]{{1,64}})=({_NUMBER})/([1-9][0-9]{{0,17}})").fullmatch
_match_minimum = re.compile(r"minimum_seconds=([0-9]{1,9})").fullmatch
_MAX_TEXT_PARTS = 128


class UnitRate(msgspec.Struct, frozen=True, gc=False):
    """The dollars that `per` of a unit cost. None means that it is billed, at an unknown rate."""

    unit: str
    dollars: Decimal | None
    per: int = MILLION

    @property
    def nanos_each(self) -> Fraction:
        return Fraction(self.dollars or 0) * NANOS_PER_USD / self.per


class Rates(msgspec.Struct, frozen=True, gc=False, cache_hash=True):
    """The rates of one model and tier for a request of some size. Build them with `of`."""

    # The five buckets in the order of `BUCKET_UNITS`, then any further units.
    buckets: tuple[UnitRate, ...]
    units: tuple[UnitRate, ...]
    # The model is billed by its further units and not by tokens, so a row must give some.
    needs_units: bool
    # The shortest audio that is billed.
    minimum_seconds: int
    # The `cache_write` rate is really the one-hour rate, by the team's setting.
    assumes_one_hour: bool

    # The rest is derived, for speed. One token of each bucket, in `1 / per_nano` nanos:
    input: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    output: int
    per_nano: int
    # Whether those five are all that a row without units needs.
    prices_plain_rows: bool
    # What is stored with a row that has no units: "3/0.3/3.75/6/15".
    text: str

    @classmethod
    def of(
        cls,
        rates: Iterable[UnitRate],
        *,
        needs_units: bool = False,
        minimum_seconds: int = 0,
        assumes_one_hour: bool = False,
    ) -> Self:
        """Return the rates of these units. A bucket that is left out has no rate."""
        by_unit = {rate.unit: rate for rate in rates}
        buckets = tuple(by_unit.pop(unit, UnitRate(unit, None)) for unit in BUCKET_UNITS)
        shown = [rate.dollars for rate in buckets]
        per_nano, numerators = common_denominator(buckets)
        text = "/".join("-" if dollars is None else decimal_text(dollars) for dollars in shown)
        return cls(
            buckets=buckets,
            units=tuple(by_unit[unit] for unit in sorted(by_unit)),
            needs_units=needs_units,
            minimum_seconds=minimum_seconds,
            assumes_one_hour=assumes_one_hour,
            **dict(zip(RATE_NAMES, numerators, strict=True)),
            per_nano=per_nano,
            prices_plain_rows=not (None in shown or needs_units or REQUESTS in by_unit),
            text=f"{text};{ONE_HOUR_NOTE}" if assumes_one_hour else text,
        )

    @classmethod
    def per_million(
        cls,
        uncached: Decimal,
        cache_read: Decimal | None = None,
        cache_write: Decimal | None = None,
        cache_write_1h: Decimal | None = None,
        output: Decimal | None = None,
    ) -> Self:
        """Return the buckets' rates, with the price list's defaults for those left out.

        A cache bucket costs what the bucket that it is a part of does, and output is free.
        """
        write = uncached if cache_write is None else cache_write
        dollars = (
            uncached,
            uncached if cache_read is None else cache_read,
            write,
            write if cache_write_1h is None else cache_write_1h,
            output or Decimal(0),
        )
        return cls.of(map(UnitRate, BUCKET_UNITS, dollars))

    @staticmethod
    @lru_cache(maxsize=4096)
    def from_text(text: str) -> "Rates":
        """Return the rates that were stored with a row, or raise ValueError."""
        first, *further = text.split(";")
        if not _match_buckets(first) or len(further) > _MAX_TEXT_PARTS:
            raise ValueError("The rates must start with those of the five buckets.")
        dollars = [None if part == "-" else Decimal(part) for part in first.split("/")]
        rates = list(map(UnitRate, BUCKET_UNITS, dollars))
        if len(dollars) < len(BUCKET_UNITS):
            rates = list(Rates.per_million(dollars[0] or Decimal(0), *dollars[1:]).buckets)
        minimum_seconds = 0
        for part in further:
            if (unit := _match_unit(part)) and unit[1] not in BUCKET_UNITS:
                rates.append(UnitRate(unit[1], Decimal(unit[2]), int(unit[3])))
            elif minimum := _match_minimum(part):
                minimum_seconds = int(minimum[1])
            elif part != ONE_HOUR_NOTE:
                raise ValueError("The rates hold a part that is not a unit's rate.")
        return Rates.of(
            rates, minimum_seconds=minimum_seconds, assumes_one_hour=ONE_HOUR_NOTE in further
        )

    def text_with(self, units: Iterable[UnitRate]) -> str:
        """Return the text that is stored with a row that is billed for these further units."""
        parts = [self.text]
        for rate in units:
            if rate.dollars is not None:
                parts.append(f"{rate.unit}={decimal_text(rate.dollars)}/{rate.per}")
        if self.minimum_seconds:
            parts.append(f"minimum_seconds={self.minimum_seconds}")
        return ";".join(parts)

    def by_unit(self) -> dict[str, UnitRate]:
        """Return the rates of the buckets and the further units, by unit name."""
        return {rate.unit: rate for rate in (*self.buckets, *self.units)}

    def replacing(self, rates: Iterable[UnitRate], *, assumes_one_hour: bool = False) -> "Rates":
        """Return a copy in which these rates replace those of the same units."""
        return Rates.of(
            (*self.buckets, *self.units, *rates),
            needs_units=self.needs_units,
            minimum_seconds=self.minimum_seconds,
            assumes_one_hour=assumes_one_hour,
        )


class Price(msgspec.Struct, frozen=True, gc=False, cache_hash=True):
    """The rates of one model and tier, for requests of every size."""

    base: Rates
    # Long context, as ascending (input tokens, rates). Past a start, the whole request pays them.
    tiers: tuple[tuple[int, Rates], ...] = ()

    def rates_for(self, input_tokens: int) -> Rates:
        """Return the rates of a request with so many tokens in its three input buckets."""
        rates = self.base
        for start, tier_rates in self.tiers:
            if input_tokens > start:
                rates = tier_rates
        return rates


@lru_cache(maxsize=4096)
def stored_price(rates_text: str | None) -> Price | None:
    """Return the price that books a row as it was booked, or None for unreadable rates."""
    try:
        return Price(Rates.from_text(rates_text)) if rates_text else None
    except ValueError:
        return None


def common_denominator(rates: Iterable[UnitRate]) -> tuple[int, list[int]]:
    """Return the nanos for one of each unit, as a denominator and the numerators over it."""
    nanos = [rate.nanos_each for rate in rates]
    denominator = lcm(*(each.denominator for each in nanos))
    return denominator, [int(each * denominator) for each in nanos]


def decimal_text(number: Decimal) -> str:
    """Return the number with no exponent and no trailing zeros."""
    return f"{number.normalize() + 0:f}"


def divide_half_up(numerator: int, denominator: int) -> int:
    """Return the rounded quotient. Halves go away from zero, so losses round as gains do."""
    if denominator == 1:
        return numerator
    if numerator < 0:
        return -((denominator - 2 * numerator) // (2 * denominator))
    return (denominator + 2 * numerator) // (2 * denominator)


def usd(nanos: int) -> str:
    """Return an amount as a decimal string of dollars."""
    dollars, rest = divmod(abs(nanos), NANOS_PER_USD)
    return f"{'-' if nanos < 0 else ''}{dollars}.{rest:09}".rstrip("0").rstrip(".")


def nanos_of(dollars: Decimal | str) -> int:
    """Return dollars as nanos, or raise ValueError if they have over nine decimals."""
    numerator, denominator = Decimal(dollars).as_integer_ratio()
    nanos, rest = divmod(numerator * NANOS_PER_USD, denominator)
    if rest:
        raise ValueError("an amount of money has at most nine decimals")
    return nanos
