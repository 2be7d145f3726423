"""The server's export: one flat object a line, a row's fields followed by what was derived."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from truetally_core.formats.entries import Entry, Skip
from truetally_core.rows import FIELDS, Rejection, Row, parse_row

DERIVED_FIELDS = (
    "member_id",
    "day",
    "received_at",
    "commit",
    "state",
    "saved_tokens",
    "approximate_saved_tokens",
    "implausible",
    "cap",
    "rates",
    "cost_usd",
    "saved_usd",
    "voided",
)
VOIDED = Skip("voided", "the row was voided on the server")
VOID_UNCLEAR = Rejection("invalid_field", "voided", "must be true or false")

# A line needs all of these to pass as an export's, so that a sender's own `saved_tokens` does not.
_MARKS = frozenset({"request_id", "received_at", "commit", "state"})
_FLAGS = ("estimated", "fail_open", "voided")
_BOOLEANS = {"true": True, "false": False}


class _Line(Row, kw_only=True):
    received_at: msgspec.Raw
    commit: msgspec.Raw
    state: msgspec.Raw
    voided: bool | None = None

    def __post_init__(self) -> None:
        """The checks run once, on the `Row` that is made of it."""


_decode: Callable[[bytes], Any] = msgspec.json.Decoder(
    msgspec.defstruct(
        "_FullLine",
        [(name, object, None) for name in DERIVED_FIELDS if name not in _Line.__struct_fields__],
        bases=(_Line,),
        kw_only=True,
    )
).decode


def is_export(names: Iterable[str]) -> bool:
    """Takes the keys of a JSON line, or the columns of a CSV header."""
    return _MARKS.issubset(names)


def decode_export(line: bytes) -> Row | Skip:
    """`parse_export` in one pass, for a line as the server writes it. Others raise ValueError."""
    entry = _decode(line)
    return VOIDED if entry.voided else Row(*msgspec.structs.astuple(entry)[: len(FIELDS)])


def parse_export(entry: Mapping[str, Any]) -> Entry:
    voided = entry.get("voided")
    if voided is True:
        return VOIDED
    if voided is not False and voided is not None:
        return VOID_UNCLEAR
    return parse_row({name: value for name, value in entry.items() if name not in DERIVED_FIELDS})


def parse_csv_cells(columns: Iterable[str], cells: Iterable[str]) -> Entry:
    entry: dict[str, Any] = {name: cell for name, cell in zip(columns, cells, strict=True) if cell}
    for name in _FLAGS:
        if name in entry:
            entry[name] = _BOOLEANS.get(entry[name].lower(), entry[name])
    # It is the last cell, so an empty one may be a voided row's, cut short.
    return parse_export(entry) if "voided" in entry else VOID_UNCLEAR
