"""Rows as parsec's proxy writes them to its ledger and posts them to `/ledger`."""

from collections.abc import Mapping

from truetally_core.rows import Rejection, Row, is_identifier, is_label, parse_row

SAME_NAMES = (
    "request_id",
    "ts",
    "fail_open",
    "counterfactual_input_tokens",
    "billed_input_tokens",
    "billed_cache_read_tokens",
    "billed_cache_write_tokens",
    "billed_output_tokens",
)
_METHODS = {"count_tokens": "provider", "local_bpe": "tokenizer"}


def parse_parsec(entry: object) -> Row | Rejection:
    """Unknown fields are ignored and bad labels dropped, since parsec never sends a row again."""
    if not isinstance(entry, Mapping):
        return parse_row(entry)
    fields = {name: entry.get(name) for name in SAME_NAMES}
    fields |= {name: entry[name] for name in ("conv_id", "model") if is_identifier(entry.get(name))}
    agent = entry.get("tool") or "claude-code"
    method = _METHODS.get(str(entry.get("counterfactual_source") or "count_tokens"))
    row = parse_row(
        fields
        | {
            "agent": agent if is_label(agent) else None,
            "source": "proxy",
            "method": method,
            "estimated": entry.get("estimated") is True,
        }
    )
    if method is None and isinstance(row, Row):
        # A count of unknown origin must not be billed as the provider's.
        detail = "must be count_tokens or local_bpe"
        return Rejection("invalid_field", "counterfactual_source", detail, row.request_id)
    return row
