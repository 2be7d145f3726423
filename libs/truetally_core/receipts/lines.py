"""A line of an export as a typed record, and as CSV."""

import re
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Annotated, Any

import msgspec

from truetally_core.formats.cells import quoted_cell
from truetally_core.formats.columns import METERED_COLUMNS
from truetally_core.rows import (
    IDENTIFIER_FIELDS,
    LABEL_FIELDS,
    Count,
    Quantity,
    pairs_text,
    parse_tags,
    parse_units,
)

# Whole numbers that a double holds exactly, which is all that canonical JSON allows.
MAX_EXACT = 2**53 - 1
Exact = Annotated[int, msgspec.Meta(ge=-MAX_EXACT, le=MAX_EXACT)]


class Line(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """The values of an export's `COLUMNS`. Digests depend on the values' exact text."""

    request_id: str
    ts: str
    member: str | None
    model: str | None
    agent: str | None
    source: str | None
    op: str | None
    conv_id: str | None
    method: str
    estimated: bool
    fail_open: bool
    fail_open_reason: str | None
    counterfactual_input_tokens: Count | None
    billed_input_tokens: Count | None
    billed_cache_read_tokens: Count | None
    billed_cache_write_tokens: Count | None
    billed_cache_write_1h_tokens: Count | None
    billed_output_tokens: Count | None
    tokens_before: Count | None
    tokens_after: Count | None
    deliverable_tokens: Count | None
    channel: str | None
    overhead_tokens: Count | None
    member_id: str | None
    day: str
    received_at: str
    commit: Exact
    state: str
    saved_tokens: Exact | None
    approximate_saved_tokens: Count
    implausible: bool
    cap: Count | None
    rates: str | None
    cost_usd: str | None
    saved_usd: str | None
    voided: bool
    # Older exports end here.
    provider: str | None = None
    tier: str | None = None
    units: dict[str, Quantity] | None = None
    tags: dict[str, str] | None = None
    usage_only: bool = False
    partial: bool = False


LINE_FIELDS: tuple[str, ...] = Line.__struct_fields__
# A CSV line ends with a flag too, so the metered columns follow those of the first release.
_METERED_AT = LINE_FIELDS.index("voided") + 1
_CSV_COLUMNS = (*LINE_FIELDS[:_METERED_AT], *METERED_COLUMNS, *LINE_FIELDS[_METERED_AT:])
# Without the byte order mark, Excel reads the file in a legacy encoding.
CSV_HEADER = ",".join(_CSV_COLUMNS).encode("utf-8-sig") + b"\r\n"

_FREE_TEXT_FIELDS = (*IDENTIFIER_FIELDS, *LABEL_FIELDS, "provider", "tier", "units", "tags")
_FREE_TEXT_COLUMNS = [LINE_FIELDS.index(name) for name in _FREE_TEXT_FIELDS]
_UNITS, _TAGS = LINE_FIELDS.index("units"), LINE_FIELDS.index("tags")
_EMPTY = msgspec.Raw(b"")
_metered_values = itemgetter(*map(LINE_FIELDS.index, METERED_COLUMNS.values()))
_NOT_METERED = [_EMPTY] * len(METERED_COLUMNS)
_needs_quoting = re.compile(r"""["\\]| [=+@'-]""").search
_encode_lines = msgspec.json.Encoder().encode_lines


def line_values(stored: Iterable[Any]) -> list[Any]:
    """Return a line's values, given them in order with the units and tags as `pairs_text`."""
    values = list(stored)
    if values[_UNITS] or values[_TAGS]:
        values[_UNITS], values[_TAGS] = parse_units(values[_UNITS]), parse_tags(values[_TAGS])
    return values


def csv_of(lines: Sequence[Line]) -> bytes:
    """Return lines as CSV. They are encoded as JSON arrays and trimmed, which is far faster."""
    rows: list[list[Any]] = [
        [_EMPTY if v is None else v for v in msgspec.structs.astuple(line)] for line in lines
    ]
    for row in rows:
        for n in (_UNITS, _TAGS):
            if row[n] is not _EMPTY:
                row[n] = pairs_text(row[n])
    for n in _FREE_TEXT_COLUMNS:
        if _needs_quoting(" " + " ".join([row[n] for row in rows if row[n] is not _EMPTY])):
            for row in rows:
                row[n] = row[n] and msgspec.Raw(quoted_cell(row[n]))
    for line, row in zip(lines, rows, strict=True):
        is_metered = not (line.estimated or line.voided)
        row[_METERED_AT:_METERED_AT] = _metered_values(row) if is_metered else _NOT_METERED
    return _encode_lines(rows)[1:-2].replace(b"]\n[", b"\r\n") + b"\r\n"
