"""The outermost ASGI layer: it reads each body, sends rows to ingest, and times every request."""

import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from truetally_core.bodies import MAX_BODY_BYTES
from truetally_server.auth.credentials import digest_of
from truetally_server.errors import Problem
from truetally_server.ingest.endpoint import ENDPOINTS, answer_ingest
from truetally_server.metrics.process import observe_request
from truetally_server.service import Service
from truetally_server.settings import Settings
from truetally_server.web.bodies import BodyReader, SenderGone
from truetally_server.web.problem_documents import problem_response

MAX_ADMIN_BODY_BYTES = 2 * 2**20
# What proxies log for a sender that left before its request was complete.
CLIENT_CLOSED = 499


class Gate:
    service: Service

    def __init__(self, api: ASGIApp, settings: Settings) -> None:
        self._api = api
        # Senders whose key is not known yet have a budget of their own to exhaust.
        self._known_senders = BodyReader(5 * MAX_BODY_BYTES, settings.request_timeout_seconds)
        self._strangers = BodyReader(3 * MAX_BODY_BYTES, settings.request_timeout_seconds)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._api(scope, receive, send)
            return
        started = time.perf_counter()
        path = scope["path"]
        is_ingest = path in ENDPOINTS and scope["method"] == "POST"
        status = 500
        try:
            if is_ingest:
                digest = _key_digest(scope)
                credential = self.service.keys.cached(digest)
                reader = self._known_senders if credential else self._strangers
                # Nothing may be awaited before this: once a sender hangs up, its body is gone.
                body = await reader.read(receive, MAX_BODY_BYTES)
                credential = credential or await self.service.keys.find(digest)
                status = await answer_ingest(self.service, credential, path, body, send)
            else:
                status = await self._call_api(scope, receive, send)
        except Problem as problem:
            status = problem.status
            await problem_response(problem)(scope, receive, send)
        except SenderGone:
            status = CLIENT_CLOSED
        finally:
            route = path if is_ingest else getattr(scope.get("route"), "path", "unmatched")
            observe_request(route, status, time.perf_counter() - started)

    async def _call_api(self, scope: Scope, receive: Receive, send: Send) -> int:
        body: bytes | None = await self._strangers.read(receive, MAX_ADMIN_BODY_BYTES)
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

        await self._api(scope, replay, note_status)
        return status


def _key_digest(scope: Scope) -> bytes | None:
    key = None
    for name, value in scope["headers"]:
        if name == b"x-parsec-key":
            key = key or value
        elif name == b"authorization" and value[:7].lower() == b"bearer ":
            key = value[7:].strip()
    return digest_of(key) if key else None
