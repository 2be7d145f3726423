"""Answers that are sent as they are made."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from truetally_server.api.uvicorn_internals.protocol import CONNECTION
from truetally_server.platform.errors import Problem
from truetally_server.platform.logs import log


class Stream(StreamingResponse):
    """Closes its generator, and so frees what that holds, as soon as the reader hangs up."""

    def __init__(
        self,
        chunks: AsyncGenerator[bytes, None],
        media_type: str = "application/json",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(chunks, headers=headers, media_type=media_type)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with aclosing(self._chunks):
                await super().__call__(scope, receive, send)
        except Problem as problem:
            if CONNECTION not in scope:
                raise
            # The status is sent already. An outage, a purge or an erasure is no fault of ours.
            log.warning("an answer was broken off", extra={"code": problem.code})
            scope[CONNECTION].break_off_answer()
