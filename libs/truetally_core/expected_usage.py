"""The most that a call is expected to use, and what that comes to in each meter."""

from functools import lru_cache
from math import ceil
from typing import NamedTuple

import msgspec

from truetally_core.meters import Meter
from truetally_core.money import Price, Rates
from truetally_core.prices.finder import PriceFinder
from truetally_core.units import REQUESTS, is_part_of

BATCH = "batch"


class ExpectedUsage(msgspec.Struct, frozen=True, gc=False):
    """The upper bounds of one call, or their sums over a batch."""

    input_tokens: int = 0
    output_tokens: int = 0
    saved_tokens: int = 0
    requests: int = 1
    tier: str | None = None
    # Further billed quantities, named as in a row. Token units are parts of `input_tokens`.
    units: dict[str, int] = {}


class _DearestRates(NamedTuple):
    """Nanos for one of each, rounded up."""

    input: int
    output: int
    # For a part of the input, only what it costs more than the rest.
    further: dict[str, int]


def expected_units(
    usage: ExpectedUsage, prices: PriceFinder, model: str | None, provider: str | None, slot: float
) -> dict[Meter, int]:
    """Return the most that the usage can add to each meter. With no price, dollars are left out."""
    units: dict[Meter, int] = {
        "requests": usage.requests,
        "billed_tokens": usage.input_tokens + usage.output_tokens,
        "saved_tokens": usage.saved_tokens,
    }
    found = [prices.find(model, slot, provider, usage.tier)]
    # A provider may serve a call at the standard tier whatever it asks for, but never a batch.
    if usage.tier and not (usage.tier == BATCH and isinstance(found[0], Price)):
        found.append(prices.find(model, slot, provider, None))
    for price in found:
        if isinstance(price, Price):
            rates = _dearest(price.rates_for(usage.input_tokens // max(1, usage.requests)))
            units["cost_usd"] = max(units.get("cost_usd", 0), _cost(usage, rates))
            saved = usage.saved_tokens * rates.input
            units["saved_usd"] = max(units.get("saved_usd", 0), saved)
    return {meter: amount for meter, amount in units.items() if amount}


def _cost(usage: ExpectedUsage, rates: _DearestRates) -> int:
    counts = {**usage.units, REQUESTS: usage.requests}
    further = sum(count * rates.further.get(unit, 0) for unit, count in counts.items())
    return usage.input_tokens * rates.input + usage.output_tokens * rates.output + further


@lru_cache(maxsize=1024)
def _dearest(rates: Rates) -> _DearestRates:
    """Any input may be written to the cache, and any output may be a picture or sound."""
    nanos = {unit: ceil(rate.nanos_each) for unit, rate in rates.by_unit().items()}
    outputs = [unit for unit in nanos if is_part_of(unit, "output_tokens")]
    input_rate = max(
        nanos["input_tokens"], nanos["cache_write_tokens"], nanos["cache_write_1h_tokens"]
    )
    further = {
        unit: max(0, each - input_rate) if is_part_of(unit, "input_tokens") else each
        for unit, each in nanos.items()
        if unit not in outputs
    }
    return _DearestRates(input_rate, max(map(nanos.__getitem__, outputs)), further)
