"""The rules for each field of a row, taken alone."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Literal, TypeGuard

import msgspec
from msgspec import Meta

from truetally_core.units import BUCKET_UNITS, REQUESTS

MAX_COUNT = 2_000_000_000
MAX_IDENTIFIER_LENGTH = 128
MAX_TAGS = 8
MAX_UNITS = 32
STANDARD_TIERS = frozenset({"standard", "default", "normal"})
LABEL_PATTERN = r"^[A-Za-z0-9_.:-]{1,64}$"
# As seconds this is the year 5138, and as milliseconds 1973, so the two never overlap.
FIRST_MILLISECONDS = 1e11
# A sender's clock that is this close to the server's counts as right.
CLOCK_TOLERANCE_SECONDS = 60

Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
# Checked by `check_labels`, and not by the decoder.
Label = Annotated[str, Meta(extra_json_schema={"pattern": LABEL_PATTERN})]
Identifier = Annotated[str, Meta(min_length=1, max_length=MAX_IDENTIFIER_LENGTH)]
# A whole number, except for units of seconds.
Quantity = Count | Annotated[float, Meta(ge=0, le=MAX_COUNT)]
Time = Annotated[datetime, Meta(tz=True)] | Annotated[float, Meta(ge=0, lt=1e14)]
Method = Literal["provider", "tokenizer", "heuristic"]
Channel = Literal["read", "shell", "mcp"]

IDENTIFIER_FIELDS = ("request_id", "member", "model", "conv_id")
LABEL_FIELDS = ("agent", "source", "op", "fail_open_reason")
REQUEST_FIELDS = (
    "billed_input_tokens",
    "counterfactual_input_tokens",
    "billed_cache_read_tokens",
    "billed_cache_write_tokens",
    "billed_cache_write_1h_tokens",
    "billed_output_tokens",
)
REDUCTION_FIELDS = (
    "tokens_after",
    "tokens_before",
    "deliverable_tokens",
    "overhead_tokens",
    "channel",
)
COUNT_FIELDS = (*REQUEST_FIELDS, *REDUCTION_FIELDS[:-1])
# Rows stored before these fields existed have none of them, and keep their fingerprints.
EXTRA_FIELDS = ("usage_only", "partial", "provider", "tier", "units", "tags")

RULES = {
    **dict.fromkeys(IDENTIFIER_FIELDS, "must be 1 to 128 printable characters with no whitespace"),
    "member": "must be a whole number, or 1 to 128 printable characters with no space at an end",
    **dict.fromkeys(
        (*LABEL_FIELDS, "provider", "tier"), "must be 1 to 64 letters, digits or any of _ . : -"
    ),
    **dict.fromkeys(COUNT_FIELDS, f"must be a whole number from 0 to {MAX_COUNT}"),
    **dict.fromkeys(("estimated", "fail_open", "usage_only", "partial"), "must be true or false"),
    "ts": "must be RFC 3339 with an offset (2027-01-02T09:00:00Z), or Unix seconds or milliseconds",
    "method": "must be provider, tokenizer or heuristic",
    "channel": "must be read, shell or mcp",
    "units": f"must map at most {MAX_UNITS} unit names to whole numbers from 0 to {MAX_COUNT}; "
    "only seconds may have decimals",
    "tags": f"must map at most {MAX_TAGS} names (1 to 64 letters, digits or any of _ . : -) to "
    "text of 1 to 128 printable characters with no whitespace",
}
_UNITS_WITH_FIELDS = frozenset({*BUCKET_UNITS, REQUESTS})
# Persian and Indic names need the two joiners. Japanese names are written with a wide space.
_WITHOUT_JOINERS = str.maketrans("", "", "\u200c\u200d")
WIDE_SPACE = "\u3000"
_matches_label = re.compile(LABEL_PATTERN).fullmatch


class Rejection(msgspec.Struct, frozen=True):
    """The reason why a row is invalid. It never holds the offending value."""

    code: str
    field: str | None
    detail: str
    request_id: str | None = None


class InvalidRow(ValueError):
    """Raised when a `Row` is built from fields that break a rule."""

    def __init__(
        self, code: str, field: str | None, detail: str, request_id: str | None = None
    ) -> None:
        super().__init__(f"{field}: {detail}" if field else detail)
        self.rejection = Rejection(code, field, detail, request_id)


def is_identifier(value: object) -> TypeGuard[str]:
    """Return whether the value is 1 to 128 printable characters with no whitespace."""
    return (
        isinstance(value, str)
        and 0 < len(value) <= MAX_IDENTIFIER_LENGTH
        and value.isprintable()
        and " " not in value
    )


def is_member(value: object) -> TypeGuard[str]:
    """Return whether a normalized name is valid: an identifier, but for spaces and joiners."""
    if not isinstance(value, str) or len(value) > MAX_IDENTIFIER_LENGTH:
        return False
    visible = value.translate(_WITHOUT_JOINERS)
    return bool(visible) and visible.isprintable() and visible == visible.strip(" ")


def normalize_member(name: str) -> str:
    """Return the spelling under which names are compared: case folded, in Unicode's form NFC."""
    folded = unicodedata.normalize("NFD", name).casefold()
    return unicodedata.normalize("NFC", folded).replace(WIDE_SPACE, " ")


def is_label(value: object) -> TypeGuard[str]:
    """Return whether the value is 1 to 64 letters, digits or any of _ . : -"""
    return isinstance(value, str) and _matches_label(value) is not None


class _SharedTags(dict[str, str]):
    """Valid tags with their text. All rows that have these tags share it, so never change one."""

    text: str | None = None


def pairs_text(pairs: Mapping[str, object] | None) -> str | None:
    """Return a row's units or tags as one canonical text: "repo=shop version=1.4.2".

    No name holds "=" and no value holds a space. `parse_row` accepts this text too.
    """
    if type(pairs) is _SharedTags:
        return pairs.text
    return " ".join([f"{name}={value}" for name, value in pairs.items()]) if pairs else None


def parse_tags(text: str | None) -> dict[str, str] | None:
    """Return the tags that `pairs_text` wrote."""
    return dict(pair.partition("=")[::2] for pair in text.split(" ")) if text else None


def parse_units(text: str | None) -> dict[str, float] | None:
    """Return the units that `pairs_text` wrote."""
    pairs = parse_tags(text)
    if pairs is None:
        return None
    return {name: float(count) if "." in count else int(count) for name, count in pairs.items()}


def normalize_units(units: Mapping[str, float]) -> dict[str, float]:
    """Return the units sorted by name, without those of 0. Raises `InvalidRow`."""
    normal = {}
    for name in sorted(units):
        count = units[name]
        if not count and is_label(name):
            continue
        _check_unit_name(name)
        if isinstance(count, float):
            if count.is_integer():
                count = int(count)
            elif name.endswith("_seconds"):
                # To a tenth of a millisecond, which Python never writes with an exponent.
                count = max(round(count, 4), 0.0001)
                count = int(count) if count.is_integer() else count
            else:
                raise invalid_field("units")
        normal[name] = count
    if len(normal) > MAX_UNITS:
        raise invalid_field("units")
    return normal


# The checks below are cached: matching is slow, and senders repeat the same few labels.
@lru_cache(maxsize=1024)
def _check_unit_name(name: str) -> None:
    if not is_label(name):
        raise invalid_field("units")
    if name in _UNITS_WITH_FIELDS:
        detail = f"must not hold {name}, which the row's other fields already give"
        raise InvalidRow("invalid_field", "units", detail)


@lru_cache(maxsize=4096)
def normalize_tags(pairs: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Return the tags sorted by name, as a dict that callers share. Raises `InvalidRow`."""
    tags = dict(sorted(pairs))
    if len(tags) > MAX_TAGS or not all(is_label(n) and is_identifier(v) for n, v in tags.items()):
        raise invalid_field("tags")
    shared = _SharedTags(tags)
    shared.text = pairs_text(tags)
    return shared


@lru_cache(maxsize=1024)
def normalize_provider_and_tier(
    provider: str | None, tier: str | None
) -> tuple[str | None, str | None]:
    """Return both in lower case, with None for the standard tier. Raises `InvalidRow`."""
    for name, label in (("provider", provider), ("tier", tier)):
        if label is not None and not is_label(label):
            raise invalid_field(name)
    tier = tier and tier.lower()
    return provider and provider.lower(), None if tier in STANDARD_TIERS else tier


@lru_cache(maxsize=4096)
def check_labels(*labels: str | None) -> None:
    """Raise `InvalidRow` if one of a row's `LABEL_FIELDS`, given in order, is invalid."""
    for name, label in zip(LABEL_FIELDS, labels, strict=True):
        if label is not None and not is_label(label):
            raise invalid_field(name)


def invalid_field(field: str) -> InvalidRow:
    """Return the error that states a field's rule."""
    return InvalidRow("invalid_field", field, RULES[field])
