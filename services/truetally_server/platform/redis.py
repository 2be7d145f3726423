"""Redis, for what may be lost: shared rate limits and holds."""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from truetally_server.platform.coalesce import Coalescer
from truetally_server.platform.counters import DEGRADED
from truetally_server.platform.logs import log

TIMEOUT_SECONDS = 1.0
# After a failure, calls fail at once for this long instead of waiting for Redis.
RETRY_AFTER_SECONDS = 2.0

Argument = str | bytes | float


class RedisUnavailable(Exception):
    """Redis is not set or did not answer. This has already been counted in the metrics."""


@dataclass(eq=False, slots=True)
class _Call:
    script: str
    keys: Sequence[str]
    arguments: Sequence[Argument]


@cache
def _digest(script: str) -> str:
    return hashlib.sha1(script.encode(), usedforsecurity=False).hexdigest()


class SharedRedis:
    """A Redis client that fails quickly while Redis is unavailable."""

    def __init__(self, url: str | None) -> None:
        self._client = None
        if url:
            # One immediate retry replaces a connection that a restart of Redis left dead.
            self._client = Redis.from_url(url, retry=Retry(NoBackoff(), 1))
        self._run = Coalescer(self._run_together)
        self._skip_until = 0.0
        self._was_unavailable = False

    async def evaluate(
        self, script: str, keys: Sequence[str], arguments: Sequence[Argument]
    ) -> Any:
        """Run a Lua script, or raise `RedisUnavailable`. Concurrent calls share a round trip."""
        call = _Call(script, keys, arguments)
        answers = await self._run(call)
        if answers is None or isinstance(answers[call], RedisError):
            DEGRADED.labels("redis").inc()
            raise RedisUnavailable
        return answers[call]

    async def _run_together(self, calls: list[_Call]) -> dict[_Call, Any] | None:
        if self._client is None or time.monotonic() < self._skip_until:
            return None
        pipeline, sent = self._client.pipeline(transaction=False), set()
        for call in calls:
            script = call.script
            # A script's text goes first, since Redis may have restarted and forgotten it.
            name = ("EVALSHA", _digest(script)) if script in sent else ("EVAL", script)
            pipeline.execute_command(*name, len(call.keys), *call.keys, *call.arguments)
            sent.add(script)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                answers = await pipeline.execute(raise_on_error=False)
        except (RedisError, OSError) as error:
            self._note_outcome(error)
            return None
        self._note_outcome(next((each for each in answers if isinstance(each, RedisError)), None))
        return dict(zip(calls, answers, strict=True))

    def _note_outcome(self, error: Exception | None) -> None:
        if error:
            self._skip_until = time.monotonic() + RETRY_AFTER_SECONDS
            if not self._was_unavailable:
                log.warning("Redis is away", extra={"error": type(error).__name__})
        elif self._was_unavailable:
            log.info("Redis is back")
        self._was_unavailable = error is not None

    async def close(self) -> None:
        """Close the connections."""
        if self._client is not None:
            await self._client.aclose()
