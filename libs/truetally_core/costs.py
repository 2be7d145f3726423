"""The cost of a request under given rates, or the reason why they do not price it.

Each token or other unit is billed once, at the rate of the most specific unit that it counts in.
"""

from functools import lru_cache
from itertools import combinations
from typing import Literal, NamedTuple

import msgspec

from truetally_core.money import Price, Rates, UnitRate, common_denominator
from truetally_core.rows import Row, is_answered, unit_counts
from truetally_core.units import (
    BUCKET_UNITS,
    REQUESTS,
    SUMMED_TURNS,
    UNCLEAR_COUNTS,
    can_overlap,
    dimensions_of,
    is_part_of,
)

# A row's cost must fit in 64 bits.
MAX_COST_NANOS = 2**62
# Seconds have up to four decimals, so all counts are multiplied by this to make them whole.
_COUNT_SCALE = 10_000
_EXPLANATIONS = {
    "no_model": "The row names no model.",
    "unknown_provider": "The provider {} is not in the price list.",
    "unknown_model": "The model {} has no price.",
    "unknown_tier": "The model has no rate for the tier {}.",
    "unknown_unit": "The model has no rate for {}.",
    "missing_unit": "The model is billed by {}, which the row does not give.",
    "unclear_units": "The row's units overlap, so it is unclear which rate {} take.",
    "too_large": "The cost is too large to be real.",
    "summed_turns": "The row sums several turns to more than the model's long-context threshold, "
    "and does not say which of them passed it. No rate can give it a right cost.",
    "unclear_counts": "The provider's usage did not show which rates the row's tokens take, as "
    "when it has an unknown cache count. No rate can give it a right cost.",
}


class NoPrice(msgspec.Struct, frozen=True, gc=False):
    """The reason why a row has no cost. `name` is the provider, model, tier or unit at fault."""

    reason: Literal[
        "no_model",
        "unknown_provider",
        "unknown_model",
        "unknown_tier",
        "unknown_unit",
        "missing_unit",
        "unclear_units",
        "too_large",
        "summed_turns",
        "unclear_counts",
    ]
    name: str | None = None

    @property
    def detail(self) -> str:
        """The reason as a sentence."""
        return _EXPLANATIONS[self.reason].format(self.name)


class Cost(NamedTuple):
    """A request's exact cost, and that of its input tokens, in `1 / per_nano` nanos."""

    total: int
    input_tokens: int
    per_nano: int
    # The rates to store with the row. They are enough to compute the cost again.
    rates_text: str


class _Item(NamedTuple):
    """One unit that has a rate of its own, or needs one."""

    unit: str
    rate: int | None
    is_input_token: bool
    # The row's counts that add up to this unit's: its own, or else those of its parts.
    counted_by: tuple[str, ...]
    # The earlier items that are parts of this one, and so are not billed again.
    parts: tuple[str, ...]


class _Formula(NamedTuple):
    items: tuple[_Item, ...]
    per_nano: int
    rates_text: str


def cost_of(row: Row, price: Price) -> Cost | NoPrice:
    """Return the cost of a request, with its further units and any fee for the request itself."""
    counts = unit_counts(row)
    if UNCLEAR_COUNTS in counts:
        return NoPrice("unclear_counts")
    rates = price.rates_for(int(counts["input_tokens"]))
    if SUMMED_TURNS in counts and rates != price.base:
        return NoPrice("summed_turns")
    formula = _formula(rates, tuple(unit for unit in row.units or () if unit != SUMMED_TURNS))
    if isinstance(formula, NoPrice):
        return formula
    counts[REQUESTS] = int(is_answered(row))
    if rates.needs_units and not _gives_a_billed_unit(row, rates):
        return missing_unit(rates)
    total = input_tokens = 0
    billed: dict[str, int] = {}
    for unit, rate, is_input_token, counted_by, parts in formula.items:
        count = 0
        for name in counted_by:
            count += round(counts[name] * _COUNT_SCALE)
        if count and unit == "audio_seconds":
            count = max(count, rates.minimum_seconds * _COUNT_SCALE)
        for name in parts:
            count -= billed[name]
        billed[unit] = count
        if not count:
            continue
        if count < 0:
            return NoPrice("unclear_units", unit)
        if rate is None:
            return NoPrice("unknown_unit", unit)
        total += count * rate
        if is_input_token:
            input_tokens += count * rate
    if total > MAX_COST_NANOS * formula.per_nano:
        return NoPrice("too_large")
    return Cost(total, input_tokens, formula.per_nano, formula.rates_text)


def missing_unit(rates: Rates) -> NoPrice:
    """Return the reason why rates that are not for tokens do not price a row with only tokens."""
    return NoPrice(
        "missing_unit", next(rate.unit for rate in rates.units if rate.dollars is not None)
    )


def _gives_a_billed_unit(row: Row, rates: Rates) -> bool:
    billed = [rate.unit for rate in rates.units if rate.dollars is not None]
    return any(is_part_of(name, unit) for name in row.units or () for unit in billed)


@lru_cache(maxsize=4096)
def _formula(rates: Rates, units: tuple[str, ...]) -> _Formula | NoPrice:
    """Return how to bill any row that has these further units."""
    further = [
        rate
        for rate in rates.units
        if rate.unit == REQUESTS or any(is_part_of(name, rate.unit) for name in units)
    ]
    used = sorted(
        (*_buckets_with_own_rates(rates), *further), key=lambda rate: -len(dimensions_of(rate.unit))
    )
    names = [rate.unit for rate in used]
    for unit in units:
        wholes = [name for name in names if is_part_of(unit, name)]
        if not wholes:
            return NoPrice("unknown_unit", unit)
        # Cached audio, say, where the cache and audio each have a rate and the two together none.
        if not all(is_part_of(wholes[0], whole) for whole in wholes):
            return NoPrice("unknown_unit", unit)
    per_nano, numerators = common_denominator(used)
    items = []
    for rate, numerator in zip(used, numerators, strict=True):
        counted_by = _counted_by(rate.unit, units)
        if any(can_overlap(*pair) for pair in combinations(counted_by, 2)):
            return NoPrice("unclear_units", rate.unit)
        items.append(
            _Item(
                rate.unit,
                None if rate.dollars is None else numerator,
                is_part_of(rate.unit, "input_tokens"),
                counted_by,
                tuple(name for name in names if name != rate.unit and is_part_of(name, rate.unit)),
            )
        )
    return _Formula(tuple(items), per_nano * _COUNT_SCALE, rates.text_with(further))


def _buckets_with_own_rates(rates: Rates) -> list[UnitRate]:
    """Return the buckets, less those that cost the same as the bucket that they are a part of."""
    uncached, read, write, one_hour, output = rates.buckets
    parts = ((read, uncached), (write, uncached), (one_hour, write))
    return [uncached, output, *(part for part, whole in parts if part.dollars != whole.dollars)]


def _counted_by(unit: str, units: tuple[str, ...]) -> tuple[str, ...]:
    if unit in (*BUCKET_UNITS, REQUESTS, *units):
        return (unit,)
    parts = [name for name in units if is_part_of(name, unit)]
    return tuple(
        part for part in parts if not any(is_part_of(part, other) for other in set(parts) - {part})
    )
