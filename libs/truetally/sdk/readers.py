"""Find a call's usage in the body of its response, in each format that providers send."""

import base64
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from truetally.sdk.call import Call
from truetally.sdk.streams import StreamedResponse
from truetally.sdk.tap import BodyReader, http_response_of, tap


def observe(result: object, call: Call, *, choices: int = 1, hide_usage: bool = False) -> None:
    """Give the call its response: a parsed one now, a stream or a raw one as it is read.

    `choices` and `hide_usage` are for Chat streams; see `EventStreamReader`.
    """
    response = http_response_of(result)
    if response is None:
        call.set_response(result)
        return
    content_type = response.headers.get("content-type", "")
    if "text/event-stream" in content_type:
        tap(response, EventStreamReader(call, choices, hide_usage))
    elif "amazon.eventstream" in content_type:
        tap(response, BedrockStreamReader(call))
    elif content_type.startswith(("audio/", "video/")):
        call.set_response(None)
    else:
        tap(response, JsonReader(call.set_response))


def when_read(result: object, use: Callable[[object], None]) -> None:
    """Pass on a response that is one JSON object: a parsed one now, a raw one once it is read."""
    if response := http_response_of(result):
        tap(response, JsonReader(use))
    else:
        use(result)


def json_object(data: bytes | bytearray) -> dict[str, Any]:
    """Return the JSON object in the data, or an empty one if it holds anything else."""
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


class LineSplitter:
    """Cuts a body's chunks into whole lines."""

    def __init__(self) -> None:
        self.unfinished = bytearray()

    def split(self, chunk: bytes) -> list[bytearray]:
        """Return the lines that this chunk completes, with their endings."""
        self.unfinished += chunk
        end = self.unfinished.rfind(b"\n", len(self.unfinished) - len(chunk)) + 1
        lines = self.unfinished[:end].splitlines(keepends=True)
        del self.unfinished[:end]
        return lines


class JsonReader(BodyReader):
    """Reads a response that is one JSON object."""

    def __init__(self, use: Callable[[object], None]) -> None:
        self._use = use
        self._body = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        self._body += chunk
        return chunk

    def finish(self) -> None:
        self._use(json_object(self._body))


class EventStreamReader(BodyReader):
    """Reads server-sent events.

    A Chat stream sends its usage just after the chunk that finishes the last of its `choices`, and
    many callers stop reading at that chunk. So it is held back until the usage has been read.
    With `hide_usage` the caller never gets the usage chunk, which it did not ask for.
    """

    def __init__(self, call: Call, choices: int, hide_usage: bool) -> None:
        self._call = call
        self._hide_usage = hide_usage
        self._stream = StreamedResponse(choices)
        self._lines = LineSplitter()
        self._held = bytearray()
        self._has_ended = False

    def feed(self, chunk: bytes) -> bytes:
        ready = bytearray()
        for line in self._lines.split(chunk):
            event = self._read_line(line)
            if not (self._hide_usage and event.get("usage") and not event.get("choices")):
                self._held += line
            if self._has_ended or not self._stream.awaits_only_usage:
                ready += self._held
                self._held.clear()
        return bytes(ready)

    def release(self) -> bytes:
        return bytes(self._held + self._lines.unfinished)

    def finish(self) -> None:
        self._read_line(self._lines.unfinished)
        self._call.set_response(self._stream.response, is_whole=self._stream.has_final_usage)

    def _read_line(self, line: bytearray) -> dict[str, Any]:
        if not line.startswith(b"data:"):
            return {}
        data = line[5:].strip()
        event = json_object(data)
        self._has_ended |= data == b"[DONE]" or bool(event.get("error"))
        self._stream.add(event)
        return event


class BedrockStreamReader(BodyReader):
    """Reads Anthropic's events from AWS's binary frames."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._stream = StreamedResponse()
        self._frames: Any = None

    def feed(self, chunk: bytes) -> bytes:
        # The SDK reports a damaged frame or a missing botocore itself. The row is then partial.
        with suppress(Exception):
            if self._frames is None:
                from botocore.eventstream import EventStreamBuffer  # type: ignore[import-untyped]

                self._frames = EventStreamBuffer()
            self._frames.add_data(chunk)
            for frame in self._frames:
                event = base64.b64decode(json_object(frame.payload).get("bytes", ""))
                self._stream.add(json_object(event))
        return chunk

    def finish(self) -> None:
        self._call.set_response(self._stream.response, is_whole=self._stream.has_final_usage)
