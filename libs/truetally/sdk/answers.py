"""Find the billed usage in what a provider sends back, as the caller reads it."""

import json
import weakref
from collections.abc import AsyncIterator, Iterator
from typing import Any

from truetally.sdk.call import Call
from truetally_core.formats.provider_usage import part_of


def observe(result: object, call: Call, hide_usage_chunk: bool) -> None:
    """`result` is a parsed answer, a stream, or one of an SDK's raw responses."""
    response = getattr(result, "http_response", None) or getattr(result, "response", None)
    if not hasattr(response, "iter_bytes"):
        call.name_model(part_of(result, "model"))
        call.answered(part_of(result, "usage"))
    else:
        _tap(response, UsageReader(call, hide_usage_chunk))


class UsageReader:
    """Reads server-sent events, or one JSON object."""

    def __init__(self, call: Call, hide_usage_chunk: bool) -> None:
        self.is_events = False
        self._call = call
        self._hide_usage_chunk = hide_usage_chunk
        self._unread = bytearray()
        self._usage: dict[str, object] = {}
        self._failed = False

    def feed(self, chunk: bytes) -> bytes:
        """Gives the bytes to pass on."""
        self._unread += chunk
        if not self.is_events:
            return chunk
        end = self._unread.rfind(b"\n", len(self._unread) - len(chunk)) + 1
        lines = self._unread[:end].splitlines(keepends=True)
        del self._unread[:end]
        shown = [line for line in lines if self._read_line(line)]
        return b"".join(shown) if self._hide_usage_chunk else chunk

    def held_back(self) -> bytes:
        return bytes(self._unread) if self.is_events and self._hide_usage_chunk else b""

    def fail(self) -> None:
        self._failed = True

    def finish(self) -> None:
        if self.is_events:
            self._read_line(self._unread)
        else:
            self._read_object(self._unread)
        self._call.answered(None if self._failed else self._usage)

    def _read_line(self, line: bytearray) -> bool:
        """False for the chunk that carries only usage."""
        if not line.startswith(b"data:") or not (b'"usage"' in line or b'"error"' in line):
            return True
        event = self._read_object(line[5:])
        return not (event.get("usage") and not event.get("choices"))

    def _read_object(self, data: bytearray) -> dict[str, Any]:
        try:
            event = json.loads(data)
        except (ValueError, RecursionError):
            return {}
        if not isinstance(event, dict):
            return {}
        answer = event.get("message") or event.get("response") or event
        self._failed |= bool(event.get("type") == "error" or part_of(answer, "error"))
        self._call.name_model(part_of(answer, "model"))
        if isinstance(usage := part_of(answer, "usage"), dict):
            # Later events give running totals, and null for what has not changed.
            self._usage |= {name: value for name, value in usage.items() if value is not None}
        return event


def _tap(response: Any, reader: UsageReader) -> None:
    """Every way to read or close an httpx response goes through the four methods replaced here."""
    reader.is_events = "text/event-stream" in response.headers.get("content-type", "")
    if response.is_closed and not reader.is_events:
        reader.feed(response.content)
        reader.finish()
        return
    finish = weakref.finalize(response, reader.finish)
    iter_bytes, aiter_bytes = response.iter_bytes, response.aiter_bytes
    close, aclose = response.close, response.aclose
    # httpx closes a response before it hands over the last bytes.
    reading = False

    def tapped_iter_bytes(*args: Any, **kwargs: Any) -> Iterator[bytes]:
        nonlocal reading
        try:
            reading = True
            for chunk in iter_bytes(*args, **kwargs):
                reading = False
                yield reader.feed(chunk)
                reading = True
            yield reader.held_back()
        except Exception:
            reader.fail()
            raise
        finally:
            finish()

    async def tapped_aiter_bytes(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        nonlocal reading
        try:
            reading = True
            async for chunk in aiter_bytes(*args, **kwargs):
                reading = False
                yield reader.feed(chunk)
                reading = True
            yield reader.held_back()
        except Exception:
            reader.fail()
            raise
        finally:
            finish()

    def tapped_close() -> None:
        if not reading:
            finish()
        close()

    async def tapped_aclose() -> None:
        if not reading:
            finish()
        await aclose()

    response.iter_bytes, response.aiter_bytes = tapped_iter_bytes, tapped_aiter_bytes
    response.close, response.aclose = tapped_close, tapped_aclose
