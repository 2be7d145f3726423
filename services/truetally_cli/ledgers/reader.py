"""Read a ledger file, plain or gzipped, a block of rows at a time."""

import gzip
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import click

from truetally_cli.display import plain, warn
from truetally_cli.errors import Exit, Failure
from truetally_core.formats.lines import TORN, LineParser, Parsed, is_whole_json

STDIN = Path("-")
# Work on this machine is quickest in blocks that fit the processor's cache.
BLOCK_BYTES = 128 * 1024
MAX_LINE_BYTES = 1024 * 1024
EXPECTED = (
    "Expected JSON Lines in UTF-8 (one row a line) from Truetally, parsec or Tokenade, "
    "or a Truetally export; any of them may be gzipped"
)
_GZIP_MARK = b"\x1f\x8b"
_LANDMARK_BYTES = 256


def ledger_arguments(*, required: bool) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Adds the argument `files` and the option `stdin_name`, which `LedgerReader` takes."""
    file = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
    files = click.argument("files", nargs=-1, required=required, type=file)
    stdin_name = click.option(
        "--stdin-name",
        metavar="NAME",
        help="The file that - stands for. Tokenade's file names say what their rows are.",
    )
    return lambda command: files(stdin_name(command))


def read_ledger(path: Path, stdin_name: str | None = None) -> Iterator[Parsed]:
    """Every line of a file, or of standard input for `-`. Raises `Failure` for any other kind."""
    with LedgerReader(path, stdin_name, BLOCK_BYTES) as reader:
        yield from reader.read()


def name_of(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


class LedgerReader:
    def __init__(self, path: Path, stdin_name: str | None, block_bytes: int) -> None:
        self.name = name_of(path)
        self._path = path
        self._stdin_name = stdin_name
        self._block_bytes = block_bytes
        with self._explained():
            self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    @property
    def position_bytes(self) -> int:
        """How far into the file on disk reading has come. 0 for a pipe."""
        return self._file.tell() if self._file.seekable() else 0

    def read(self) -> Iterator[Parsed]:
        """To the end of the file, an unfinished last line included."""
        with self._explained():
            yield from self._whole_lines(self._stream.read)
            yield from self._last_line()

    def poll(self) -> Iterator[Parsed]:
        """The lines added since the last call. A file that was replaced or rewritten starts over.

        On a pipe this waits for lines until the writer closes it.
        """
        if self._stream is not self._file or not self._file.seekable():
            with self._explained():
                yield from self._whole_lines(self._stream.read1)
                yield from self._last_line()
            return
        with self._explained():
            replaced = self._is_replaced()
            rewritten = self._landmark_now() != self._landmark
            if not rewritten:
                yield from self._whole_lines(self._file.read)
                # A last line without its ending is complete if it parses.
                if replaced or is_whole_json(self._tail):
                    yield from self._last_line()
            if (replaced or rewritten) and self._path != STDIN and self._path.exists():
                self._file.close()
                self._open()

    def _open(self) -> None:
        if self._path == STDIN:
            self._file = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
            # A redirect from a file, unlike a pipe, still has the file's name.
            file_name = self._stdin_name or Path("/dev/stdin").resolve().name
        else:
            self._file = self._path.open("rb")
            file_name = self._path.name
        gzipped = self._file.peek(2).startswith(_GZIP_MARK)
        self._stream = gzip.GzipFile(fileobj=self._file) if gzipped else self._file
        self._parser = LineParser(file_name)
        self._unnamed = self._path == STDIN and not self._stdin_name and not self._file.seekable()
        self._tail = self._landmark = b""

    def _whole_lines(self, read: Callable[[int], bytes]) -> Iterator[Parsed]:
        while data := read(self._block_bytes):
            self._landmark = (self._landmark + data[-_LANDMARK_BYTES:])[-_LANDMARK_BYTES:]
            block, ending, self._tail = (self._tail + data).rpartition(b"\n")
            if ending:
                yield self._parse(block + ending)
            if len(self._tail) > MAX_LINE_BYTES:
                raise self._failure(f"has a line over 1 MiB (line {self._parser.next_line:,})")

    def _last_line(self) -> Iterator[Parsed]:
        if self._tail:
            block, self._tail = self._tail, b""
            yield self._parse(block)

    def _parse(self, block: bytes) -> Parsed:
        if not self._parser.formats and block.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"["):
            raise self._failure("is no ledger (`jq -c '.[]'` turns a JSON array into one)")
        parsed = self._parser.parse(block)
        # A lone torn line is a ledger that has only just begun.
        if not self._parser.formats and [why for _, why in parsed.left_out] not in ([], [TORN]):
            raise self._failure("is no ledger")
        if self._unnamed and "Tokenade" in self._parser.formats:
            self._unnamed = False
            warn("Reading Tokenade's rows as gain.jsonl. For its other files, use --stdin-name.")
        return parsed

    def _is_replaced(self) -> bool:
        try:
            return not os.path.samestat(self._path.stat(), os.fstat(self._file.fileno()))
        except FileNotFoundError:
            return False

    def _landmark_now(self) -> bytes:
        """What the file holds where the last bytes read came from."""
        size = len(self._landmark)
        return os.pread(self._file.fileno(), size, self._file.tell() - size)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            message = f"{self.name} is a damaged gzip file: {error}."
            raise Failure(plain(message), Exit.USAGE) from None
        except OSError as error:
            message = f"Cannot read {self.name}: {error.strerror}."
            raise Failure(plain(message), Exit.USAGE) from None

    def _failure(self, fault: str) -> Failure:
        return Failure(plain(f"{self.name} {fault}. {EXPECTED}."), Exit.USAGE)
