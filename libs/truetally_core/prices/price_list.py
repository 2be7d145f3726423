"""One edition of the genai-prices list, and the look-up of a model's price in it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from truetally_core.costs import NoPrice
from truetally_core.money import Price
from truetally_core.prices.listed_rates import price_of, readable_units
from truetally_core.prices.model_ids import VERTEX, provider_id, readings, words

if TYPE_CHECKING:
    from genai_prices.types import MatchLogic, ModelInfo, Provider

# Prices change only on quarter hours (UTC midnight, or off-peak hours), so lookups cache by slot.
SLOT_SECONDS = 900

# The list's names for what a row calls its tier. They differ by provider.
_TIER_KEYS = ("service_tier", "processing", "speed")
# The Gemini API bills a retired model as its successor, and Vertex AI does not. Only the list's
# comments say so, and its slim edition has none.
_find_rerouting = re.compile(r"From (\d{4}-\d\d-\d\d) the Gemini API routes").search
_KNOWN_REROUTINGS = {"gemini-2.5-flash": "2026-12-01", "gemini-2.5-pro": "2026-12-01"}


class PriceList:
    """A price list that never changes. Keep one for as long as it is in force: it holds caches.

    The caches are bounded, because model ids come from senders.
    """

    def __init__(
        self, providers: Sequence["Provider"], units: Mapping[str, Mapping[str, Any]]
    ) -> None:
        self.providers = list(providers)
        self.units = readable_units(units)
        self._providers = {provider.id: provider for provider in providers}
        if "google" in self._providers:
            self._providers[VERTEX] = self._providers["google"]
        self._own_ids = {(each.id, model.id.lower()) for each in providers for model in each.models}
        self._words = frozenset(
            each for provider in providers for model in provider.models for each in _words_of(model)
        )
        self._discounts_cache = cache(self._lists_a_cache_rate)
        self._find_model = lru_cache(maxsize=4096)(self._search)
        # Takes a model id, `seconds // SLOT_SECONDS`, and a provider and a tier or None for each.
        self.find = lru_cache(maxsize=16_384)(self._find)

    def _find(
        self, model: str | None, slot: float, provider: str | None, tier: str | None, /
    ) -> Price | NoPrice:
        if not model:
            return NoPrice("no_model")
        if provider is not None and provider_id(provider) not in self._providers:
            return NoPrice("unknown_provider", provider)
        found = self._find_model(model.lower(), provider and provider_id(provider))
        if found is None:
            return NoPrice("unknown_model", model)
        host, listed = found
        moment = moment_of(slot)
        if host == VERTEX:
            moment = _before_rerouting(listed, moment)
        context = None
        # OpenRouter lists a tier as a model of its own, such as "openai/gpt-5:batch".
        if tier is not None and not listed.id.endswith(f":{tier}"):
            context = dict.fromkeys(_TIER_KEYS, tier)
            if not _has_variant(self._providers[host], listed, context, moment):
                return NoPrice("unknown_tier", tier)
        rates = vars(listed.get_prices(moment, context))
        discounts_cache = self._discounts_cache(host)
        price = price_of(self._providers[host].id, listed.id, rates, self.units, discounts_cache)
        return price or NoPrice("unknown_model", model)

    def _lists_a_cache_rate(self, host: str) -> bool:
        """Return whether a provider has ever listed a rate for cache reads, for any model."""
        for model in self._providers[host].models:
            dated = model.prices if isinstance(model.prices, list) else None
            for rates in [each.prices for each in dated] if dated else [model.prices]:
                if vars(rates).get("cache_read_mtok") is not None:
                    return True
        return False

    def _search(self, model: str, provider: str | None) -> "tuple[str, ModelInfo] | None":
        candidates = list(readings(model, provider, self._providers))
        # Perplexity lists both "sonar" and "perplexity/sonar", so a provider's own id comes first.
        if (provider, model) in self._own_ids:
            candidates.insert(0, (provider, model))
        for host, name in candidates:
            # Searching the list is slow, and a sender can name a new model in every row.
            if words(name) not in self._words:
                continue
            host = host or self._maker_of(name)
            if host is None or host not in self._providers:
                continue
            listed = self._providers[host].find_model(name, all_providers=self.providers)
            # The list matches by prefix, which would give "claude-opus-4-10" the price of 4.1.
            if listed is not None and words(name) in _words_of(listed):
                return host, listed
        return None

    def _maker_of(self, model: str) -> str | None:
        for provider in self.providers:
            if provider.model_match is not None and provider.model_match.is_match(model):
                return provider.id
        return None


@cache
def bundled_price_list() -> PriceList:
    """Return the list that comes with the installed genai-prices."""
    # Loading it takes a good part of a second, which only pricing should pay.
    from genai_prices.data import providers
    from genai_prices.data_units import unit_data

    return PriceList(providers, unit_data)


def moment_of(slot: float) -> datetime:
    """Return the time at which a slot starts."""
    return datetime.fromtimestamp(slot * SLOT_SECONDS, UTC)


def _has_variant(
    provider: "Provider", model: "ModelInfo", context: Mapping[str, str], moment: datetime
) -> bool:
    """Return whether a tier is listed. A host does not inherit the tiers of a model's maker."""
    return any(model is own for own in provider.models) and any(
        variant.when.items() <= context.items()
        and (variant.constraint is None or variant.constraint.active(moment))
        for variant in model.price_variants or ()
    )


def _before_rerouting(model: "ModelInfo", moment: datetime) -> datetime:
    stated = _find_rerouting(model.price_comments or "")
    day = stated[1] if stated else _KNOWN_REROUTINGS.get(model.id)
    if day is None:
        return moment
    start = datetime.fromisoformat(day).replace(tzinfo=UTC)
    return min(moment, start - timedelta(seconds=SLOT_SECONDS))


def _words_of(model: "ModelInfo") -> Iterator[tuple[str, ...]]:
    return map(words, (model.id, *_spellings(model.match)))


def _spellings(match: "MatchLogic") -> Iterator[str]:
    """Yield the texts in one of the list's rules. Each kind of rule has one field."""
    for value in vars(match).values():
        if isinstance(value, str):
            yield value
        else:
            for part in value:
                yield from _spellings(part)
