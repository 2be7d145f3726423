"""Turn one entry of the list into a `Price`, with what we know where the list is silent."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from truetally_core.money import Price, Rates, UnitRate
from truetally_core.units import (
    BUCKET_UNITS,
    REQUESTS,
    TWELVE_HOUR_WRITES,
    can_overlap,
    dimensions_of,
    is_token_unit,
)

if TYPE_CHECKING:
    from genai_prices.types import TieredPrices

# Providers bill these tokens apart, so without a rate of their own they have no price.
BILLED_APART = (
    "input_audio_tokens",
    "output_audio_tokens",
    "output_image_tokens",
    "output_video_tokens",
    TWELVE_HOUR_WRITES,
)
# The exceptions, by "provider/model". Google lists a rate for audio input wherever it differs, but
# for one retired preview. A model made for speech or images lists that rate as its only one.
_AT_THE_BUCKETS_RATE = {
    "input_audio_tokens": re.compile(r"^google/gemini(?!-2\.5-flash-preview)"),
    "output_audio_tokens": re.compile(r"^(google|openai|azure)/.*-(tts|live-translate)"),
    "output_image_tokens": re.compile(r"^(openai|azure)/gpt-image-"),
}
_GROQ_WHISPER_MINIMUM_SECONDS = 10

# A unit's name, the count that its rates are for, and ascending (input tokens, dollars).
_Steps = tuple[str, int, tuple[tuple[int, Decimal], ...]]
_ALWAYS = -1


def readable_units(units: Mapping[str, Mapping[str, Any]]) -> dict[str, tuple[str, int]]:
    """Return the name and `per` of each unit that we can bill, by the list's key for its rate.

    A newer list may have a unit that overlaps others in a way that this release does not know.
    It is left out, so that rows that have it get no price.
    """
    dimensions = {name: dict(unit.get("dimensions", {})) for name, unit in units.items()}

    def overlaps_as_we_expect(name: str, other: str) -> bool:
        theirs = dimensions[other]
        overlaps = all(theirs.get(key, value) == value for key, value in dimensions[name].items())
        return overlaps == can_overlap(name, other)

    def is_known(name: str) -> bool:
        return ("family", f"unit:{name}") not in dimensions_of(name)

    return {
        unit.get("price_key", name): (name, unit["per"])
        for name, unit in units.items()
        if is_known(name) or all(overlaps_as_we_expect(name, other) for other in units)
    }


def price_of(
    provider: str,
    model: str,
    listed: Mapping[str, "Decimal | TieredPrices | None"],
    units: Mapping[str, tuple[str, int]],
    discounts_cache: bool,
) -> Price | None:
    """Return the price that a model's listed rates give, or None if they give none.

    `discounts_cache` says that the provider bills cache reads apart for some model.
    """
    steps = tuple(
        (*units[key], _steps(rate))
        for key, rate in listed.items()
        if key in units and rate is not None
    )
    # The list gives no rates both for a free model and for one whose price it does not know.
    if not steps and not model.endswith(":free"):
        return None
    return _price(provider, model, steps, discounts_cache)


def _steps(rate: "Decimal | TieredPrices") -> tuple[tuple[int, Decimal], ...]:
    if isinstance(rate, Decimal):
        return ((_ALWAYS, rate),)
    return ((_ALWAYS, rate.base), *((tier.start, tier.price) for tier in rate.tiers))


@lru_cache(maxsize=4096)
def _price(provider: str, model: str, units: tuple[_Steps, ...], discounts_cache: bool) -> Price:
    def rates_past(start: int) -> Rates:
        listed = {
            unit: UnitRate(unit, [rate for since, rate in steps if since <= start][-1], per)
            for unit, per, steps in units
        }
        return _rates(provider, model, listed, discounts_cache)

    starts = sorted({start for _, _, steps in units for start, _ in steps[1:]})
    return Price(rates_past(_ALWAYS), tuple((start, rates_past(start)) for start in starts))


def _rates(
    provider: str, model: str, listed: Mapping[str, UnitRate], discounts_cache: bool
) -> Rates:
    uncached, read, write, one_hour, output = (
        listed[unit].dollars if unit in listed else None for unit in BUCKET_UNITS
    )
    if "claude" in model and uncached and write and one_hour is None:
        # The list lacks this rate for some hosts. Claude's one-hour writes cost twice its input.
        one_hour = 2 * uncached
    rates = list(Rates.per_million(uncached or Decimal(0), read, write, one_hour, output).buckets)
    if uncached and read is None and discounts_cache:
        rates.append(UnitRate("cache_read_tokens", None))
    if uncached and write is None and "claude" in model:
        # Every host bills Claude's writes above its input.
        rates += (UnitRate(unit, None) for unit in ("cache_write_tokens", "cache_write_1h_tokens"))
    for unit in BILLED_APART if listed else ():
        exception = _AT_THE_BUCKETS_RATE.get(unit)
        if not (exception and exception.search(f"{provider}/{model}")):
            rates.append(UnitRate(unit, None))
    is_groq_whisper = provider == "groq" and model.startswith("whisper-large-v3")
    return Rates.of(
        (*rates, *listed.values()),
        needs_units=bool(listed) and not any(u == REQUESTS or is_token_unit(u) for u in listed),
        minimum_seconds=_GROQ_WHISPER_MINIMUM_SECONDS if is_groq_whisper else 0,
    )
