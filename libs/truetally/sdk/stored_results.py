"""Record the results that are fetched later than their request: batches and background responses.

Each is recorded under the provider's id for it, so fetching it again adds nothing to any total.
"""

import re
from collections import OrderedDict
from collections.abc import Callable
from functools import partial

from truetally.batch_holds import ENDED_STATUSES, release_batch
from truetally.sdk.call import Call, Metering
from truetally.sdk.readers import LineSplitter, json_object, observe, when_read
from truetally.sdk.tap import BodyReader, http_response_of, tap
from truetally_core.formats.usage_names import part_of

_MAX_REMEMBERED_FILES = 10_000

is_anthropic_batch_results = re.compile(r"/v1/messages/batches/([^/]+)/results").search
_is_file_content = re.compile(r"/files/([^/]+)/content").fullmatch
_is_openai_batch = re.compile(r"/batches(/[^/]+)?").fullmatch
_is_stored_response = re.compile(r"/responses/(?!compact|input_tokens)[^/]+(/cancel)?").fullmatch
# OpenAI's results do not name their batch, so this has the batch of each file that one named.
_batch_by_file: OrderedDict[str, str] = OrderedDict()


def observer_for(metering: Metering, path: str) -> Callable[[object], None] | None:
    """Return a function that records the result of a request to this path, if it may hold any."""
    path = path.partition("?")[0]
    if batch := is_anthropic_batch_results(path):
        return partial(_observe_batch, metering, batch[1])
    if file := _is_file_content(path):
        return partial(_observe_batch, metering, _batch_by_file.get(file[1]))
    if _is_openai_batch(path):
        return lambda result: when_read(result, partial(_note_ended_batch, metering))
    if _is_stored_response(path):
        return lambda result: observe(result, _BackgroundFetch(metering, usage_only=True))
    return None


def is_billed_result(entry: object) -> bool:
    """Return whether a line of a batch's results is billed. Failed and expired ones are not."""
    succeeded = part_of(entry, "result", "type") == "succeeded"
    return bool(succeeded or part_of(entry, "response", "body", "usage"))


def _note_ended_batch(metering: Metering, batch: object) -> None:
    if part_of(batch, "status") not in ENDED_STATUSES:
        return
    batch_id, file_id = str(part_of(batch, "id")), part_of(batch, "output_file_id")
    if not file_id:
        release_batch(metering.recorder, batch_id, metering.labels.get("member"))
        return
    _batch_by_file[str(file_id)] = batch_id
    if len(_batch_by_file) > _MAX_REMEMBERED_FILES:
        _batch_by_file.popitem(last=False)


def _observe_batch(metering: Metering, batch_id: str | None, result: object) -> None:
    reader = _BatchReader(metering, batch_id)
    if isinstance(result, str):
        reader.feed(result.encode(errors="replace"))
        reader.release()
        reader.finish()
    elif response := http_response_of(result):
        tap(response, reader)


class _BackgroundFetch(Call):
    """Records a fetched response only if it ran in the background."""

    def set_response(self, response: object, *, is_whole: bool = True) -> None:
        # Any other stored response was recorded when it was made.
        if part_of(response, "background"):
            super().set_response(response, is_whole=is_whole)


class _BatchReader(BodyReader):
    """Reads a batch's results, one JSON object to a line. It ignores any other file."""

    def __init__(self, metering: Metering, batch_id: str | None) -> None:
        self._metering, self._batch_id = metering, batch_id
        self._models: set[str] = set()
        self._is_whole = False
        self._lines = LineSplitter()
        self._is_other_file = False

    def feed(self, chunk: bytes) -> bytes:
        if not self._is_other_file:
            for line in self._lines.split(chunk):
                self._read_line(line)
            self._is_other_file |= self._lines.unfinished[:1] not in b"{\r"
        return chunk

    def release(self) -> bytes:
        self._is_whole = True
        return b""

    def finish(self) -> None:
        self._read_line(self._lines.unfinished)
        # Results that were left unread have no rows, so the holds still stand for them.
        if self._batch_id and self._is_whole:
            member = self._metering.labels.get("member")
            release_batch(self._metering.recorder, self._batch_id, member, len(self._models))

    def _read_line(self, line: bytearray) -> None:
        if self._is_other_file or not line.strip():
            return
        entry = json_object(line)
        self._is_other_file = "custom_id" not in entry
        if is_billed_result(entry):
            self._models.add(str(part_of(entry, "result", "message", "model")))
            Call(self._metering, usage_only=True).set_response(entry)
