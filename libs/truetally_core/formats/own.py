"""Rows in Truetally's own format, as the client writes them to its ledger."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from truetally_core.rows import FIELDS, Row, is_label


class LooseLabelRow(Row):
    """Matching labels is half the cost of decoding a row, and a ledger repeats the same few."""

    agent: str | None = None
    source: str | None = None
    op: str | None = None
    fail_open_reason: str | None = None


_decode = msgspec.json.Decoder(LooseLabelRow).decode


def is_own(entry: Mapping[str, Any]) -> bool:
    if "billed_input_tokens" in entry or "tokens_after" in entry:
        return True
    return "request_id" in entry and entry.keys() <= set(FIELDS)


def decode_own(line: bytes) -> Row:
    """`parse_row` in one pass, for a plainly spelled line. Others raise ValueError."""
    row = _decode(line)
    check_labels(row.agent, row.source, row.op, row.fail_open_reason)
    row.__class__ = Row  # type: ignore[assignment]
    return row


@lru_cache(maxsize=4096)
def check_labels(*labels: str | None) -> None:
    if not all(label is None or is_label(label) for label in labels):
        raise ValueError("a label is not valid")
