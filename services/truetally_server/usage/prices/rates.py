"""Prices as the API takes and shows them: dollars a million tokens."""

from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from truetally_core.money import MAX_RATE_USD, MILLION, RATE_NAMES, Price, Rates, decimal_text
from truetally_core.prices import Discount, OwnRates
from truetally_core.prices.overrides import MAX_LONG_CONTEXT_TIERS, Terms
from truetally_core.rows import MAX_COUNT, MAX_UNITS
from truetally_core.units import is_token_unit
from truetally_server.platform.fields import RequestBody, ToNineDecimals, Whole

Rate = Annotated[Decimal, Field(ge=0, le=MAX_RATE_USD, decimal_places=9), ToNineDecimals]
Percent = Annotated[Decimal, Field(ge=0, le=100, decimal_places=9), ToNineDecimals]

_UNITS = "Further units: dollars a million for units of tokens, and dollars each for others."


class NewRates(RequestBody):
    """Dollars a million tokens. A rate that is left out keeps its listed proportion to `input`."""

    input: Rate | None = Field(None, description="Required with any other rate.", examples=["3"])
    output: Rate | None = Field(None, examples=["15"])
    cache_read: Rate | None = Field(None, examples=["0.3"])
    cache_write: Rate | None = None
    cache_write_1h: Rate | None = None
    units: dict[str, Rate] = Field({}, max_length=MAX_UNITS, description=_UNITS)


class NewTier(NewRates):
    """The rates of a whole request whose three input buckets add up to more than `above`."""

    input: Rate = Field(examples=["6"])
    above: Whole = Field(ge=1, le=MAX_COUNT, examples=[200_000])


def _ascending(tiers: list[NewTier]) -> list[NewTier]:
    if len({tier.above for tier in tiers}) < len(tiers):
        raise ValueError("two tiers start at the same number of tokens")
    return sorted(tiers, key=lambda tier: tier.above)


NewTiers = Annotated[
    list[NewTier], Field(max_length=MAX_LONG_CONTEXT_TIERS), AfterValidator(_ascending)
]


class ShownRates(BaseModel):
    """Dollars a million tokens. Null where there is no rate, or an override leaves it out."""

    input: str | None = Field(None, examples=["3"])
    cache_read: str | None = Field(None, examples=["0.3"])
    cache_write: str | None = Field(None, examples=["3.75"])
    cache_write_1h: str | None = Field(None, examples=["6"])
    output: str | None = Field(None, examples=["15"])
    units: dict[str, str] = Field({}, description=_UNITS, examples=[{"web_searches": "0.01"}])


class Tier(ShownRates):
    above: int = Field(description="Input tokens in one request.", examples=[200_000])


class ShownPrice(ShownRates):
    tiers: list[Tier] = []
    discount_percent: str | None = Field(None, description="Set for a discount off the list.")


def shown(terms: Terms) -> dict[str, Any]:
    """Return the fields of a `ShownPrice`, for a price or for an override's terms."""
    if isinstance(terms, Discount):
        return {"discount_percent": decimal_text(terms.discount_percent)}
    if isinstance(terms, Price):
        tiers = [{"above": above, **_shown_rates(rates)} for above, rates in terms.tiers]
        return {**_shown_rates(terms.base), "tiers": tiers}
    tiers = [{"above": tier.above, **_shown_own_rates(tier)} for tier in terms.tiers]
    return {**_shown_own_rates(terms), "tiers": tiers}


def named_rates(text: str) -> dict[str, str]:
    """Return each rate in a row's stored `rates` by its name. Missing ones are left out."""
    rates = _shown_rates(Rates.from_text(text))
    units = rates.pop("units")
    return {name: rate for name, rate in (rates | units).items() if rate is not None}


def _shown_rates(rates: Rates) -> dict[str, Any]:
    units = {
        rate.unit: rate.dollars * (MILLION if is_token_unit(rate.unit) else 1) / rate.per
        for rate in rates.units
        if rate.dollars is not None
    }
    return _as_text([rate.dollars for rate in rates.buckets], units)


def _shown_own_rates(rates: OwnRates) -> dict[str, Any]:
    return _as_text([getattr(rates, name) for name in RATE_NAMES], rates.units)


def _as_text(buckets: list[Decimal | None], units: dict[str, Decimal]) -> dict[str, Any]:
    texts = [None if dollars is None else decimal_text(dollars) for dollars in buckets]
    return {
        **dict(zip(RATE_NAMES, texts, strict=True)),
        "units": {unit: decimal_text(dollars) for unit, dollars in units.items()},
    }
