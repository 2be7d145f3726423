"""Billed quantities by genai-prices' unit names, and which of them are parts of which.

The names are listed here because loading genai-prices takes too long for validating a row.
A test holds them equal to that library's.
"""

from collections.abc import Iterable, Mapping
from functools import cache

# Such as {("direction", "input"), ("modality", "audio")}. A part has all those of its whole.
Dimensions = frozenset[tuple[str, str]]

# A row's own fields give these, so its `units` may not. `input_tokens` includes the cache.
BUCKET_UNITS = (
    "input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "cache_write_1h_tokens",
    "output_tokens",
)
# Each answered row is one request.
REQUESTS = "requests"
# These two are flags among a row's units. They say what its counts cannot, and have no rate.
# The counts are the sum of several runs of the model, so no run's context length is known.
SUMMED_TURNS = "summed_turns"
# It is not known which rates the tokens take, so any cost could be too high.
UNCLEAR_COUNTS = "unclear_counts"
FLAG_UNITS = (SUMMED_TURNS, UNCLEAR_COUNTS)

# "{}" is where a modality goes, as in "cache_audio_read_tokens".
_TOKEN_KINDS: dict[str, dict[str, str]] = {
    "input{}": {"direction": "input"},
    "input{}_tool": {"direction": "input", "token_type": "tool"},
    "cache{}_read": {"direction": "input", "token_type": "cache_read"},
    "cache{}_write": {"direction": "input", "token_type": "cache_write"},
    "cache{}_write_5m": {"direction": "input", "token_type": "cache_write", "cache_ttl": "5m"},
    "cache{}_write_1h": {"direction": "input", "token_type": "cache_write", "cache_ttl": "1h"},
    "output{}": {"direction": "output"},
    "output{}_reasoning": {"direction": "output", "token_type": "reasoning"},
    "output{}_citation": {"direction": "output", "token_type": "citation"},
}
_MODALITIES = ("text", "audio", "image", "video")


def _token_units() -> Iterable[tuple[str, Dimensions]]:
    for pattern, kind in _TOKEN_KINDS.items():
        dimensions = frozenset({("family", "tokens"), *kind.items()})
        yield f"{pattern.format('')}_tokens", dimensions
        for modality in _MODALITIES:
            yield f"{pattern.format(f'_{modality}')}_tokens", dimensions | {("modality", modality)}


TOKEN_UNITS: Mapping[str, Dimensions] = dict(_token_units())
# OpenAI bills these apart. The library has no unit for them, so this follows its pattern.
TWELVE_HOUR_WRITES = "cache_write_12h_tokens"
_NESTED_UNITS: Mapping[str, Dimensions] = {
    **TOKEN_UNITS,
    TWELVE_HOUR_WRITES: TOKEN_UNITS["cache_write_tokens"] | {("cache_ttl", "12h")},
    **{
        name: frozenset(dimensions.items())
        for name, dimensions in {
            "audio_seconds": {"family": "durations"},
            "input_audio_seconds": {"family": "durations", "direction": "input"},
            "output_audio_seconds": {"family": "durations", "direction": "output"},
            "input_document_pages": {"family": "pages"},
            "input_annotated_document_pages": {"family": "pages", "page_type": "annotated"},
        }.items()
    },
}


def dimensions_of(unit: str) -> Dimensions:
    """Return a unit's dimensions. A unit that is not listed here is no part of any other."""
    return _NESTED_UNITS.get(unit) or frozenset({("family", f"unit:{unit}")})


def is_part_of(part: str, whole: str) -> bool:
    """Return whether all that counts in `part` also counts in `whole`, which may be the same."""
    return dimensions_of(whole) <= dimensions_of(part)


def is_token_unit(unit: str) -> bool:
    """Return whether the unit is a bucket or a known part of one."""
    return ("family", "tokens") in dimensions_of(unit)


def parts_exceed_whole(counts: Mapping[str, float]) -> bool:
    """Return whether some counts add up to more than a count that they are parts of.

    Parts that differ in one dimension, such as audio and images, cannot overlap, so they add up.
    """
    largest: dict[tuple[str, str, str], float] = {}
    sums: dict[tuple[str, str], float] = {}
    for unit, count in counts.items():
        if not count or unit not in _NESTED_UNITS:
            continue
        for place in _places_of(unit):
            if place[0] in counts and count > (before := largest.get(place, 0)):
                largest[place] = count
                sums[place[:2]] = total = sums.get(place[:2], 0) + count - before
                # The margin is for seconds, which are floats with up to four decimals.
                if total > counts[place[0]] + 1e-5:
                    return True
    return False


@cache
def _places_of(unit: str) -> tuple[tuple[str, str, str], ...]:
    """Return each whole of a nested unit, with each dimension and value that sets it apart."""
    return tuple(
        (whole, *dimension)
        for whole, dimensions in _NESTED_UNITS.items()
        if dimensions < _NESTED_UNITS[unit]
        for dimension in _NESTED_UNITS[unit] - dimensions
    )


def can_overlap(one: str, other: str) -> bool:
    """Return whether one token could count in both units, as cached audio does."""
    both = dimensions_of(one) | dimensions_of(other)
    return len(dict(both)) == len(both)
