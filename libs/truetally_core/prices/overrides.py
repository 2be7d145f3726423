"""An operator's own prices: what each kind makes of the listed price, and their JSON form."""

from collections.abc import Callable, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

import msgspec

from truetally_core.money import MAX_RATE_USD, MILLION, RATE_NAMES, Price, Rates, UnitRate
from truetally_core.prices.listed_rates import BILLED_APART
from truetally_core.rows import MAX_COUNT, MAX_UNITS, is_label
from truetally_core.units import BUCKET_UNITS, FLAG_UNITS, is_token_unit

EVERY_MODEL = "*"
MAX_LONG_CONTEXT_TIERS = 10
# A derived rate is rounded to this, which moves a million tokens by far less than a nano.
_DERIVED_RATE_STEP = Decimal("1e-12")


class OwnRates(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Dollars a million tokens. A rate that is left out keeps its listed proportion to `input`."""

    input: Decimal
    output: Decimal | None = None
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    cache_write_1h: Decimal | None = None
    # Dollars a million for units of tokens, and dollars each for any other.
    units: dict[str, Decimal] = {}
    # Long context, in ascending order. Each has `above`. If any are given, the list's are not used.
    tiers: tuple["OwnRates", ...] = ()
    above: int | None = None

    def __post_init__(self) -> None:
        if len(self.units) > MAX_UNITS:
            raise ValueError(f"A price has rates for at most {MAX_UNITS} units.")
        for unit in self.units:
            is_unknown_token = unit.endswith("_tokens") and not is_token_unit(unit)
            if not is_label(unit) or unit in (*BUCKET_UNITS, *FLAG_UNITS) or is_unknown_token:
                raise ValueError(f"{unit[:64]!r} is not a further unit that can have a rate.")
        for rate in self.given().values():
            _check_number("A rate", rate.dollars or Decimal(0), MAX_RATE_USD)
        starts = [tier.above or 0 for tier in self.tiers]
        if len(starts) > MAX_LONG_CONTEXT_TIERS or any(tier.tiers for tier in self.tiers):
            raise ValueError(f"A price has one list of at most {MAX_LONG_CONTEXT_TIERS} tiers.")
        if starts != sorted(set(starts)) or not all(0 < start <= MAX_COUNT for start in starts):
            raise ValueError("Each tier must start above more tokens than the one before it.")

    def given(self) -> dict[str, UnitRate]:
        """Return the rates that are stated, by unit name."""
        buckets = zip(BUCKET_UNITS, (getattr(self, name) for name in RATE_NAMES), strict=True)
        return {
            unit: UnitRate(unit, dollars, MILLION if is_token_unit(unit) else 1)
            for unit, dollars in (*buckets, *self.units.items())
            if dollars is not None
        }


class Discount(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A share off every listed rate."""

    discount_percent: Decimal

    def __post_init__(self) -> None:
        _check_number("A discount", self.discount_percent, 100)


# A `Price` is an override as release 0.1.0 stored it: for exactly one id, with every rate fixed.
Terms = OwnRates | Discount | Price


class Override(msgspec.Struct, frozen=True):
    """An operator's terms for one model id, or a discount for `EVERY_MODEL`, from a UTC date on."""

    model: str
    since: date
    terms: Terms
    # Whether it is one team's own, and so beats the overrides for every team.
    is_teams_own: bool = False


def terms_to_json(terms: Terms) -> dict[str, Any]:
    """Return an override's terms as a JSON object, with its numbers as exact strings."""
    if isinstance(terms, Price):
        tiers = [[start, rates.text] for start, rates in terms.tiers]
        return {"rates": terms.base.text, "tiers": tiers}
    stored: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(terms))
    return stored


def terms_from_json(stored: Mapping[str, Any]) -> Terms:
    """Return the terms that `terms_to_json` wrote. Raises ValueError for invalid ones."""
    if "rates" in stored:
        tiers = tuple((start, Rates.from_text(text)) for start, text in stored["tiers"])
        return Price(Rates.from_text(stored["rates"]), tiers)
    if "discount_percent" in stored:
        return msgspec.convert(stored, Discount)
    return msgspec.convert(stored, OwnRates)


def discounted(discount: Discount, listed: Price) -> Price:
    """Return the listed price less the discount."""
    share = (100 - discount.discount_percent) / 100
    return map_rates(
        listed,
        lambda rates: rates.replacing(_scaled(rate, share) for rate in rates.by_unit().values()),
    )


def fixed_price(stored: Price, listed: Price | None) -> Price:
    """Return a price of release 0.1.0. It has no rate for tokens that are billed apart."""
    apart = [rate.unit for rate in listed.base.units] if listed else BILLED_APART
    unknown = [UnitRate(unit, None) for unit in apart if is_token_unit(unit)]
    return map_rates(stored, lambda rates: rates.replacing(unknown))


def own_price(own: OwnRates, standard: Price | None, listed: Price | None) -> Price | None:
    """Return the price that an operator's rates give, or None if they give none for the tier.

    `standard` is the model's listed price, and `listed` is that of the row's tier.
    """
    if standard is None or listed is None or not standard.base.input:
        return _unlisted_price(own) if listed == standard else None
    base = _in_proportion(own, standard.base, listed.base)
    if not own.tiers:
        tiers = [(n, _in_proportion(own, standard.base, rates)) for n, rates in listed.tiers]
        return Price(base, tuple(tiers))
    tiers = []
    for tier in own.tiers:
        start = tier.above or 0
        rates = _in_proportion(tier, standard.rates_for(start + 1), listed.rates_for(start + 1))
        tiers.append((start, rates))
    return Price(base, tuple(tiers))


def map_rates(price: Price, change: Callable[[Rates], Rates]) -> Price:
    """Return the price with the same change made to its rates for every size of request."""
    return Price(change(price.base), tuple((start, change(rates)) for start, rates in price.tiers))


def _unlisted_price(own: OwnRates) -> Price:
    """Return only the given rates, as the list has no rate for input to keep a proportion to."""
    unknown = [UnitRate(unit, None) for unit in BILLED_APART]

    def given(rates: OwnRates) -> Rates:
        return Rates.of((*unknown, *rates.given().values()))

    return Price(given(own), tuple((tier.above or 0, given(tier)) for tier in own.tiers))


def _in_proportion(own: OwnRates, standard: Rates, listed: Rates) -> Rates:
    """Return `listed`, scaled as `own.input` scales `standard`, with the given rates in place."""
    standard_rates, listed_rates = standard.by_unit(), listed.by_unit()
    standard_input = standard_rates["input_tokens"].dollars
    rates = {
        unit: _scaled(rate, own.input / standard_input if standard_input else None)
        for unit, rate in listed_rates.items()
    }
    for unit, rate in own.given().items():
        # A given rate is the standard one. It also holds wherever the list does not change it.
        if listed_rates.get(unit) == standard_rates.get(unit):
            rates[unit] = rate
    return listed.replacing(rates.values())


def _scaled(rate: UnitRate, factor: Decimal | None) -> UnitRate:
    if rate.dollars is None or factor is None or rate.dollars * factor > 2 * MAX_RATE_USD:
        return UnitRate(rate.unit, None, rate.per)
    return UnitRate(rate.unit, (rate.dollars * factor).quantize(_DERIVED_RATE_STEP), rate.per)


def _check_number(what: str, number: Decimal, most: int) -> None:
    if not number.is_finite() or not 0 <= number <= most or number != round(number, 9):
        raise ValueError(f"{what} must be from 0 to {most:,}, with at most nine decimals.")
