"""Make a checked `Line` of what an export holds."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec

from truetally_core.formats.export_reader import Record
from truetally_core.receipts.lines import Line
from truetally_core.rows import normalize_units


def line_of(record: Record) -> Line:
    """Return the line of an export's record, or raise ValueError."""
    line = msgspec.convert(record, Line)
    if line.units:
        line.units = _checked_units(line.units)
    # This refuses half a surrogate pair, which JSON can spell but UTF-8 cannot.
    msgspec.json.encode(line)
    return line


@lru_cache(maxsize=16)
def line_decoder(columns: frozenset[str]) -> Callable[[bytes], Line | None]:
    """Return a fast decoder of JSON lines that have exactly these columns.

    It gives None for any other line, and for one that has a comma in its text.
    """
    fields: list[Any] = [
        (field.name, field.type) if field.name in columns else (field.name, Any, field.default)
        for field in msgspec.structs.fields(Line)
    ]
    line_type = msgspec.defstruct("Line", fields, forbid_unknown_fields=True, gc=False)
    decode_json: Callable[[bytes], Any] = msgspec.json.Decoder(line_type).decode
    commas_between_columns = len(columns) - 1

    def decode(text: bytes) -> Line | None:
        # Every column is required, so with no comma to spare no key can be extra or there twice.
        spare_commas = text.count(b",") - commas_between_columns
        if spare_commas and "tags" not in columns:
            return None
        try:
            line: Line = decode_json(text)
            if line.units:
                spare_commas -= len(line.units) - 1
                line.units = _checked_units(line.units)
        except ValueError:
            return None
        if line.tags:
            spare_commas -= len(line.tags) - 1
        return None if spare_commas else line

    return decode


def _checked_units(units: dict[str, float]) -> dict[str, float]:
    """Return the units as they are stored. Only their order and a count's ".0" may differ."""
    normal = normalize_units(units)
    if normal != units:
        raise ValueError("units: must hold no count of 0, and none with over four decimals")
    return normal
