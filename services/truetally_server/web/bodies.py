"""Read request bodies within limits of size, time and total memory."""

import asyncio
import gzip
import io
import zlib

from starlette.types import Message, Receive

from truetally_server.errors import Problem, Unavailable

GZIP_MAGIC = b"\x1f\x8b"


class SenderGone(Exception):
    """The connection closed before the body was complete."""


class BodyReader:
    """All the bodies that it is part-way through share one budget of bytes."""

    def __init__(self, budget_bytes: int, timeout_seconds: float) -> None:
        self._free_bytes = budget_bytes
        self._timeout_seconds = timeout_seconds

    async def read(self, receive: Receive, limit_bytes: int) -> bytes:
        message = await receive()
        if message["type"] == "http.request" and not message.get("more_body"):
            body: bytes = message["body"]
            if len(body) <= limit_bytes:
                return body
        try:
            async with asyncio.timeout(self._timeout_seconds):
                return await self._read_rest(message, receive, limit_bytes)
        except TimeoutError:
            detail = f"The body took over {self._timeout_seconds:g} seconds to arrive."
            raise Problem(408, "request_timeout", detail) from None

    async def _read_rest(self, message: Message, receive: Receive, limit_bytes: int) -> bytes:
        body = bytearray()
        try:
            while message["type"] == "http.request":
                body += message["body"]
                self._free_bytes -= len(message["body"])
                if len(body) > limit_bytes:
                    raise too_large(limit_bytes)
                if not message.get("more_body"):
                    return bytes(body)
                if self._free_bytes < 0:
                    raise Unavailable("overloaded", "Too many uploads are under way. Try again.")
                message = await receive()
            raise SenderGone
        finally:
            self._free_bytes += len(body)


def gunzip(body: bytes, limit_bytes: int) -> bytes:
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit_bytes + 1)
    except (OSError, EOFError, zlib.error):
        raise Problem(400, "invalid_gzip", "The gzipped body is damaged or cut short.") from None
    if len(plain) > limit_bytes:
        raise too_large(limit_bytes)
    return plain


def too_large(limit_bytes: int) -> Problem:
    detail = f"The body is over {limit_bytes // 2**20} MiB, counted after decompression."
    return Problem(413, "body_too_large", detail)
