"""Find a model's price at a moment: an operator's override first, then the genai-prices list."""

import re
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import msgspec

from truetally_core.money import RATE_NAMES, Price, Rates

if TYPE_CHECKING:
    from genai_prices.types import MatchLogic, ModelInfo, TieredPrices

# Prices change only on quarter hours (UTC midnight, or off-peak hours), so lookups cache by slot.
SLOT_SECONDS = 900

# Takes a model id and `ts // SLOT_SECONDS`.
PriceFinder = Callable[[str | None, float], Price | None]

_PROVIDER_ALIASES = {
    "azure_ai": "azure",
    "bedrock": "aws",
    "fireworks_ai": "fireworks",
    "gemini": "google",
    "github_copilot": "github-copilot",
    "mistralai": "mistral",
    "models": "google",
    "moonshot": "moonshotai",
    "together_ai": "together",
    "vertex_ai": "google",
    "voyage": "voyageai",
    "xai": "x-ai",
    "z-ai": "zai",
}
# Bedrock puts an optional region and a maker ahead of a model's name: "us.anthropic.".
_BEDROCK_PREFIX = re.compile(
    r"^([a-z-]+\.)?(amazon|anthropic|cohere|deepseek|google|meta|minimax|mistral|moonshotai"
    r"|moonshot|nvidia|openai|qwen|writer|xai|zai)\."
)
# Dates, revisions and release stages. They mark a release of a model, not another model.
_RELEASE_MARK = re.compile(
    r"[-@](\d{4}-\d\d-\d\d|\d\d-\d{4}|\d\d-\d\d|\d{8}|\d{4}|0\d\d"
    r"|latest|default|preview|exp|customtools)(?![^-@:])"
    r"|(-v\d+)?:\d+(:\d+k)?$|-v\d+(?=@|$)"
)


class Override(msgspec.Struct, frozen=True):
    """An operator's price for one model id, from a UTC date on."""

    model: str
    since: date
    price: Price


@lru_cache(maxsize=1024)
def price_finder(overrides: tuple[Override, ...] = ()) -> PriceFinder:
    """Where several overrides apply to a row, the one that comes last wins."""
    by_model: dict[str, list[Override]] = {}
    for override in reversed(overrides):
        by_model.setdefault(override.model.lower(), []).append(override)
    if not by_model:
        return listed_price

    @lru_cache(maxsize=256)
    def find(model: str | None, slot: float) -> Price | None:
        for override in by_model.get((model or "").lower(), ()):
            if override.since <= _moment(slot).date():
                return override.price
        return listed_price(model, slot)

    return find


@lru_cache(maxsize=16_384)
def listed_price(model: str | None, slot: float) -> Price | None:
    listed = _listed_model(model.lower()) if model else None
    if listed is None:
        return None
    prices = listed.get_prices(_moment(slot))
    if prices.requests_kcount:
        # Rates are for tokens alone, and a price that left this fee out would pass for the whole.
        return None
    buckets = {name: _steps(getattr(prices, f"{name}_mtok")) for name in RATE_NAMES}
    if "claude" in listed.id and buckets["cache_write"] and not buckets["cache_write_1h"]:
        # The list lacks this rate for some hosts; Claude's one-hour writes cost twice its input.
        buckets["cache_write_1h"] = tuple((start, 2 * rate) for start, rate in buckets["input"])
    return _price(tuple(buckets.values()))


def _moment(slot: float) -> datetime:
    return datetime.fromtimestamp(slot * SLOT_SECONDS, UTC)


@lru_cache(maxsize=4096)
def _listed_model(model: str) -> "ModelInfo | None":
    # Loading the list takes a good part of a second, which only pricing should pay.
    from genai_prices.data import providers
    from genai_prices.data_snapshot import DataSnapshot

    for provider, name in _readings(model.removesuffix("[1m]"), {each.id for each in providers}):
        # Searching the list is slow, and a sender can name a new model in every row.
        if _words(name) not in _listed_words():
            continue
        # A snapshot remembers every miss for ever, and model ids come from senders.
        snapshot = DataSnapshot(providers, from_auto_update=False)
        try:
            listed = snapshot.find_provider_model(name, None, provider, None)[1]
        except LookupError:
            continue
        # The list matches by prefix, which would give "claude-opus-4-10" the price of 4.1.
        if _words(name) in _words_for(listed):
            return listed
    return None


@cache
def _listed_words() -> frozenset[tuple[str, ...]]:
    from genai_prices.data import providers

    return frozenset(
        words for each in providers for listed in each.models for words in _words_for(listed)
    )


def _words_for(listed: "ModelInfo") -> Iterable[tuple[str, ...]]:
    return map(_words, (listed.id, *_spellings(listed.match)))


def _readings(model: str, provider_ids: Collection[str]) -> Iterable[tuple[str | None, str]]:
    """(provider, model) pairs that the id could mean, most specific first."""
    prefix, slash, rest = model.partition("/")
    provider = "aws" if prefix.startswith("arn:aws") else _PROVIDER_ALIASES.get(prefix, prefix)
    if not slash:
        if _BEDROCK_PREFIX.match(model):
            yield "aws", model
        yield "google" if "@" in model else None, model
    elif provider in provider_ids:
        yield provider, rest.rpartition("/")[2] if provider == "aws" else rest
        if provider == "anthropic":
            # OpenRouter's spellings. With open weights, "maker/model" could be any host's.
            yield "openrouter", model
    elif prefix in ("@cf", "accounts"):
        yield None, model


def _spellings(match: "MatchLogic") -> Iterable[str]:
    """The texts in one of the list's rules. Each kind of rule has one field."""
    for value in vars(match).values():
        if isinstance(value, str):
            yield value
        else:
            for part in value:
                yield from _spellings(part)


def _words(model: str) -> tuple[str, ...]:
    """What tells one model from another, in any order and with any punctuation."""
    name = _BEDROCK_PREFIX.sub("", model.lower().rpartition("/")[2])
    return tuple(sorted(re.findall(r"[^\W_]+", _RELEASE_MARK.sub("", name))))


_Steps = tuple[tuple[int, Decimal], ...]


def _steps(rate: "Decimal | TieredPrices | None") -> _Steps:
    if rate is None:
        return ()
    if isinstance(rate, Decimal):
        return ((-1, rate),)
    return ((-1, rate.base), *((tier.start, tier.price) for tier in rate.tiers))


@lru_cache(maxsize=4096)
def _price(buckets: tuple[_Steps, ...]) -> Price | None:
    if not buckets[0]:
        return None

    def rates_past(start: int) -> Rates:
        uncached, *others = (
            next((rate for since, rate in reversed(steps) if since <= start), None)
            for steps in buckets
        )
        assert uncached is not None
        return Rates.per_million(uncached, *others)

    starts = sorted({start for steps in buckets for start, _ in steps[1:]})
    return Price(rates_past(-1), tuple((start, rates_past(start)) for start in starts))
