"""Watch the body of an HTTP response while the caller reads it."""

import weakref
from collections.abc import AsyncIterator, Iterator
from typing import Any


class BodyReader:
    """Sees each chunk of a body before the caller does. This base class ignores them."""

    def feed(self, chunk: bytes) -> bytes:
        """Read a chunk, and return the bytes that the caller gets now."""
        return chunk

    def release(self) -> bytes:
        """Return the bytes that were held back from the caller."""
        return b""

    def finish(self) -> None:
        """Record what was read. The body ended, broke or was abandoned."""


def http_response_of(result: object) -> Any:
    """Return the HTTP response behind an SDK's stream or raw response, or None if it has none."""
    response = getattr(result, "http_response", None) or getattr(result, "response", None)
    return response if hasattr(response, "iter_bytes") else None


def tap(response: Any, reader: BodyReader) -> None:
    """Pass the response's body through the reader, and finish the reader exactly once.

    Every way to read or close an httpx response goes through the four methods replaced here.
    """
    if response.is_closed:
        reader.feed(response.content)
        reader.release()
        reader.finish()
        return
    finish = weakref.finalize(response, reader.finish)
    iter_bytes, aiter_bytes = response.iter_bytes, response.aiter_bytes
    close, aclose = response.close, response.aclose
    # httpx closes a response before it hands over the last bytes, which is too early to finish.
    is_reading = False

    def tapped_iter_bytes(*args: Any, **kwargs: Any) -> Iterator[bytes]:
        nonlocal is_reading
        try:
            is_reading = True
            for chunk in iter_bytes(*args, **kwargs):
                is_reading = False
                yield reader.feed(chunk)
                is_reading = True
            yield reader.release()
        except Exception:
            finish()
            yield reader.release()
            raise
        finally:
            finish()

    async def tapped_aiter_bytes(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        nonlocal is_reading
        try:
            is_reading = True
            async for chunk in aiter_bytes(*args, **kwargs):
                is_reading = False
                yield reader.feed(chunk)
                is_reading = True
            yield reader.release()
        except Exception:
            finish()
            yield reader.release()
            raise
        finally:
            finish()

    def tapped_close() -> None:
        if not is_reading:
            finish()
        close()

    async def tapped_aclose() -> None:
        if not is_reading:
            finish()
        await aclose()

    response.iter_bytes, response.aiter_bytes = tapped_iter_bytes, tapped_aiter_bytes
    response.close, response.aclose = tapped_close, tapped_aclose
