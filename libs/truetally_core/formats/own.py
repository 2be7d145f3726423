"""Rows in Truetally's own format, as the client writes them to its ledger."""

from collections.abc import Mapping
from typing import Any

import msgspec

from truetally_core.rows import FIELDS, Row

# `parse_row` in one pass, for a plainly spelled line. Others raise ValueError.
decode_own = msgspec.json.Decoder(Row).decode


def is_own(entry: Mapping[str, Any]) -> bool:
    if "billed_input_tokens" in entry or "tokens_after" in entry:
        return True
    return "request_id" in entry and entry.keys() <= set(FIELDS)
