"""What each count in a provider's usage block means.

A block is flattened to paths in snake case, such as "prompt_tokens_details.cached_tokens", so that
JSON and SDK objects read alike. genai-prices' extractors give the meaning of most paths. The tables
here add the names that gateways and frameworks use.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache, lru_cache
from numbers import Number
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genai_prices.types import ExtractPath, UsageExtractor

# A bare block does not name its provider, so it is read with these, by provider and API flavor.
_COMMON_EXTRACTORS = {
    "anthropic": ("default",),
    "aws": ("default",),
    "google": ("default", "decisions"),
    "mistral": ("ocr",),
    "openai": ("chat", "responses", "realtime", "images", "live"),
}
# This fits the same block as "ocr". Only the request tells which of the two was billed.
_AMBIGUOUS_FLAVOR = "ocr_annotated"

_SCALARS = (str, bytes, Number, Enum)
# Deeper than any real block. It stops an object that refers to itself.
_MAX_DEPTH = 4

_KEY_SYNONYMS = {
    "cache_read_input_token_count": "cache_read_input_tokens",
    "cache_write_input_token_count": "cache_write_input_tokens",
    "generation_token_count": "candidates_token_count",
    "input_text_token_count": "input_tokens",
    "input_token_count": "input_tokens",
    "output_token_count": "output_tokens",
    "prompt_token_details": "prompt_tokens_details",
    "response_token_count": "candidates_token_count",
    "response_tokens_details": "candidates_tokens_details",
    "total_token_count": "total_tokens",
}

_INPUT = r"(prompt_tokens|input_tokens?)_details\."
_OUTPUT = r"(completion_tokens|output_tokens?)_details\."
_CACHE_WRITE = rf"({_INPUT})?(cache_creation(_token_details)?\.)?"
# Paths that no common extractor reads, or that a gateway copies into another provider's shape.
_OTHER_PATHS = {
    "cache_read_tokens": rf"({_INPUT})?(cache_read(_input_tokens|_tokens)?|prompt_cache_hit_tokens"
    r"|(num_|total_)?cached(_input|_prompt_text)?_tokens)",
    "cache_write_tokens": rf"({_INPUT})?cache_(creation|write)(_input_tokens|_tokens)?",
    "cache_write_5m_tokens": rf"{_CACHE_WRITE}ephemeral_5m_input_tokens",
    "cache_write_1h_tokens": rf"{_CACHE_WRITE}ephemeral_1h_input_tokens",
    # genai-prices has neither this unit nor its rate, so a row with it has no cost.
    "cache_write_12h_tokens": rf"{_INPUT}cache_write_tokens_details\.ttl_12h_tokens",
    "output_reasoning_tokens": rf"({_OUTPUT})?(reasoning(_output_tokens|_tokens)?"
    r"|thinking_tokens|total_thought_tokens)",
    **{
        f"{direction}_{modality}_tokens": rf"{details}{modality}(_tokens)?"
        for direction, details in (("input", _INPUT), ("output", _OUTPUT))
        for modality in ("audio", "image", "video")
    },
    "web_searches": r"(\w+\.)?web_search_(requests|calls)",
    "social_searches": r"\w+\.x_search_calls",
    "storage_searches": r"\w+\.file_search_calls",
    "rerank_searches": r"search_units",
}
# Numbers that add nothing to the bill: totals, remainders, free tools, money and durations.
_is_informational = re.compile(
    r"total_tokens|prompt_cache_miss_tokens|num_server_side_tools_used|index|created"
    rf"|({_INPUT}|{_OUTPUT})(text|no_cache|(accepted|rejected)_prediction)(_tokens)?"
    rf"|{_INPUT}cache_write_tokens_details\.ttl_30m_tokens"
    r"|server_tool_use\.(web_fetch|tool_search|code_execution)_requests"
    r"|(.*[._])?(costs?|price|cents|time|latency|duration|ms|per_sec(ond)?)([._].*)?"
).fullmatch
# An unknown count with such a name may be a part of the input that has a lower rate.
_is_input_like = re.compile(rf"(?!{_OUTPUT}).*(cach|token|prompt|input)").match
# Counts of tools that the provider ran between two samplings.
_is_tool_count = re.compile(
    r"(server_tool_use|server_side_tool_usage)\w*\..+|num_server_side_tools_used"
).fullmatch


@dataclass(frozen=True, slots=True)
class Extractor:
    """One of genai-prices' extractors, with its paths flattened."""

    # The extractor fits the blocks that have this path.
    first_path: str
    # A unit's count is the sum over its paths.
    paths_by_unit: Mapping[str, tuple[str, ...]]


def flatten(block: object, prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield the path and value of everything in a block that is not null.

    An item of a list is named by its modality or cache lifetime.
    """
    for key, value in fields_of(block).items():
        path = prefix + _normal_key(str(key))
        if value is None:
            continue
        if isinstance(value, _SCALARS) or path.count(".") >= _MAX_DEPTH:
            yield path, value
        elif isinstance(value, Sequence):
            for item in value:
                name = part_of(item, "modality") or part_of(item, "ttl")
                yield from flatten(item, f"{path}.{plain_name(name)}.")
        else:
            yield from flatten(value, f"{path}.")


def fields_of(value: object) -> Mapping[str, object]:
    """Return the fields of a JSON object or of an SDK's object. Other values have none."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, _SCALARS):
        return {}
    if hasattr(value, "model_extra"):
        # Pydantic keeps the fields that its model does not declare apart.
        return {**vars(value), **(value.model_extra or {})}
    attributes = ((name, getattr(value, name, None)) for name in dir(value) if name[0].islower())
    return {name: attribute for name, attribute in attributes if not callable(attribute)}


_MAPPINGS = (dict, Mapping)


def part_of(value: object, *path: str) -> object:
    """Return what is at a path in JSON or in an SDK's object, or None."""
    for name in path:
        if value is None:
            break
        # A plain dict is tried first, because the check for any mapping is slow.
        value = value.get(name) if isinstance(value, _MAPPINGS) else getattr(value, name, None)
    return value


def list_at(value: object, *path: str) -> list[object]:
    """Return the list at a path, or an empty one if there is none."""
    items = part_of(value, *path)
    return items if isinstance(items, list) else []


def plain_name(value: object) -> str:
    """Return a string or an enum's name in lower case, and "" for anything else."""
    value = value.name if isinstance(value, Enum) else value
    return value.lower() if isinstance(value, str) else ""


def extractors_for(provider: str | None) -> tuple[Extractor, ...]:
    """Return the common extractors and the provider's own. The first call loads genai-prices."""
    common, by_provider = _load_extractors()
    return common + by_provider.get(provider or "", ())


@lru_cache(maxsize=1024)
def other_unit_of(path: str) -> str | None:
    """Return the unit that a gateway's or a framework's path counts, if we know it."""
    return next((unit for unit, paths in _OTHER_PATHS.items() if re.fullmatch(paths, path)), None)


def is_informational(path: str) -> bool:
    """Return whether a number at this path can be left out of the bill."""
    return _is_informational(path) is not None


def may_be_part_of_input(path: str) -> bool:
    """Return whether an unknown count at this path could be of cached or other cheaper input."""
    return _is_input_like(path) is not None


def counts_tools_run(block: object) -> bool:
    """Return whether a usage block counts any tool that the provider ran, billed or free."""
    return any(value and _is_tool_count(path) for path, value in flatten(block))


@cache
def _load_extractors() -> tuple[tuple[Extractor, ...], dict[str, tuple[Extractor, ...]]]:
    # Loading takes about half a second, which a program that reads no usage should not pay.
    from genai_prices.data import providers

    common: list[Extractor] = []
    by_provider = {}
    for provider in providers:
        by_flavor = {each.api_flavor: _flattened(each) for each in provider.extractors or ()}
        by_flavor.pop(_AMBIGUOUS_FLAVOR, None)
        common += (by_flavor[flavor] for flavor in _COMMON_EXTRACTORS.get(provider.id, ()))
        by_provider[provider.id] = tuple(by_flavor.values())
    return tuple(common), by_provider


def _flattened(extractor: "UsageExtractor") -> Extractor:
    paths_by_unit: dict[str, tuple[str, ...]] = {}
    for mapping in extractor.mappings:
        paths = paths_by_unit.get(mapping.dest, ())
        paths_by_unit[mapping.dest] = (*paths, _flat_path(mapping.path))
    return Extractor(_flat_path(extractor.mappings[0].path), paths_by_unit)


def _flat_path(path: "ExtractPath") -> str:
    steps = [path] if isinstance(path, str) else path
    return ".".join(
        _normal_key(step) if isinstance(step, str) else plain_name(part_of(step.match, "equals"))
        for step in steps
    )


@lru_cache(maxsize=1024)
def _normal_key(key: str) -> str:
    snake_case = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower().lstrip("_")
    return _KEY_SYNONYMS.get(snake_case, snake_case)
