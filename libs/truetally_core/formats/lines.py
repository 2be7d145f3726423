"""Turn the lines of a ledger file into rows, whichever format each is in."""

import json
import re
from collections.abc import Callable

import msgspec

from truetally_core.formats import export, own, parsec
from truetally_core.formats.cells import read_cells
from truetally_core.formats.entries import Entry, Skip
from truetally_core.formats.tokenade import TokenadeFile, is_tokenade
from truetally_core.rows import Rejection, Row, parse_row

TORN = Skip("torn", "the line was cut short while it was being written")
NOT_JSON = Rejection("invalid_json", None, "the line is not valid JSON")
MISALIGNED = Rejection("invalid_csv", None, "the cells do not match the header's columns")

_check_syntax = msgspec.json.Decoder(msgspec.Raw).decode
# Where each format's writer starts a row. After a crash, the next row follows on the same line.
_split_at_rows = re.compile(r'(?=\{ ?"(?:request_id|contract_version|ts)")').split
_MAX_PIECES = 100


class Parsed(msgspec.Struct):
    """`row_lines` has the line number of each of `rows`. Empty lines appear nowhere."""

    rows: list[Row] = []
    row_lines: list[int] = []
    left_out: list[tuple[int, Rejection | Skip]] = []


class LineParser:
    """Takes the lines of one file, in order. Files joined end to end may mix formats."""

    def __init__(self, file_name: str) -> None:
        # The formats seen so far, by the names that users know.
        self.formats: set[str] = set()
        self.next_line = 1
        self._tokenade = TokenadeFile(file_name)
        self._csv: tuple[list[str], str] | None = None
        # The one-pass decoder of the latest line's format. It refuses lines of any other.
        self._decode: Callable[[bytes], Row | Skip] | None = None

    def parse(self, block: bytes) -> Parsed:
        """A block ends at the end of a line, or of the file."""
        parsed = Parsed()
        lines = block.splitlines()
        add_row, add_line = parsed.rows.append, parsed.row_lines.append
        for number, line in enumerate(lines, self.next_line):
            try:
                quick = self._decode(line) if self._decode else None
            except (ValueError, RecursionError):
                quick = None
            if isinstance(quick, Row):
                add_row(quick)
                add_line(number)
                continue
            for entry in self._entries(line) if quick is None else (quick,):
                if isinstance(entry, Row):
                    add_row(entry)
                    add_line(number)
                else:
                    parsed.left_out.append((number, entry))
        self.next_line += len(lines)
        if lines and not block.endswith((b"\n", b"\r")):
            self.next_line -= 1
            cut_short = [(self.next_line, why) for why in (MISALIGNED, export.VOID_UNCLEAR)]
            if self._csv and parsed.left_out and parsed.left_out[-1] in cut_short:
                parsed.left_out[-1] = (self.next_line, TORN)
        return parsed

    def _entries(self, line: bytes) -> tuple[Entry, ...]:
        # A power cut can leave zeros where a line was meant to be.
        text = line.decode("utf-8-sig", "surrogateescape").strip("\0 ")
        if not text.strip():
            return ()
        if not text.lstrip().startswith("{") and (entries := self._csv_entries(text)) is not None:
            return entries
        entry = self._json_entry(text)
        if entry in (TORN, NOT_JSON) and text.startswith("{"):
            pieces = [piece.strip("\0\ufeff") for piece in _split_at_rows(text) if piece]
            if 1 < len(pieces) <= _MAX_PIECES:
                return tuple(map(self._json_entry, pieces))
        return (entry,)

    def _json_entry(self, text: str) -> Entry:
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return TORN if _is_cut_short(text) else NOT_JSON
        if not isinstance(value, dict):
            return parse_row(value)
        if parsec.is_parsec(value):
            self._note("parsec", parsec.decode_parsec)
            return parsec.parse_parsec(value)
        if is_tokenade(value):
            self._note("Tokenade", self._tokenade.decode)
            return self._tokenade.parse(value)
        if export.is_export(value):
            self._note("export", export.decode_export)
            return export.parse_export(value)
        if own.is_own(value):
            self._note("Truetally", own.decode_own)
        return parse_row(value)

    def _csv_entries(self, text: str) -> tuple[Entry, ...] | None:
        """None for a line that is no part of a CSV export."""
        if "received_at" in text.lower():
            # Spreadsheets save with the separator of their locale.
            for separator in ",;\t":
                columns = [name.lower() for name in _cells(text, separator)]
                if export.is_export(columns):
                    self._note("CSV export", None)
                    self._csv = columns, separator
                    return ()
        if self._csv is None:
            return None
        columns, separator = self._csv
        cells = _cells(text, separator)
        if cells and not any(cells):
            return ()
        if len(cells) != len(columns):
            return (MISALIGNED,)
        return (export.parse_csv_cells(columns, cells),)

    def _note(self, name: str, decode: Callable[[bytes], Row | Skip] | None) -> None:
        self.formats.add(name)
        self._decode = decode


def is_whole_json(line: bytes) -> bool:
    return line.rstrip(b" ").endswith(b"}") and not _is_cut_short(
        line.decode("utf-8-sig", "replace")
    )


def _is_cut_short(text: str) -> bool:
    try:
        # A number that stops at its sign or point would be reported as malformed.
        _check_syntax(text.rstrip(".eE+-").encode("utf-8", "replace"))
    except (msgspec.DecodeError, RecursionError) as error:
        return text.startswith("{") and "truncated" in str(error)
    return False


def _cells(text: str, separator: str) -> list[str]:
    try:
        return read_cells(text, separator, strict=False)
    except ValueError:
        return []
