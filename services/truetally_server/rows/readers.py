"""Bound the exports and receipts under way, since each holds two pages of rows in memory."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from truetally_server.auth.caller import Caller
from truetally_server.errors import Problem

# For one key and team in one worker, so that a stalled reader shuts out nobody else.
MAX_READERS = 16

_readers: Counter[tuple[str, str]] = Counter()


@contextmanager
def reading(caller: Caller, team: str) -> Iterator[None]:
    who = (caller.credential.id, team)
    if _readers[who] >= MAX_READERS:
        detail = f"This key has {MAX_READERS} exports or receipts under way. Let one finish."
        raise Problem(429, "too_many_readers", detail, retry_after_seconds=1)
    _readers[who] += 1
    try:
        yield
    finally:
        _readers[who] -= 1
        if not _readers[who]:
            del _readers[who]
