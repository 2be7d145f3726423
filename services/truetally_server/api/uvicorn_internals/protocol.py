"""uvicorn's HTTP/1.1 protocol, with limits on senders and no loss of a complete request."""

import asyncio
import resource
import time
from contextlib import suppress
from functools import cache
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from truetally_server.api.problem_documents import problem_response
from truetally_server.api.uvicorn_internals.hangups import PEER_CLOSED
from truetally_server.platform.errors import Problem, Unavailable

# The keys in a request's scope for `_answer_at_once`, and for the connection's `GuardedProtocol`.
ANSWER_AT_ONCE = "truetally.answer_at_once"
CONNECTION = "truetally.connection"
MAX_HEAD_BYTES = 32 * 1024
MAX_HEADERS = 100
MAX_PIPELINED_REQUESTS = 128
MAX_PIPELINED_BYTES = 2**20
MAX_CONNECTIONS = 2048
# Descriptors left for Postgres, Redis and webhooks.
_SPARE_FILES = 200
# Limits are checked after each slice, so this is the most by which one is overshot.
_SLICE_BYTES = 8 * 1024
_PROGRESS_CHECK_SECONDS = 1
# Someone may be paging through an export, so readers get longer than senders.
_READER_TIMEOUT_FACTOR = 10
# A reader that has taken nothing for this long loses its place when the worker has no other.
_STALLED_READER_SECONDS = 3

_ANSWER = b"%s%scontent-type: %s\r\ncontent-length: %d\r\n\r\n%s"
_MALFORMED = Problem(400, "invalid_http", "The request is not valid HTTP/1.1.")
_HEAD_TOO_LARGE = Problem(
    431, "headers_too_large", f"Send at most {MAX_HEADERS} headers, in {MAX_HEAD_BYTES} bytes."
)
_TOO_MANY_CONNECTIONS = Unavailable("overloaded", "Too many requests are under way. Try again.")


@cache
def _connection_limit() -> int:
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return min(MAX_CONNECTIONS, max(files - _SPARE_FILES, files // 2))


class _NullTransport(asyncio.Transport):
    """Discards the answer to a client that has disconnected."""

    def write(self, data: Any) -> None:
        pass

    def close(self) -> None:
        pass

    def is_closing(self) -> bool:
        return True


class GuardedProtocol(HttpToolsProtocol):
    """One connection, with limits on its headers, pipelining, slowness and idleness."""

    def __init__(self, *, timeout_seconds: float, **options: Any) -> None:
        super().__init__(**options)
        self._timeout_seconds = timeout_seconds
        self._running: RequestResponseCycle | None = None
        self._head_bytes = 0
        self._pipelined_bytes = 0
        self._takes_requests = True
        self._requests_at_last_check = self._requests = 0
        # Since when the peer has kept us waiting.
        self._waiting_since = time.monotonic()
        self._busy_at = self._waiting_since
        self._progress_timer: asyncio.TimerHandle | None = None
        self._peer_closed: asyncio.Future[None] = self.loop.create_future()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._progress_timer = self.loop.call_later(_PROGRESS_CHECK_SECONDS, self._check_progress)
        if len(self.connections) > _connection_limit():
            self._close_idle_connections()

    def data_received(self, data: bytes) -> None:
        if len(data) > _SLICE_BYTES:
            for start in range(0, len(data), _SLICE_BYTES):
                self.data_received(data[start : start + _SLICE_BYTES])
            return
        if not self._takes_requests:
            return
        self._head_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self._refuse(_MALFORMED)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        else:
            if self._head_bytes > MAX_HEAD_BYTES or len(self.headers or ()) > MAX_HEADERS:
                self._refuse(_HEAD_TOO_LARGE)
            elif self.pipeline:
                self._limit_pipeline(len(data))

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        # A "100 Continue" to a sender that has left would reset the connection, with its body.
        self.cycle.waiting_for_100_continue = False
        HttpToolsProtocol.on_body(self, body)

    def eof_received(self) -> bool:  # type: ignore[override]
        """Keep the connection open while a client that closed its sending half awaits answers."""
        self._note_peer_closed()
        if not self._is_serving() or self.cycle.more_body:
            return False
        self.cycle.keep_alive = False
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        """Go on with the complete POSTs, whose bodies uvicorn would drop."""
        super().connection_lost(exc)
        self._note_peer_closed()
        if self._progress_timer:
            self._progress_timer.cancel()
        running, waiting = self._running, [cycle for cycle, _ in reversed(self.pipeline)]
        self.pipeline.clear()
        for cycle in [running, *waiting] if running else ():
            cycle.transport = _NullTransport()
            cycle.disconnected = cycle.more_body or cycle.scope["method"] != "POST"
            cycle.message_event.set()
            if cycle is not running and not cycle.disconnected:
                self._start_asgi_task(cycle, self.app)
        # A cycle refers back to us, and the garbage collector runs seldom.
        self._running = self.cycle = None  # type: ignore[assignment]

    def _note_peer_closed(self) -> None:
        with suppress(asyncio.InvalidStateError):
            self._peer_closed.set_result(None)

    def resume_writing(self) -> None:
        self._waiting_since = time.monotonic()
        super().resume_writing()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        self._requests += 1
        self._head_bytes = 0
        cycle.scope[ANSWER_AT_ONCE] = self._answer_at_once  # type: ignore[literal-required]
        cycle.scope[PEER_CLOSED] = self._peer_closed  # type: ignore[literal-required]
        cycle.scope[CONNECTION] = self  # type: ignore[literal-required]
        HttpToolsProtocol._start_asgi_task(self, cycle, app)

    def break_off_answer(self) -> None:
        """Close the connection part-way through an answer, so that it cannot pass for complete."""
        if self._running:
            self._running.disconnected = True
        self.transport.close()

    def close_stalled_reader(self) -> None:
        """Drop the one of this worker's connections whose answer has gone unread for longest."""
        since = time.monotonic() - _STALLED_READER_SECONDS
        stalled = [
            other
            for other in self.connections
            if isinstance(other, GuardedProtocol)
            and other.flow.write_paused
            and other._is_working()
            and other._waiting_since < since
            and not other.transport.is_closing()
        ]
        if stalled:
            min(stalled, key=lambda other: other._waiting_since).transport.abort()

    def _answer_at_once(self, status: int, body: bytes, media_type: str) -> bool:
        """Send a whole answer in one write, where ASGI takes two. Return False if it cannot."""
        cycle = self._running
        if cycle is None or self.flow.write_paused:
            return False
        head = b"".join([b"%s: %s\r\n" % header for header in cycle.default_headers])
        if not cycle.keep_alive:
            head += b"connection: close\r\n"
        parts = (STATUS_LINE[status], head, media_type.encode(), len(body), body)
        self.transport.write(_ANSWER % parts)
        cycle.response_started = cycle.response_complete = True
        if not cycle.keep_alive:
            self.transport.close()
        self.on_response_complete()
        return True

    def on_response_complete(self) -> None:
        """Go on to the next request, with no keep-alive timer: `_check_progress` does its job."""
        self._waiting_since = time.monotonic()
        if self.pipeline:
            super().on_response_complete()
        else:
            self.flow.resume_reading()

    def _should_upgrade(self) -> bool:
        """Return True, so that uvicorn leaves an upgrade request to `_decline_upgrade`."""
        return True

    def _decline_upgrade(self, rest: bytes) -> None:
        """Parse the request again without its Upgrade header, or the parser skips its body."""
        kept = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        if len(kept) == len(self.headers):
            self._refuse(_MALFORMED)
            return
        version = self.parser.get_http_version().encode()
        line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        self._head_bytes = 0
        self.data_received(b"\r\n".join([line, *kept, b"", rest]))

    def _limit_pipeline(self, new_bytes: int) -> None:
        """Answer the complete requests and close; HTTP has the sender repeat the others."""
        self._head_bytes = 0
        self._pipelined_bytes += new_bytes
        if len(self.pipeline) == 1 and self.cycle.scope is self.scope:
            self._pipelined_bytes = len(self.cycle.body)
        if (
            len(self.pipeline) > MAX_PIPELINED_REQUESTS
            or self._pipelined_bytes > MAX_PIPELINED_BYTES
        ):
            self._takes_requests = False
            if self.cycle.more_body:
                self.pipeline.popleft()
            last = self.pipeline[0][0] if self.pipeline else self._running
            assert last is not None
            last.keep_alive = False
            self.cycle = last

    def _is_serving(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _is_working(self) -> bool:
        """Return whether a complete request is being handled, so the client is the one waiting."""
        running = self._running
        return running is not None and not running.more_body and not running.response_complete

    def _check_progress(self) -> None:
        """Close a slow or idle connection. One check a second costs less than a timer each."""
        self._progress_timer = self.loop.call_later(_PROGRESS_CHECK_SECONDS, self._check_progress)
        now = time.monotonic()
        waited_seconds = now - self._waiting_since
        if self._requests != self._requests_at_last_check:
            self._requests_at_last_check = self._requests
            self._waiting_since = self._busy_at = now
        elif self.flow.write_paused or self.transport.is_closing():
            if waited_seconds > _READER_TIMEOUT_FACTOR * self._timeout_seconds:
                self.transport.abort()
        elif self._is_working():
            self._waiting_since = self._busy_at = now
        elif self.cycle is not None and not self.cycle.more_body and not self._head_bytes:
            # Time between requests does not count against the next one.
            self._waiting_since = now
            if now - self._busy_at > self.timeout_keep_alive:
                self.transport.close()
        elif waited_seconds > self._timeout_seconds:
            detail = f"The request took over {self._timeout_seconds:g} seconds to arrive."
            has_begun = self._head_bytes or self._is_serving()
            self._refuse(Problem(408, "request_timeout", detail) if has_begun else None)

    def _close_idle_connections(self) -> None:
        """Drop the connections that have kept us waiting longest, or else this one."""
        idle = [
            other
            for other in self.connections
            if isinstance(other, GuardedProtocol) and other is not self and not other._is_working()
        ]
        idle.sort(key=lambda other: other._waiting_since)
        for other in idle[: 1 + len(idle) // 16]:
            self.connections.discard(other)
            other.transport.abort()
        if not idle:
            self._refuse(_TOO_MANY_CONNECTIONS)

    def _refuse(self, problem: Problem | None) -> None:
        self._takes_requests = False
        # While an earlier request awaits its answer, this one would be taken for it.
        earlier_is_due = self.pipeline or (
            self._is_serving() and self.cycle.scope is not self.scope
        )
        if problem and not earlier_is_due:
            response = problem_response(problem)
            headers = b"".join(b"%s: %s\r\n" % header for header in response.raw_headers)
            head = STATUS_LINE[problem.status] + headers + b"connection: close\r\n\r\n"
            self.transport.write(head + response.body)
        self.transport.close()
