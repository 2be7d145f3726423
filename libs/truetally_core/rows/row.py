"""A row, the rules between its fields, and the content by which two rows are compared."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from truetally_core.rows.fields import (
    FIRST_MILLISECONDS,
    IDENTIFIER_FIELDS,
    MAX_IDENTIFIER_LENGTH,
    REDUCTION_FIELDS,
    REQUEST_FIELDS,
    Channel,
    Count,
    Identifier,
    InvalidRow,
    Label,
    Method,
    Quantity,
    Time,
    check_labels,
    invalid_field,
    is_identifier,
    is_member,
    normalize_member,
    normalize_provider_and_tier,
    normalize_tags,
    normalize_units,
    pairs_text,
)
from truetally_core.units import parts_exceed_whole

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STRINGIFIED_NOTHING = frozenset({"None", "null", "undefined"})


class Row(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A request or a reduction. Types are checked on decoding: build rows with `parse_row`."""

    request_id: Identifier
    ts: Time | None = None
    member: Identifier | None = None
    model: Identifier | None = None
    agent: Label | None = None
    source: Label | None = None
    op: Label | None = None
    conv_id: Identifier | None = None
    method: Method | None = None
    estimated: bool = False
    fail_open: bool = False
    fail_open_reason: Label | None = None
    counterfactual_input_tokens: Count | None = None
    billed_input_tokens: Count | None = None
    billed_cache_read_tokens: Count | None = None
    billed_cache_write_tokens: Count | None = None
    billed_cache_write_1h_tokens: Count | None = None
    billed_output_tokens: Count | None = None
    tokens_before: Count | None = None
    tokens_after: Count | None = None
    deliverable_tokens: Count | None = None
    channel: Channel | None = None
    overhead_tokens: Count | None = None
    usage_only: bool = False
    partial: bool = False
    provider: Label | None = None
    tier: Label | None = None
    # Both are sorted by name and never empty. `pairs_text` gives their hashable form.
    units: dict[str, Quantity] | None = None
    tags: dict[str, str] | None = None

    def __post_init__(self) -> None:
        # This runs for every row ingested, so the usual case is spelled out without loops.
        member = self.member
        if member is not None:
            self.member = member.lower() if member.isascii() else normalize_member(member)
            if len(self.member) > MAX_IDENTIFIER_LENGTH:
                raise invalid_field("member")
        text = f"{self.request_id}{self.member or ''}{self.model or ''}{self.conv_id or ''}"
        if " " in text or not text.isprintable():
            self._check_identifiers()
        check_labels(self.agent, self.source, self.op, self.fail_open_reason)
        if self.request_id in _STRINGIFIED_NOTHING:
            detail = "must not be None, null or undefined; give each row its own id"
            raise InvalidRow("invalid_field", "request_id", detail)
        if self.billed_input_tokens is not None:
            if not (
                self.tokens_after is None
                and self.tokens_before is None
                and self.deliverable_tokens is None
                and self.overhead_tokens is None
                and self.channel is None
            ):
                self._refuse_any(REDUCTION_FIELDS, "a request (it has billed_input_tokens)")
            one_hour = self.billed_cache_write_1h_tokens
            if one_hour and one_hour > (self.billed_cache_write_tokens or 0):
                detail = "is a part of billed_cache_write_tokens and cannot be more than it"
                raise InvalidRow("invalid_field", "billed_cache_write_1h_tokens", detail)
        elif self.tokens_after is not None:
            self._refuse_any(REQUEST_FIELDS, "a reduction (it has tokens_after)")
        else:
            detail = "needs billed_input_tokens (a request) or tokens_after (a reduction)"
            raise InvalidRow("missing_shape", None, detail)
        if self.tags is not None:
            self.tags = normalize_tags(tuple(self.tags.items())) or None
        if (
            self.usage_only
            or self.partial
            or self.provider is not None
            or self.tier is not None
            or self.units is not None
        ):
            self._normalize_billing_details()

    def _check_identifiers(self) -> None:
        for name in IDENTIFIER_FIELDS:
            value = getattr(self, name)
            is_valid = is_member if name == "member" else is_identifier
            if value is not None and not is_valid(value):
                raise invalid_field(name)

    def _normalize_billing_details(self) -> None:
        self.provider, self.tier = normalize_provider_and_tier(self.provider, self.tier)
        if self.units is not None:
            self.units = normalize_units(self.units) or None
        if self.billed_input_tokens is None:
            for name in ("usage_only", "partial", "provider", "tier", "units"):
                if getattr(self, name):
                    detail = "does not belong in a reduction (it has tokens_after)"
                    raise InvalidRow("mixed_shape", name, detail)
        if self.usage_only and (self.fail_open or self.counterfactual_input_tokens is not None):
            detail = "cannot be true together with counterfactual_input_tokens or fail_open"
            raise InvalidRow("invalid_field", "usage_only", detail)
        if self.units and parts_exceed_whole(unit_counts(self)):
            detail = "must not be more than the counts that they are parts of"
            raise InvalidRow("invalid_field", "units", detail)

    def _refuse_any(self, names: tuple[str, ...], shape: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise InvalidRow("mixed_shape", name, f"does not belong in {shape}")


FIELDS: tuple[str, ...] = Row.__struct_fields__
# These fields decide whether a repeated id is a duplicate or a conflict.
CONTENT_FIELDS = FIELDS[3:]


def is_answered(row: Row) -> bool:
    """Return whether the provider billed a request for something, counted or not."""
    return bool(
        row.billed_input_tokens
        or row.billed_cache_read_tokens
        or row.billed_cache_write_tokens
        or row.units
        or row.partial
    )


def unit_counts(row: Row) -> dict[str, float]:
    """Return a request's buckets and further units, under genai-prices' names."""
    read = row.billed_cache_read_tokens or 0
    written = row.billed_cache_write_tokens or 0
    return {
        "input_tokens": (row.billed_input_tokens or 0) + read + written,
        "cache_read_tokens": read,
        "cache_write_tokens": written,
        "cache_write_1h_tokens": row.billed_cache_write_1h_tokens or 0,
        "output_tokens": row.billed_output_tokens or 0,
        **(row.units or {}),
    }


def unix_seconds(ts: datetime | float) -> float:
    """Return a row's time in Unix seconds."""
    if isinstance(ts, datetime):
        # A third of the cost of `timestamp()` for a time in UTC.
        return (ts - _EPOCH).total_seconds()
    return ts / 1000 if ts >= FIRST_MILLISECONDS else ts


def booked_seconds(ts: datetime | float | None, now: float) -> float:
    """Return the time at which local totals book a row: now, if it has none or a future one."""
    seconds = now if ts is None else unix_seconds(ts)
    return seconds if 0.0 <= seconds <= now else min(max(seconds, 0.0), now)


def content(row: Row) -> tuple[Any, ...]:
    """Return the row's `CONTENT_FIELDS` with defaults filled in, as a hashable tuple.

    Counts that default to 0 are None when 0. Units and tags are in the form of `pairs_text`.
    """
    return (
        row.model,
        row.agent,
        row.source,
        row.op,
        row.conv_id,
        row.method or ("tokenizer" if row.billed_input_tokens is None else "provider"),
        row.estimated or row.method == "heuristic",
        row.fail_open,
        row.fail_open_reason,
        row.counterfactual_input_tokens,
        row.billed_input_tokens,
        row.billed_cache_read_tokens or None,
        row.billed_cache_write_tokens or None,
        row.billed_cache_write_1h_tokens or None,
        row.billed_output_tokens or None,
        row.tokens_before,
        row.tokens_after,
        row.deliverable_tokens,
        row.channel,
        row.overhead_tokens or None,
        row.usage_only,
        row.partial,
        row.provider,
        row.tier,
        row.units and pairs_text(row.units),
        row.tags and pairs_text(row.tags),
    )
