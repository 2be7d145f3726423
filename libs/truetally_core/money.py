"""Prices as exact integers. Amounts are in nanos: billionths of a dollar."""

from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from math import lcm
from typing import Self

import msgspec

NANOS_PER_USD = 10**9
RATE_NAMES = ("input", "cache_read", "cache_write", "cache_write_1h", "output")


class Rates(msgspec.Struct, frozen=True, gc=False):
    """What one token of each bucket costs, in units of `1 / per_nano` nanos."""

    input: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    output: int
    per_nano: int
    # Dollars a million tokens in the order of `RATE_NAMES`, as stored with each row: "3/0.3/..."
    text: str

    @classmethod
    def per_million(
        cls,
        uncached: Decimal,
        cache_read: Decimal | None = None,
        cache_write: Decimal | None = None,
        cache_write_1h: Decimal | None = None,
        output: Decimal | None = None,
    ) -> Self:
        """A cache bucket with no rate of its own costs what the bucket that it refines does."""
        write = uncached if cache_write is None else cache_write
        dollars = (
            uncached,
            uncached if cache_read is None else cache_read,
            write,
            write if cache_write_1h is None else cache_write_1h,
            output or Decimal(0),
        )
        nanos = [Fraction(rate) * NANOS_PER_USD / 1_000_000 for rate in dollars]
        per_nano = lcm(*(rate.denominator for rate in nanos))
        a, b, c, d, e = (int(rate * per_nano) for rate in nanos)
        return cls(a, b, c, d, e, per_nano, "/".join(f"{rate.normalize():f}" for rate in dollars))

    @staticmethod
    @lru_cache(maxsize=4096)
    def from_text(text: str) -> "Rates":
        return Rates.per_million(*map(Decimal, text.split("/")))


class Price(msgspec.Struct, frozen=True, gc=False):
    base: Rates
    # (input tokens, rates), ascending. Past a tier's start its rates apply to the whole request.
    tiers: tuple[tuple[int, Rates], ...] = ()

    def rates_for(self, input_tokens: int) -> Rates:
        rates = self.base
        for start, tier_rates in self.tiers:
            if input_tokens > start:
                rates = tier_rates
        return rates


def divide_half_up(numerator: int, denominator: int) -> int:
    """Halves go away from zero, so a loss is rounded as the same gain would be."""
    if denominator == 1:
        return numerator
    if numerator < 0:
        return -((denominator - 2 * numerator) // (2 * denominator))
    return (denominator + 2 * numerator) // (2 * denominator)


def usd(nanos: int) -> str:
    dollars, rest = divmod(abs(nanos), NANOS_PER_USD)
    return f"{'-' if nanos < 0 else ''}{dollars}.{rest:09}".rstrip("0").rstrip(".")


def nanos_of(dollars: Decimal | str) -> int:
    nanos = Fraction(Decimal(dollars)) * NANOS_PER_USD
    if nanos.denominator != 1:
        raise ValueError("an amount of money has at most nine decimals")
    return nanos.numerator
