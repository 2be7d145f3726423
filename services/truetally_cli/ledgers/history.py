"""Read many transcripts as one history, in which each call counts once."""

import math
import multiprocessing
import pickle
import signal
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec

from truetally_cli.errors import Exit, Failure
from truetally_cli.ledgers.seen import SeenIds
from truetally_cli.ledgers.transcript_files import TranscriptReader, find_files
from truetally_core.formats.lines import Parsed
from truetally_core.transcripts.calls import Call, Calls

# No response takes this long between two content blocks.
ABANDONED_AFTER_SECONDS = 3600
# Below this, starting other processes costs more than it saves.
SHARE_FROM_BYTES = 16 * 1024 * 1024
READING_PROCESSES = 2
MAX_FILES_AHEAD = 32
_ENDINGS = (".jsonl", ".jsonl.gz", ".jsonl.zst")

_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(list[Call]).decode

# A file's name, and rows of that file.
Batch = tuple[str, Parsed]


class History:
    """The calls in some transcripts and folders of transcripts."""

    def __init__(self, places: Sequence[Path]) -> None:
        self.places = places
        self.repeated_calls = 0
        self._ids, self._fingerprints = SeenIds(), SeenIds()
        self._readers: dict[Path, TranscriptReader] = {}

    def files(self) -> list[Path]:
        """Return the files that are there now."""
        return find_files(self.places, _ENDINGS)

    def read(self, *, with_unfinished: bool) -> Iterator[Batch]:
        """Yield all rows. A message that is still being written is partial, or else skipped."""
        before = math.inf if with_unfinished else time.time() - ABANDONED_AFTER_SECONDS
        yield from self._once_each(_read_files(self.files(), before))

    def poll(self) -> Iterator[Batch]:
        """Yield the rows of the calls that have ended since the last poll, in new files too."""
        known, before = self._readers, time.time() - ABANDONED_AFTER_SECONDS
        self._readers = {path: known.get(path) or TranscriptReader(path) for path in self.files()}
        yield from self._once_each(
            (str(path), found)
            for path, reader in self._readers.items()
            for found in reader.read(before, is_last_read=False)
        )

    def _once_each(self, batches: Iterable[tuple[str, Calls]]) -> Iterator[Batch]:
        """Leave out copies. Partial calls come last, since another file may have more of them."""
        most_output: dict[int, int] = {}
        # Some versions of Claude Code mark no message as ended, so there can be very many.
        with tempfile.SpooledTemporaryFile(1024 * 1024) as postponed:
            for name, found in batches:
                whole, partial = [], []
                for call in self._without_copies(found.calls):
                    if call.row and call.row.partial:
                        key, output = hash(call.row.request_id), call.row.billed_output_tokens or 0
                        most_output[key] = max(output, most_output.get(key, 0))
                        partial.append(call)
                    else:
                        whole.append(call)
                if partial:
                    pickle.dump((name, _pack(partial)), postponed)
                if (parsed := self._first_seen(whole, Parsed(left_out=found.left_out))) != Parsed():
                    yield name, parsed
            end = postponed.tell()
            postponed.seek(0)
            while postponed.tell() < end:
                name, packed = pickle.load(postponed)
                fullest = (
                    call
                    for call in _unpack(packed)
                    if call.row
                    and call.row.billed_output_tokens == most_output[hash(call.row.request_id)]
                )
                if (parsed := self._first_seen(fullest, Parsed())).rows:
                    yield name, parsed

    def _without_copies(self, calls: list[Call]) -> Iterator[Call]:
        """Leave out the calls that another file has under another id."""
        for call in calls:
            if call.may_be_copy and call.fingerprint and call.fingerprint in self._fingerprints:
                self.repeated_calls += call.row is not None
                continue
            # A copy that was cut short must not hide the whole call.
            if call.fingerprint and not (call.may_be_copy and call.row and call.row.partial):
                self._fingerprints.add(call.fingerprint)
            yield call

    def _first_seen(self, calls: Iterable[Call], parsed: Parsed) -> Parsed:
        for call in calls:
            if call.row is None:
                continue
            if self._ids.add(call.row.request_id):
                parsed.rows.append(call.row)
                parsed.row_lines.append(call.line)
            else:
                self.repeated_calls += 1
        return parsed


def _read_files(paths: list[Path], abandoned_before: float) -> Iterator[tuple[str, Calls]]:
    """Yield the calls of the files, in order. Other processes read a large history."""
    if len(paths) < 2 or not _is_large(paths):
        for path in paths:
            for found in TranscriptReader(path).read(abandoned_before, is_last_read=True):
                yield str(path), found
        return
    # This process answers Ctrl-C, and then ends the others.
    ignore_interrupts = (signal.SIGINT, signal.SIG_IGN)
    with multiprocessing.Pool(READING_PROCESSES, signal.signal, ignore_interrupts) as pool:
        tasks = (pool.apply_async(_read_packed, (path, abandoned_before)) for path in paths)
        started = deque(islice(tasks, MAX_FILES_AHEAD))
        for path in paths:
            result = started.popleft().get()
            started.extend(islice(tasks, 1))
            if isinstance(result, tuple):
                raise Failure(*result)
            for packed, found in result:
                yield str(path), Calls(_unpack(packed), found.left_out)


def _is_large(paths: list[Path]) -> bool:
    size = 0
    for path in paths:
        with suppress(OSError):
            size += path.stat().st_size
        if size >= SHARE_FROM_BYTES:
            return True
    return False


def _read_packed(
    path: Path, abandoned_before: float
) -> list[tuple[bytes, Calls]] | tuple[str, Exit]:
    """Return a file's calls in a form that is quick to pass on, or else a failure's arguments."""
    try:
        batches = TranscriptReader(path).read(abandoned_before, is_last_read=True)
        return [(_pack(found.calls), Calls(left_out=found.left_out)) for found in batches]
    except Failure as failure:
        return failure.message, Exit(failure.exit_code)
