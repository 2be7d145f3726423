"""The outermost ASGI layer: it reads each body, sends rows to ingest, and times every request."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from truetally_core.bodies import MAX_BODY_BYTES, MAX_ROWS
from truetally_core.otlp.answers import JSON
from truetally_server.api.bodies import (
    GZIP_MAGIC,
    SMALL_BODY_BYTES,
    BodyReader,
    SenderGone,
    plain_size_bytes,
    release_freed_memory,
    too_large,
)
from truetally_server.api.direct_routes import direct_route
from truetally_server.api.failed_authentication import note_if_failed_authentication
from truetally_server.api.ingest_endpoint import ENDPOINTS, answer_ingest, note_refusal
from truetally_server.api.otlp_endpoint import SIGNALS, answer_otlp, error_response, media_type_of
from truetally_server.api.permissions import acting_for
from truetally_server.api.problem_documents import problem_response
from truetally_server.api.uvicorn_internals.hangups import REQUEST_DEADLINE
from truetally_server.api.uvicorn_internals.protocol import ANSWER_AT_ONCE
from truetally_server.platform.admission import Admission
from truetally_server.platform.counters import observe_request
from truetally_server.platform.errors import Problem, internal_error
from truetally_server.platform.logs import log
from truetally_server.platform.settings import Settings
from truetally_server.service import Service
from truetally_server.tenants.credentials import Credential, digest_of

MAX_ADMIN_BODY_BYTES = 2 * 2**20
# What proxies log for a sender that left before its request was complete.
CLIENT_CLOSED = 499
# A body of a row or a few skips the budgets.
_FEW_ROWS_BYTES = 2048
# Roughly what a row takes once decoded, however short its text was.
_ROW_BYTES = 400
# How many times its size a JSON text of tiny values takes once decoded.
_JSON_GROWTH = 20
# uvicorn stops reading a body that nobody takes once it holds about this much.
_UNREAD_BYTES = 320 * 1024
# With a wrong clock, anything else could date a row, a team or its terms wrongly for good.
_SERVED_ON_ANY_CLOCK = ("/healthz", "/metrics", "/v1/clock")

# Stores a body's rows, and returns the status and the body to answer with.
_Store = Callable[[bytes], Awaitable[tuple[int, bytes]]]


class Gate:
    """Wraps the FastAPI application. `service` is set when the worker starts."""

    service: Service

    def __init__(self, api: ASGIApp, settings: Settings) -> None:
        self._api = api
        self._bodies = BodyReader(3 * MAX_BODY_BYTES)
        self._decoded_rows = _decoding_budget(settings)
        # Apart, because a report holds its part for as long as it runs, or its reader stalls.
        self._decoded_requests = _decoding_budget(settings)
        self._unauthenticated = Admission(3 * MAX_BODY_BYTES, 3 * MAX_BODY_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._api(scope, receive, send)
            return
        started = time.perf_counter()
        path = scope["path"]
        is_ingest = path in ENDPOINTS and scope["method"] == "POST"
        is_otlp = path in SIGNALS and scope["method"] == "POST"
        status = 500
        try:
            if not self.service.clock_check.may_serve() and path not in _SERVED_ON_ANY_CLOCK:
                raise self.service.clock_check.refusal()
            if is_ingest:
                digest, team = _sender(scope)
                credential = self.service.keys.cached(digest) or await self._authenticate(
                    scope, digest
                )
                if team or credential.is_fleet:
                    credential = await acting_for(self.service, credential, team)
                message = await receive()
                if body := _whole_body(message, _FEW_ROWS_BYTES):
                    status, answer = await answer_ingest(self.service, credential, path, body)
                else:
                    store = partial(answer_ingest, self.service, credential, path)
                    status, answer = await self._ingest(scope, credential, message, receive, store)
                await _answer(scope, receive, send, status, answer)
            elif is_otlp:
                status = await self._serve_otlp(scope, receive, send)
            else:
                status = await self._call_api(scope, receive, send)
        except Problem as problem:
            status = problem.status
            note_if_failed_authentication(scope, problem)
            # Its frames hold the body, often in a cycle that would wait for the garbage collector.
            problem.__traceback__ = problem.__context__ = problem.__cause__ = None
            if is_otlp:
                await error_response(problem, media_type_of(scope))(scope, receive, send)
            else:
                await problem_response(problem)(scope, receive, send)
        except SenderGone:
            status = CLIENT_CLOSED
        finally:
            route = (
                path if is_ingest or is_otlp else getattr(scope.get("route"), "path", "unmatched")
            )
            observe_request(route, status, time.perf_counter() - started)

    async def _authenticate(self, scope: Scope, digest: bytes | None) -> Credential:
        """Look up the key before the body is read, so that a wrong key costs no upload."""
        unread_bytes = min(_declared_bytes(scope), _UNREAD_BYTES)
        if unread_bytes <= SMALL_BODY_BYTES:
            return await self.service.keys.find(digest)
        async with self._unauthenticated.admit(None, unread_bytes):
            return await self.service.keys.find(digest)

    async def _serve_otlp(self, scope: Scope, receive: Receive, send: Send) -> int:
        digest, team = _sender(scope)
        key = self.service.keys.cached(digest) or await self._authenticate(scope, digest)
        media_type = media_type_of(scope)
        store = partial(answer_otlp, self.service, key, team, SIGNALS[scope["path"]], media_type)
        message = await receive()
        try:
            if body := _whole_body(message, SMALL_BODY_BYTES):
                status, answer = await store(body)
            else:
                status, answer = await self._ingest(scope, key, message, receive, store)
        except Problem as problem:
            # Few exporters show their errors, so even a body that was never read is listed.
            # A 429 is listed already, under its team.
            if problem.status != 429:
                await note_refusal(self.service, key, problem)
            raise
        await _answer(scope, receive, send, status, answer, media_type)
        return status

    async def _ingest(
        self, scope: Scope, credential: Credential, first: Message, receive: Receive, store: _Store
    ) -> tuple[int, bytes]:
        """Read a body and store its rows, within the budgets of memory."""
        if _declared_bytes(scope, chunked_bytes=0) > MAX_BODY_BYTES:
            raise too_large(MAX_BODY_BYTES)
        team_id = credential.team_id
        async with self._bodies.read(first, receive, team_id, MAX_BODY_BYTES) as body:
            size_bytes = plain_size_bytes(body, MAX_BODY_BYTES)
            decoded_bytes = 4 * size_bytes + _ROW_BYTES * min(size_bytes // 2, MAX_ROWS)
            if size_bytes <= _FEW_ROWS_BYTES:
                return await store(body)
            async with self._decoded_rows.admit(team_id, decoded_bytes):
                if size_bytes > MAX_BODY_BYTES // 2:
                    release_freed_memory()
                return await store(body)

    async def _call_api(self, scope: Scope, receive: Receive, send: Send) -> int:
        team_id, limit_bytes = 0, SMALL_BODY_BYTES
        # Only the API takes a large body, and only from a known key.
        if scope["path"].startswith("/v1/") and _declared_bytes(scope) > SMALL_BODY_BYTES:
            credential = await self._authenticate(scope, _sender(scope)[0])
            team_id, limit_bytes = credential.team_id, MAX_ADMIN_BODY_BYTES
        first = await receive()
        if (body := _whole_body(first, SMALL_BODY_BYTES)) is not None:
            return await self._route(scope, body, receive, send)
        async with self._bodies.read(first, receive, team_id, limit_bytes) as body:
            if len(body) <= SMALL_BODY_BYTES:
                return await self._route(scope, body, receive, send)
            async with self._decoded_requests.admit(team_id, _JSON_GROWTH * len(body)):
                return await self._replay(scope, body, receive, send)

    async def _route(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> int:
        if route := direct_route(scope):
            scope["app"] = self._api
            try:
                answer = await route.answer(scope, body)
            except Problem:
                raise
            except Exception as error:
                log.exception("could not answer a request", extra={"route": route.path})
                raise internal_error() from error
            if answer:
                await _answer(scope, receive, send, 200, answer)
                return 200
        return await self._replay(scope, body, receive, send)

    async def _replay(self, scope: Scope, body: bytes | None, receive: Receive, send: Send) -> int:
        """Call FastAPI with a body that was already read, and return the status of its answer."""
        status = 500
        if scope["path"].startswith("/v1/") and scope["method"] in ("POST", "PUT"):
            # The API speaks only JSON, so plain `curl -d` works, and so does no body at all.
            body = body or b"{}"
            headers = [header for header in scope["headers"] if header[0] != b"content-type"]
            scope["headers"] = [*headers, (b"content-type", b"application/json")]

        async def replay() -> Message:
            nonlocal body
            if body is None:
                return await receive()
            message, body = {"type": "http.request", "body": body}, None
            return message

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            async with asyncio.timeout(None) as scope[REQUEST_DEADLINE]:
                await self._api(scope, replay, note_status)
        except TimeoutError:
            raise SenderGone from None
        return status


async def _answer(
    scope: Scope,
    receive: Receive,
    send: Send,
    status: int,
    body: bytes,
    media_type: str | None = JSON,
) -> None:
    if not ((at_once := scope.get(ANSWER_AT_ONCE)) and at_once(status, body, media_type)):
        await Response(body, status, None, media_type)(scope, receive, send)


def _whole_body(message: Message, most_bytes: int) -> bytes | None:
    """Return the body if it is small, not compressed, and all in this message."""
    body: bytes = message.get("body", b"")
    is_whole = len(body) <= most_bytes and not message.get("more_body") and body[:2] != GZIP_MAGIC
    return body if is_whole and message["type"] == "http.request" else None


def _decoding_budget(settings: Settings) -> Admission:
    wait_seconds = settings.database_timeout_seconds
    return Admission(6 * MAX_BODY_BYTES, 3 * MAX_BODY_BYTES, max_wait_seconds=wait_seconds)


def _declared_bytes(scope: Scope, chunked_bytes: int = MAX_BODY_BYTES) -> int:
    for name, value in scope["headers"]:
        if name == b"content-length":
            return int(value.lstrip(b"0") or 0)
        if name == b"transfer-encoding":
            return chunked_bytes
    return 0


def _sender(scope: Scope) -> tuple[bytes | None, str | None]:
    """Return the digest of a request's key, and the team that it names."""
    key = team = None
    for name, value in scope["headers"]:
        if name == b"x-parsec-key":
            key = key or value
        elif name == b"authorization" and value[:7].lower() == b"bearer ":
            key = value[7:].strip()
        elif name == b"truetally-team":
            team = team or value.decode("latin-1").strip()
    return digest_of(key) if key else None, team
