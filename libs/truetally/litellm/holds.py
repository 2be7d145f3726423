"""Take holds on the gateway's own event loop, at a fraction of what a thread and httpx cost."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
import msgspec

from truetally.delivery import HoldAnswer
from truetally.hold import Hold
from truetally.recorder import Recorder
from truetally_core.proxies import may_use_proxy

_decode_answer = msgspec.json.Decoder(HoldAnswer).decode


class LoopHolds:
    """Handles the usual hold, which is granted. It leaves any other to the client's own taker."""

    def __init__(self, url: str, key: str) -> None:
        self._url = url.rstrip("/")
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        # The same certificates and proxies as the client's other requests have.
        self._tls = httpx.create_ssl_context()
        self._proxy = _proxy_for(url)
        self._session: tuple[asyncio.Task[None], aiohttp.ClientSession] | None = None

    async def take(self, recorder: Recorder, body: Mapping[str, Any]) -> Hold:
        """Do as `HoldTaker.take_async` does, within the same time limit."""
        taker = recorder.runtime.hold_taker()
        deadline = time.monotonic() + taker.timeout_seconds
        if (team := recorder.team_name()) and taker.is_answering(recorder):
            try:
                async with asyncio.timeout(taker.timeout_seconds):
                    answer = await self._ask(team, body)
            except TimeoutError:
                return taker.without_answer(recorder, body)
            except asyncio.CancelledError:
                taker.release(recorder, body)
                raise
            if answer and not answer.lacks_room:
                recorder.set_enforced(answer.enforced)
                return answer.as_hold(body["request_id"])
            if answer:
                return await taker.take_async(recorder, body, deadline - time.monotonic(), answer)
        return await taker.take_async(recorder, body, deadline - time.monotonic())

    async def _ask(self, team: str, body: Mapping[str, Any]) -> HoldAnswer | None:
        url, data = f"{self._url}/v1/teams/{team}/holds", msgspec.json.encode(body)
        with suppress(aiohttp.ClientError, msgspec.DecodeError, UnicodeDecodeError):
            async with self._open_session().post(url, data=data, allow_redirects=False) as reply:
                content = await reply.read()
                return _decode_answer(content) if reply.status == 200 else None
        return None

    def _open_session(self) -> aiohttp.ClientSession:
        loop = asyncio.get_running_loop()
        if self._session is None or self._session[0].get_loop() is not loop:
            session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=self._tls),
                headers=self._headers,
                proxy=self._proxy,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
            )
            self._session = loop.create_task(_close_with_loop(session)), session
        return self._session[1]


async def _close_with_loop(session: aiohttp.ClientSession) -> None:
    """LiteLLM tells no callback that it stops, but a loop that ends cancels its tasks."""
    async with session:
        await asyncio.Event().wait()


def _proxy_for(url: str) -> str | None:
    """Return the environment's proxy for a URL. aiohttp would look it up anew for each request."""
    address = urlsplit(url)
    if not may_use_proxy(url) or proxy_bypass(address.netloc):
        return None
    proxies = getproxies()
    return proxies.get(address.scheme) or proxies.get("all")
