"""Choose the price of a row from a team's overrides, its settings and the price list."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from truetally_core.costs import NoPrice, cost_of, missing_unit
from truetally_core.money import ONE_HOUR_NOTE, Price, Rates, UnitRate
from truetally_core.prices.model_ids import without_date
from truetally_core.prices.overrides import (
    EVERY_MODEL,
    Discount,
    Override,
    OwnRates,
    discounted,
    fixed_price,
    map_rates,
    own_price,
)
from truetally_core.prices.price_list import SLOT_SECONDS, PriceList, bundled_price_list, moment_of
from truetally_core.rows import Row
from truetally_core.units import UNCLEAR_COUNTS

CacheLifetime = Literal["5m", "1h"]


class PriceFinder:
    """The prices in force for one team. Build a new one when any of its arguments changes."""

    def __init__(
        self, overrides: Iterable[Override], price_list: PriceList, cache_lifetime: CacheLifetime
    ) -> None:
        self._list = price_list
        self.cache_lifetime = cache_lifetime
        self._overrides: dict[str, list[Override]] = {}
        for override in sorted(overrides, key=lambda each: each.since, reverse=True):
            self._overrides.setdefault(override.model.lower(), []).append(override)
        # Takes the arguments of `PriceList.find`. Teams without overrides share the list's cache.
        self.find = lru_cache(maxsize=256)(self._find) if self._overrides else price_list.find

    def for_row(self, row: Row, seconds: float) -> Price | None:
        """Return the price to book a row with, at a time in Unix seconds."""
        price = self.find(row.model, seconds // SLOT_SECONDS, row.provider, row.tier)
        if isinstance(price, NoPrice):
            return None
        if self.cache_lifetime == "1h" and _has_unknown_cache_lifetime(row):
            return _with_one_hour_writes(price)
        return price

    def why_unpriced(self, row: Row, seconds: float) -> NoPrice | None:
        """Return why these prices give a row no cost, or None if they give it one."""
        # This comes first, so that no one sets a price that would not help.
        if UNCLEAR_COUNTS in (row.units or ()):
            return NoPrice("unclear_counts")
        price = self.for_row(row, seconds)
        if price is None:
            found = self.find(row.model, seconds // SLOT_SECONDS, row.provider, row.tier)
            return found if isinstance(found, NoPrice) else None
        if row.billed_input_tokens is None:
            return missing_unit(price.base) if price.base.needs_units else None
        cost = cost_of(row, price)
        return cost if isinstance(cost, NoPrice) else None

    def override_for(
        self, model: str | None, slot: float, provider: str | None = None
    ) -> Override | None:
        """Return the override that prices a model in a slot, or None if the list does.

        A team's beats everyone's. Then the exact id beats the undated one, which beats "*".
        Then the latest date wins.
        """
        if not model:
            return None
        model, day = model.lower(), moment_of(slot).date()
        in_force = [
            override
            for name in dict.fromkeys((model, without_date(model), EVERY_MODEL))
            for override in self._overrides.get(name, ())
            if override.since <= day
        ]
        for override in sorted(in_force, key=lambda each: not each.is_teams_own):
            if self._covers(override, model, slot, provider):
                return override
        return None

    def _covers(self, override: Override, model: str, slot: float, provider: str | None) -> bool:
        name = override.model.lower()
        if name == model and not isinstance(override.terms, Discount):
            return True
        listed = self._list.find(model, slot, provider, None)
        if isinstance(override.terms, Price) or isinstance(listed, NoPrice):
            return False
        if name == EVERY_MODEL:
            return isinstance(override.terms, Discount)
        return listed == self._list.find(name, slot, provider, None)

    def _find(
        self, model: str | None, slot: float, provider: str | None, tier: str | None, /
    ) -> Price | NoPrice:
        listed = self._list.find(model, slot, provider, tier)
        override = self.override_for(model, slot, provider)
        if override is None:
            return listed
        terms = override.terms
        if isinstance(terms, Discount):
            return listed if isinstance(listed, NoPrice) else discounted(terms, listed)
        standard = _or_none(self._list.find(model, slot, provider, None))
        if tier is not None and (isinstance(listed, NoPrice) or isinstance(terms, Price)):
            return NoPrice("unknown_tier", tier)
        if isinstance(terms, OwnRates):
            return own_price(terms, standard, _or_none(listed)) or NoPrice("unknown_tier", tier)
        return fixed_price(terms, standard)


def price_finder(
    overrides: Iterable[Override] = (),
    price_list: PriceList | None = None,
    cache_lifetime: CacheLifetime = "5m",
) -> PriceFinder:
    """Return a `PriceFinder`, by default with no overrides and the bundled list.

    `cache_lifetime` is what to assume of cache writes in rows that cannot state their own.
    """
    return PriceFinder(overrides, price_list or bundled_price_list(), cache_lifetime)


def listed_price(model: str | None, slot: float) -> Price | None:
    """Return a model's standard price in the bundled list. For a row, use `PriceFinder.for_row`."""
    return _or_none(bundled_price_list().find(model, slot, None, None))


def assumed_cache_lifetime(row: Row, rates_text: str | None) -> CacheLifetime | None:
    """Return the lifetime that was assumed in pricing a stored row's cache writes, if any was."""
    if rates_text is None or not _has_unknown_cache_lifetime(row):
        return None
    return "1h" if ONE_HOUR_NOTE in rates_text.split(";") else "5m"


def _has_unknown_cache_lifetime(row: Row) -> bool:
    """Return whether the row has cache writes, and only fields that parsec's format can give.

    The rule reads stored fields alone, so it holds for rows of any age and by any route.
    """
    return bool(
        row.source == "proxy"
        and row.billed_cache_write_tokens
        and not row.billed_cache_write_1h_tokens
        and row.op is None
        and row.provider is None
        and row.units is None
    )


@lru_cache(maxsize=1024)
def _with_one_hour_writes(price: Price) -> Price:
    def change(rates: Rates) -> Rates:
        one_hour = rates.by_unit()["cache_write_1h_tokens"].dollars
        return rates.replacing([UnitRate("cache_write_tokens", one_hour)], assumes_one_hour=True)

    return map_rates(price, change)


def _or_none(price: Price | NoPrice) -> Price | None:
    return None if isinstance(price, NoPrice) else price
