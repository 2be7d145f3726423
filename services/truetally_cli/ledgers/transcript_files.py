"""Find the transcripts of coding agents, and read the calls of one as it grows."""

import gzip
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedIOBase, BufferedReader, FileIO
from itertools import islice
from pathlib import Path

from truetally_cli.ledgers.blocks import GZIP_MARK, errors_as_failures
from truetally_core.formats.entries import Skip
from truetally_core.rows import Rejection
from truetally_core.transcripts.calls import Calls, Parser
from truetally_core.transcripts.detection import parser_for

# A longer line is held whole only if its start says that it may have counts.
LINE_START_BYTES = 1024 * 1024
MAX_LINE_BYTES = 32 * 1024 * 1024
BATCH_CALLS = 2000
UNFINISHED = Skip("unfinished", "the message is still being written; a later import will take it")
TOO_LONG = Rejection("line_too_long", None, "the line is over 32 MiB")
_ZSTD_MARK = b"\x28\xb5\x2f\xfd"
_BUFFER_BYTES = 128 * 1024
_COMPARED_BYTES = 256
_LINES_TO_RECOGNISE = 5


def claude_code_folders() -> list[Path]:
    """Return the folders in which Claude Code keeps transcripts, whether or not they exist."""
    if configured := os.environ.get("CLAUDE_CONFIG_DIR"):
        return [Path(configured).expanduser() / "projects"]
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return [Path.home() / ".claude" / "projects", config / "claude" / "projects"]


def codex_folders() -> list[Path]:
    """Return the folders in which Codex keeps session files, whether or not they exist."""
    home = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()
    return [home / "sessions", home / "archived_sessions"]


def is_transcript(path: Path) -> bool:
    """Return whether the path is a file that Claude Code or Codex wrote. A pipe never is."""
    if not path.is_file():
        return False
    with errors_as_failures(str(path)), _open(path) as file:
        lines = iter(partial(file.readline, LINE_START_BYTES), b"")
        return any(map(parser_for, islice(lines, _LINES_TO_RECOGNISE)))


def find_files(places: Iterable[Path], endings: tuple[str, ...]) -> list[Path]:
    """Return these files, and those with one of the endings in these folders, originals first.

    Sessions come before their subagents. Codex's names start with the time, so forks come later.
    """
    found = set()
    for place in places:
        if place.is_file():
            found.add(place)
        for folder, _, names in os.walk(place, onerror=_raise_unless_missing):
            found.update(Path(folder, name) for name in names if name.endswith(endings))
    return sorted(found, key=lambda path: (path.name.startswith("agent-"), path.name, str(path)))


def _raise_unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        with errors_as_failures(error.filename):
            raise error


@contextmanager
def _open(path: Path) -> Iterator[BufferedIOBase]:
    with BufferedReader(FileIO(path), _BUFFER_BYTES) as file:
        start = file.peek(len(_ZSTD_MARK))
        if start.startswith(_ZSTD_MARK):
            # Imported here, since few histories have such files.
            from truetally_cli.ledgers.zstd_files import unpacked

            with unpacked(file, str(path)) as content:
                yield content
        else:
            yield gzip.GzipFile(fileobj=file) if start.startswith(GZIP_MARK) else file


class TranscriptReader:
    """Reads one transcript. It keeps no file open, because a machine has thousands of them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._version: tuple[int, int] | None = None
        self._start_over()

    def read(self, abandoned_before: float, *, is_last_read: bool) -> Iterator[Calls]:
        """Yield the calls since the last read. `Parser.flush` explains `abandoned_before`."""
        with errors_as_failures(str(self._path)):
            try:
                status = self._path.stat()
                if self._version != (version := (status.st_size, status.st_mtime_ns)):
                    self._version = version
                    with _open(self._path) as file:
                        yield from self._read_new_lines(file, is_last_read)
            except FileNotFoundError:
                pass  # Both tools delete or move old files at any time.
        if self._parser:
            unfinished = self._parser.flush(self._found, abandoned_before)
            if is_last_read:
                self._found.left_out += [(number, UNFINISHED) for number in unfinished]
        if self._found.calls or self._found.left_out:
            yield self._take_found()

    def _start_over(self) -> None:
        self._parser: Parser | None = None
        self._found = Calls()
        self._offset = self._lines = 0
        self._last_bytes = b""

    def _take_found(self) -> Calls:
        found, self._found = self._found, Calls()
        return found

    def _read_new_lines(self, file: BufferedIOBase, is_last_read: bool) -> Iterator[Calls]:
        file.seek(self._offset - len(self._last_bytes))
        if file.read(len(self._last_bytes)) != self._last_bytes:
            self._start_over()
            file.seek(0)
        parser, found, number = self._parser, self._found, self._lines
        unread_bytes, last_line = 0, self._last_bytes
        for line in iter(partial(file.readline, LINE_START_BYTES), b""):
            is_wanted = parser is None or not parser.is_irrelevant(line)
            ending = line
            if not line.endswith(b"\n"):
                start = file.tell() - len(line)
                line, ending = _rest_of_line(file, line, is_wanted)
                if not (is_last_read or ending.endswith(b"\n")):
                    unread_bytes = file.tell() - start
                    break
            number, last_line = number + 1, ending
            if not is_wanted:
                continue
            if len(line) > MAX_LINE_BYTES:
                found.left_out.append((number, TOO_LONG))
            elif parser := parser or parser_for(line):
                parser.add(number, line, found)
            if len(found.calls) + len(found.left_out) >= BATCH_CALLS:
                yield self._take_found()
                found = self._found
        self._parser, self._lines = parser, number
        self._offset, self._last_bytes = file.tell() - unread_bytes, last_line[-_COMPARED_BYTES:]


def _rest_of_line(file: BufferedIOBase, start: bytes, is_wanted: bool) -> tuple[bytes, bytes]:
    """Read to the end of a line. Return as much of it as is needed, and its last piece."""
    pieces, last = [start], start
    while not last.endswith(b"\n") and (piece := file.readline(LINE_START_BYTES)):
        last = piece
        if is_wanted and len(pieces) <= MAX_LINE_BYTES // LINE_START_BYTES:
            pieces.append(piece)
    return b"".join(pieces), last
