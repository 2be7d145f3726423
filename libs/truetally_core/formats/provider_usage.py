"""Read a provider's usage block as the billed fields of a row."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from truetally_core.formats.usage_names import (
    extractors_for,
    fields_of,
    flatten,
    is_informational,
    may_be_part_of_input,
    other_unit_of,
    part_of,
)
from truetally_core.rows import MAX_COUNT, is_label
from truetally_core.units import BUCKET_UNITS, TOKEN_UNITS, UNCLEAR_COUNTS, parts_exceed_whole

# The model of a row that was billed under another model than the one asked, but not a named one.
UNKNOWN_MODEL = "unknown"

# These providers give a common name another meaning. A key that only they use identifies them.
_PROVIDER_BY_KEY = {
    "cacheReadTokens": "cursor",
    "citation_tokens": "perplexity",
    "num_search_queries": "perplexity",
}
# These parts of a bucket always take its rate, so a row has no use for them.
_PLAIN_DIMENSIONS = {("modality", "text"), ("token_type", "tool"), ("cache_ttl", "5m")}
_UNITS_LEFT_OUT = {
    *BUCKET_UNITS,
    *(unit for unit, dimensions in TOKEN_UNITS.items() if dimensions & _PLAIN_DIMENSIONS),
}
_INPUT, _READ, _WRITE, _WRITE_1H, _OUTPUT = BUCKET_UNITS
_REASONING = "output_reasoning_tokens"


@dataclass(slots=True)
class BilledUsage:
    """What one row is billed for."""

    # By genai-prices' unit names, so `input_tokens` includes the cache.
    counts: Counter[str] = field(default_factory=Counter)
    # Why the counts may be too low, which makes the row partial.
    doubts: list[str] = field(default_factory=list)
    # Set only when another model was billed than the one that was asked.
    model: str | None = None

    def mark_unclear(self, doubt: str) -> None:
        """Note a doubt under which a cost could be too high, so that the row gets none."""
        self.doubts.append(f"{doubt}, which also leaves it with no cost")
        self.counts[UNCLEAR_COUNTS] = 1

    def row_fields(self) -> dict[str, object]:
        """Return the row's billed counts, and its `units` and `partial` where it has them."""
        counts = self.counts
        optional = {
            "billed_cache_read_tokens": counts[_READ],
            "billed_cache_write_tokens": counts[_WRITE],
            "billed_cache_write_1h_tokens": counts[_WRITE_1H],
            "billed_output_tokens": counts[_OUTPUT],
            "units": {unit: n for unit, n in counts.items() if n and unit not in _UNITS_LEFT_OUT},
            "partial": bool(self.doubts),
            "model": self.model,
        }
        uncached = counts[_INPUT] - counts[_READ] - counts[_WRITE]
        return {"billed_input_tokens": uncached} | {k: v for k, v in optional.items() if v}


def read_usage_block(block: object, provider: str | None = None) -> BilledUsage:
    """Return what a usage block bills. It may be JSON or an SDK's object.

    `iterations` is left to the caller. Raises `ValueError` for anything that is no usage block.
    """
    # Cohere also reports the tokens of its own prompt template, which it does not bill.
    fields = fields_of(part_of(block, "billed_units") or block)
    values = dict(flatten({key: value for key, value in fields.items() if key != "iterations"}))
    provider = next((name for key, name in _PROVIDER_BY_KEY.items() if key in fields), provider)
    usage = _extract(values, provider)
    cache_added = _add_cache_outside_prompt(usage.counts)
    if total := _count_at(values, "total_tokens"):
        _reconcile_with_total(usage, values, total, cache_added)
    elif usage.counts[_REASONING] > usage.counts[_OUTPUT]:
        usage.counts[_OUTPUT] += usage.counts[_REASONING]
    _fit_parts_into_buckets(usage)
    if _is_images_block(values):
        usage.counts["output_image_tokens"] = usage.counts[_OUTPUT]
    return usage


def _extract(values: Mapping[str, object], provider: str | None) -> BilledUsage:
    """Take each unit's largest reading, since an extractor misses counts but never adds any."""
    counts: Counter[str] = Counter()
    understood: set[str] = set()
    for extractor in extractors_for(provider):
        if extractor.first_path in values:
            for unit, paths in extractor.paths_by_unit.items():
                counts[unit] = max(counts[unit], sum(_count_at(values, path) for path in paths))
                understood.update(paths)
    usage = BilledUsage(counts)
    for path, value in values.items():
        if other_unit := other_unit_of(path):
            counts[other_unit] = max(counts[other_unit], _count_at(values, path))
        elif _is_nonzero_number(value) and path not in understood and not is_informational(path):
            # A key that is no label could be the user's own text, which is never logged.
            doubt = f"its usage has an unknown count ({path if is_label(path) else '?'})"
            if may_be_part_of_input(path):
                usage.mark_unclear(doubt)
            else:
                usage.doubts.append(doubt)
    if not understood and not counts["rerank_searches"]:
        if not (total := _count_at(values, "total_tokens")):
            raise ValueError("expected a provider's usage block, or a response that has one")
        counts[_INPUT] = total
        # Voyage has no output to bill, so its total is its input.
        if provider != "voyageai":
            usage.mark_unclear("its usage has only a total")
    counts[_WRITE] = max(counts[_WRITE], counts["cache_write_5m_tokens"] + counts[_WRITE_1H])
    return usage


def _add_cache_outside_prompt(counts: Counter[str]) -> int:
    """Add each cache count that is too large to be a part of the prompt. Return what was added."""
    added = sum(counts[unit] for unit in (_READ, _WRITE) if counts[unit] > counts[_INPUT])
    counts[_INPUT] += added
    return added


def _reconcile_with_total(
    usage: BilledUsage, values: Mapping[str, object], total: int, cache_added: int
) -> None:
    """Account for any difference from the block's own total, or else note a doubt."""
    counts = usage.counts
    missing = total - counts[_INPUT] - counts[_OUTPUT]
    cache = counts[_READ] + counts[_WRITE]
    if missing >= 0:
        is_cache = missing == cache - cache_added and missing != counts[_REASONING]
        counts[_INPUT if is_cache else _OUTPUT] += missing
        return
    excess = -missing
    completion = _count_at(values, "completion_tokens")
    output_added = counts[_OUTPUT] - completion if completion else 0
    if excess == output_added == _count_at(values, "completion_tokens_details.reasoning_tokens"):
        # xAI counts reasoning apart, but a gateway in front of it has already added it in.
        counts[_OUTPUT] -= excess
    elif excess == cache == counts[_INPUT] - _count_at(values, "input_tokens"):
        # Either the total leaves the cache out, or the input includes it, if it is large enough.
        if counts[_INPUT] - cache >= cache:
            counts[_INPUT] -= cache
            usage.doubts.append("its usage does not say whether the input includes the cache")
    elif excess not in (cache_added, output_added, _count_at(values, "thoughts_token_count")):
        usage.mark_unclear("its usage adds up to more than its own total")


def _fit_parts_into_buckets(usage: BilledUsage) -> None:
    """Cut down the parts that exceed their whole, for which the row would be refused."""
    counts = usage.counts
    if counts[_READ] + counts[_WRITE] > counts[_INPUT]:
        # OpenRouter bills Gemini's new cache both as written and as read. A row can say only one.
        counts[_READ] = max(0, counts[_READ] - counts[_WRITE])
        usage.doubts.append("its usage counts the same tokens as read from and written to a cache")
    # Gateways estimate reasoning with a tokenizer of their own.
    counts[_REASONING] = min(counts[_REASONING], counts[_OUTPUT])
    parts = (+counts).keys() & TOKEN_UNITS.keys() - _UNITS_LEFT_OUT
    if parts and parts_exceed_whole({unit: counts[unit] for unit in (*BUCKET_UNITS, *parts)}):
        for unit in parts:
            del counts[unit]
        usage.mark_unclear("the details of its usage exceed the counts that they are parts of")


def _is_images_block(values: Mapping[str, object]) -> bool:
    """OpenAI's Images API leaves out the details of an output that is all image."""
    has_output_details = any(path.startswith("output_tokens_details.") for path in values)
    is_responses_block = "input_tokens_details.cached_tokens" in values
    return "input_tokens_details.image_tokens" in values and not (
        has_output_details or is_responses_block
    )


def _is_nonzero_number(value: object) -> bool:
    if isinstance(value, str):
        return value.isdecimal() and bool(value.strip("0"))
    return type(value) in (int, float) and value != 0


def _count_at(values: Mapping[str, object], path: str) -> int:
    """Return the count at a path, or 0. Only seconds may have decimals."""
    value: Any = values.get(path, 0)
    if type(value) in (int, float) and 0 <= value <= MAX_COUNT:
        if value == int(value):
            return int(value)
        if path.endswith("seconds"):
            return cast(int, value)
    raise ValueError(f"{path} must be a whole number from 0 to {MAX_COUNT}")
