"""The one reader of exports, in JSON Lines or CSV, as the server wrote them or as people save them.

It gives each row as a record: its values by column, spelled as the server spells them.
"""

import re
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from types import GenericAlias
from typing import Any

import msgspec

from truetally_core.formats.cells import ends_inside_cell, read_cells
from truetally_core.formats.columns import (
    COLUMNS,
    METERED_COLUMNS,
    PAIRS_COLUMNS,
    missing_columns,
    stray_added_columns,
)
from truetally_core.formats.entries import Skip
from truetally_core.formats.spellings import (
    VALUE_READERS,
    ResavedValue,
    check_not_rounded,
    exported_type,
)
from truetally_core.rows import IDENTIFIER_FIELDS, Rejection, is_identifier

Record = dict[str, Any]

NOT_UTF8 = Rejection("invalid_encoding", None, "the text is not UTF-8; save the file as UTF-8")
MISALIGNED = Rejection("invalid_csv", None, "the cells do not match the header's columns")
NOT_A_ROW = Skip("not_a_row", "the line is a note or a total, not an exported row")
MAX_LINES_IN_A_ROW = 100
MAX_LINES_ABOVE_HEADER = 100

_SEPARATORS = ",;\t|"
_NEVER_EMPTY = ("request_id", "ts", "voided")
# An id in a CSV file may start with a brace too.
_starts_json_object = re.compile(r'\s*\{\s*("|\}|$)').match
_match_fraction = re.compile(r"-?0([.,])[0-9]+").fullmatch
# The server quotes all text and no flag. A spreadsheet that saves the file does otherwise.
_has_bare_flag = re.compile(r",(true|false)(,|$)").search
_COLUMNS_BY_LETTERS = {name.replace("_", ""): name for name in (*COLUMNS, *METERED_COLUMNS)}


class UnreadableFile(ValueError):
    """Reading on could misread rows. The message names the line, the cause and the fix."""

    def __init__(self, line_number: int, cause: str) -> None:
        super().__init__(line_number, cause)

    def __str__(self) -> str:
        return "line {:,}: {}".format(*self.args)


def column_named(title: str) -> str | None:
    """Return the column that a header's cell names, whatever its case and word separators."""
    return _COLUMNS_BY_LETTERS.get(re.sub(r"[\s_-]", "", title.lower()))


class ExportReader:
    """Reads the lines of one file, in order.

    A file must have the `needed` columns. Records hold those and any `optional` ones.
    """

    def __init__(self, needed: Collection[str], optional: Collection[str] = ()) -> None:
        self._needed = needed
        self._wanted = {*needed, *optional}
        self._header: list[str | None] = []
        self._index: dict[str, int] = {}
        self._positions: list[tuple[str, int]] = []
        self._separator = ","
        self._decimal_mark: str | None = None
        # Set if the header is one that the server could have written.
        self._exported_header: str | None = None
        self._above_header: list[tuple[int, str]] = []
        self._unfinished: list[tuple[int, str]] = []
        # Whether people added columns of their own. Only those cells can span lines.
        self.has_other_columns = False

    @property
    def has_header(self) -> bool:
        """Whether a CSV header has been read."""
        return bool(self._header)

    def takes_as_csv(self, line: str) -> bool:
        """Return whether the line is for `read_csv`, as opposed to being a JSON object."""
        return bool(self._unfinished) or not _starts_json_object(line)

    def read_json(self, fields: Mapping[str, Any]) -> Record | Rejection:
        """Return the record of a decoded JSON line."""
        if missing := missing_columns(fields, self._needed):
            return Rejection("missing_field", missing[0], "is missing; an export always has it")
        record = {}
        for name, value in fields.items():
            if name not in COLUMNS:
                shown = name[:64].encode("unicode_escape").decode()
                return Rejection("unknown_field", shown, "is not a field of an export")
            if name in self._wanted:
                try:
                    record[name] = _read_json_value(name, value)
                except ResavedValue as error:
                    return Rejection("invalid_field", name, str(error))
        return record

    def read_csv(self, number: int, line: str) -> Record | Rejection | Skip | None:
        """Return the record of a CSV line, or None for a header, a title or an empty line.

        Raises `UnreadableFile`.
        """
        if as_exported := self._read_as_exported(line):
            return as_exported
        if self.has_other_columns:
            self._unfinished.append((number, line))
            line = " ".join(part for _, part in self._unfinished)
            if ends_inside_cell(line, self._separator):
                if len(self._unfinished) == MAX_LINES_IN_A_ROW:
                    self.finish()
                return None
            self._unfinished.clear()
        if (not self._header or "request" in line.lower()) and self._read_header(number, line):
            return None
        if not self._header:
            if line.strip() and len(self._above_header) < MAX_LINES_ABOVE_HEADER:
                self._above_header.append((number, line))
            return None
        cells = read_cells(line, self._separator)
        if not line.strip() or (cells and not any(cells)):
            return None
        if not self._fits_header(cells):
            return MISALIGNED
        record: Record = {name: cells[at] or None for name, at in self._positions}
        if self._cells_of(cells, "ts", "voided") == ["", ""]:
            return NOT_A_ROW
        self._restore_values(number, line, cells, record)
        return record

    def finish(self) -> None:
        """Raise `UnreadableFile` if the file ended inside a quoted cell."""
        if self._unfinished:
            cause = "a cell's opening quote is never closed. Close or remove it"
            raise UnreadableFile(self._unfinished[0][0], cause)

    def _read_as_exported(self, line: str) -> Record | None:
        """Read a line as the server wrote it, which is a JSON array but for its empty cells.

        Return None for any other line, and for one with a comma or an escape in its text.
        """
        is_plain = line.count(",") == len(self._header) - 1 and "\\" not in line and "'" not in line
        if self._exported_header is None or not is_plain:
            return None
        filled = line.replace(",,", ",null,").replace(",,", ",null,")
        array = f"[{filled}null]" if line.endswith(",") else f"[{filled}]"
        try:
            values = _array_decoder(self._exported_header)(array)
        except ValueError:
            return None
        record: Record = {name: values[at] for name, at in self._positions}
        for name in PAIRS_COLUMNS:
            if text := record.get(name):
                record[name] = VALUE_READERS[name](text, ".")
        return record

    def _read_header(self, number: int, line: str) -> bool:
        # Spreadsheets save with the separator of their locale.
        for separator in _SEPARATORS:
            header = [column_named(title) for title in read_cells(line, separator)]
            if self._is_header(header):
                break
        else:
            return False
        names = [name for name in header if name]
        if missing := missing_columns(names, self._needed):
            cause = f"the header lacks {', '.join(missing)}, which the rows' figures depend on"
            fix = "Use an export that has all its columns"
            if stray := stray_added_columns(names):
                fix += f", or, if you added {' and '.join(stray)} yourself, choose another heading"
            raise UnreadableFile(number, f"{cause}. {fix}")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise UnreadableFile(number, f"the header has {repeated[0]} twice. Delete one")
        self._header, self._separator = header, separator
        self._index = {name: at for at, name in enumerate(header) if name}
        self._positions = [(name, at) for name, at in self._index.items() if name in self._wanted]
        self._decimal_mark = "." if separator == "," else None
        self.has_other_columns = None in header
        is_exported = separator == "," and not self.has_other_columns and "voided" in names
        self._exported_header = ",".join(names) if is_exported else None
        self._check_no_row_above_header()
        return True

    def _is_header(self, header: list[str | None]) -> bool:
        if len(set(header)) > len(COLUMNS) / 2:
            return True
        # Joined files repeat the header, but a row too may hold the text "request_id".
        if self._header:
            return header == self._header
        return "request_id" in header and len(header) > 1

    def _check_no_row_above_header(self) -> None:
        """Sorting a sheet can move its header down among the rows."""
        for number, line in self._above_header:
            cells = read_cells(line, self._separator)
            values = self._cells_of(cells, *_NEVER_EMPTY) if self._fits_header(cells) else [""]
            if all(values) and is_identifier(values[0]) and not line.startswith("sep="):
                cause = "this looks like a row, but is above the header. Move or delete it"
                raise UnreadableFile(number, cause)
        self._above_header.clear()

    def _fits_header(self, cells: list[str]) -> bool:
        """Empty cells past the last column, or remarks left off the end, shift no value."""
        width = len(self._header)
        return not any(cells[width:]) and not any(self._header[len(cells) :])

    def _cells_of(self, cells: list[str], *names: str) -> list[str]:
        return [cells[self._index[name]] for name in names if name in self._index]

    def _restore_values(self, number: int, line: str, cells: list[str], record: Record) -> None:
        if self._decimal_mark != ",":
            for amount in self._cells_of(cells, "cost_usd", "saved_usd"):
                if fraction := _match_fraction(amount):
                    self._decimal_mark = fraction[1]
        try:
            for name, text in record.items():
                if text is None:
                    continue
                if read := VALUE_READERS.get(name):
                    record[name] = read(text, self._decimal_mark)
                elif name in IDENTIFIER_FIELDS and not (
                    f'"{text}"' in line and _has_bare_flag(line)
                ):
                    check_not_rounded(text)
        except ResavedValue as error:
            fix = "Use the file as it was exported, or open it with every column as text"
            raise UnreadableFile(number, f"{name} {text[:64]!r} {error}. {fix}") from None


@lru_cache(maxsize=16)
def _array_decoder(header: str) -> Callable[[str], tuple[object, ...]]:
    types = tuple(exported_type(METERED_COLUMNS.get(name, name)) for name in header.split(","))
    return msgspec.json.Decoder(GenericAlias(tuple, types)).decode


def _read_json_value(name: str, value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    # Some tools write a time as a number, of seconds, milliseconds or days.
    is_text = isinstance(value, str) or (name == "ts" and value is not None)
    if is_text and (read := VALUE_READERS.get(name)):
        return read(str(value).strip(), ".") if value != "" else None
    return value
