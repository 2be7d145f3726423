"""Admission control: share a worker's capacity so that no single team can take all of it."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

from truetally_server.platform.errors import Problem, Unavailable


def overloaded() -> Unavailable:
    """Return the error for a request that the worker has no room for."""
    return Unavailable("overloaded", "The server has too many requests under way. Try again.")


class Admission:
    """A capacity, in bytes or in requests, of which each owner may hold a share.

    An owner that holds nothing may exceed its share with a single request.
    """

    def __init__(
        self,
        capacity: int,
        share: int,
        *,
        max_wait_seconds: float = 0,
        max_waiting_per_owner: float = float("inf"),
        share_exceeded: str | None = None,
    ) -> None:
        """Set the limits. `share_exceeded` is the text of a 429; without it, refusals are 503."""
        self._free = capacity
        self._share = share
        self._max_wait_seconds = max_wait_seconds
        self._max_waiting_per_owner = max_waiting_per_owner
        self._share_exceeded = share_exceeded
        self._held = Counter[Hashable]()
        self._waiting: dict[asyncio.Future[None], tuple[Hashable, int]] = {}

    def try_acquire(self, owner: Hashable, amount: int) -> bool:
        """Take an amount if it is free and within the owner's share. Return whether it was."""
        if amount > self._free or self._exceeds_share(owner, amount):
            return False
        self._free -= amount
        self._held[owner] += amount
        return True

    def is_full_for(self, owner: Hashable) -> bool:
        """Return whether only other owners' use keeps this one from taking anything more."""
        return not self._free and not self._exceeds_share(owner, 1)

    def release(self, owner: Hashable, amount: int) -> None:
        """Give back an amount, and admit the waiting requests that now fit."""
        self._free += amount
        self._held[owner] -= amount
        if not self._held[owner]:
            del self._held[owner]
        for granted, wanted in list(self._waiting.items()):
            if self.try_acquire(*wanted):
                del self._waiting[granted]
                granted.set_result(None)

    @asynccontextmanager
    async def admit(self, owner: Hashable, amount: int = 1) -> AsyncIterator[None]:
        """Hold an amount for the block, after a short wait if need be. Raises a 429 or a 503."""
        if not self.try_acquire(owner, amount):
            await self._wait(owner, amount)
        try:
            yield
        finally:
            self.release(owner, amount)

    async def _wait(self, owner: Hashable, amount: int) -> None:
        waiting = sum(other == owner for other, _ in self._waiting.values())
        if not self._max_wait_seconds or waiting >= self._max_waiting_per_owner:
            raise self._refusal(owner, amount)
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting[granted] = (owner, amount)
        try:
            await asyncio.wait([granted], timeout=self._max_wait_seconds)
        except asyncio.CancelledError:
            if granted.done():
                self.release(owner, amount)
            raise
        finally:
            self._waiting.pop(granted, None)
        if not granted.done():
            raise self._refusal(owner, amount)

    def _exceeds_share(self, owner: Hashable, amount: int) -> bool:
        held = self._held[owner]
        return held > 0 and held + amount > self._share

    def _refusal(self, owner: Hashable, amount: int) -> Problem:
        if self._share_exceeded and self._exceeds_share(owner, amount):
            return Problem(429, "too_many_readers", self._share_exceeded, retry_after_seconds=1)
        return overloaded()


REQUESTS_PER_WORKER = 16
REQUESTS_PER_TEAM = 3


def request_admission() -> Admission:
    """Return the rule for all requests but ingest, quota reads, holds, health and metrics."""
    return Admission(
        REQUESTS_PER_WORKER,
        REQUESTS_PER_TEAM,
        max_wait_seconds=2,
        max_waiting_per_owner=32,
        share_exceeded=(
            f"This team has {REQUESTS_PER_TEAM} requests under way, such as exports or reports. "
            "Let one finish, then try again."
        ),
    )
