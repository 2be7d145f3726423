"""Count refused keys, tokens and sign-ins, and log a bounded number of them."""

import time
from dataclasses import dataclass
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.types import Scope

from truetally_server.api.ingest_endpoint import ENDPOINTS
from truetally_server.api.otlp_endpoint import SIGNALS
from truetally_server.platform.counters import AUTHENTICATION_FAILURES
from truetally_server.platform.errors import Problem
from truetally_server.platform.logs import log
from truetally_server.tenants.credentials import AuthenticationFailed

MAX_LINES_PER_MINUTE = 10


@dataclass(slots=True)
class _Minute:
    """What this worker has logged lately."""

    ends_at: float
    lines: set[tuple[object, ...]]
    # Failures since the last line.
    unlogged: int = 0


_minute = _Minute(0, set())


def note_failed_authentication(scope: Scope, code: str, credential_id: str | None = None) -> None:
    """Count a failure, and log it unless it repeats a line of this minute or the minute is full.

    `code` becomes a metric's label, so it must be one of a fixed few. No text of the caller's
    is logged: a wrong key is often a right one for something else, and a path can hold a key.
    """
    AUTHENTICATION_FAILURES.labels(code).inc()
    if (now := time.monotonic()) >= _minute.ends_at:
        _minute.ends_at, _minute.lines = now + 60, set()
    path, template = scope["path"], getattr(scope.get("route"), "path", None)
    line = {
        "reason": code,
        "address": (scope.get("client") or [None])[0],
        "forwarded_for": _forwarded_for(scope),
        "route": path if path in ENDPOINTS or path in SIGNALS else template,
        "credential_id": credential_id,
    }
    if (seen := tuple(line.values())) in _minute.lines or len(
        _minute.lines
    ) >= MAX_LINES_PER_MINUTE:
        _minute.unlogged += 1
        return
    _minute.lines.add(seen)
    log.warning("authentication failed", extra=line | {"unlogged_before": _minute.unlogged})
    _minute.unlogged = 0


def note_if_failed_authentication(scope: Scope, problem: Problem) -> None:
    """Count and log a refusal, if it was of a key or a token."""
    if isinstance(problem, AuthenticationFailed):
        note_failed_authentication(scope, problem.code, problem.credential_id)


def _forwarded_for(scope: Scope) -> str | None:
    """Return the address that the nearest proxy says it served. With no proxy, anyone can say."""
    last = ",".join(Headers(scope=scope).getlist("x-forwarded-for")).rpartition(",")[2]
    try:
        # What follows "%" in an IPv6 address is free text.
        return str(ip_address(last.partition("%")[0].strip()))
    except ValueError:
        return None
