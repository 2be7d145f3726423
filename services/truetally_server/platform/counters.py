"""Series that each worker counts for itself. With several workers, a scrape sums their files."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
    multiprocess,
)

disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY = CollectorRegistry()

_INGEST_ROWS = Counter(
    "truetally_ingest_rows", "Rows received, by outcome.", ["outcome"], registry=REGISTRY
)
DEGRADED = Counter(
    "truetally_degraded",
    "Times the service went on without a component.",
    ["component"],
    registry=REGISTRY,
)
UNCHECKED_CALLS = Counter(
    "truetally_unchecked_calls",
    "Calls that senders made under a hard limit with no answer to their holds, as later reported.",
    registry=REGISTRY,
)
AUTHENTICATION_FAILURES = Counter(
    "truetally_authentication_failures",
    "Requests and sign-ins whose key or token was refused, by reason.",
    ["reason"],
    registry=REGISTRY,
)
_REQUEST_SECONDS = Histogram(
    "truetally_request_duration_seconds",
    "Time to answer a request, by route and status.",
    ["route", "status"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10),
    registry=REGISTRY,
)
FLUSH_ROWS = Histogram(
    "truetally_flush_rows",
    "Rows in each group commit.",
    buckets=(1, 4, 16, 64, 256, 1024, 4096, 10_000),
    registry=REGISTRY,
)
QUEUE_ROWS = Gauge(
    "truetally_queue_rows",
    "Rows that wait for their commit.",
    multiprocess_mode="livesum",
    registry=REGISTRY,
)

_ACCEPTED, _DUPLICATE, _CONFLICT, _REJECTED = (
    _INGEST_ROWS.labels(outcome) for outcome in ("accepted", "duplicate", "conflict", "rejected")
)


_is_timed = ContextVar("is_timed", default=True)


@cache
def _latency(route: str, status: int) -> Callable[[float], None]:
    return _REQUEST_SECONDS.labels(route, status).observe


# A series that first appears at 50 hides those 50 from increase(), so known ones start at 0.
for _component in ("redis", "jobs", "problem_log"):
    DEGRADED.labels(_component)
for _reason in ("missing_key", "unknown_key", "key_expired"):
    AUTHENTICATION_FAILURES.labels(_reason)
for _reason in ("sign_on_refused", "sign_on_stale", "sign_on_no_access"):
    AUTHENTICATION_FAILURES.labels(_reason)
for _route in ("/v1/events", "/ledger", "/v1/logs", "/v1/traces"):
    for _status in (200, 503):
        _latency(_route, _status)


def observe_request(route: str, status: int, seconds: float) -> None:
    """Record a request's duration. `route` must be a template, never the client's own path."""
    if _is_timed.get():
        _latency(route, status)(seconds)


@contextmanager
def untimed_requests() -> Iterator[None]:
    """Leave the requests made inside the block out of the latency series."""
    token = _is_timed.set(False)
    try:
        yield
    finally:
        _is_timed.reset(token)


def count_outcomes(accepted: int, duplicate: int, conflict: int, rejected: int) -> None:
    """Add one request's rows to the counters by outcome."""
    if accepted:
        _ACCEPTED.inc(accepted)
    if duplicate or conflict or rejected:
        _DUPLICATE.inc(duplicate)
        _CONFLICT.inc(conflict)
        _REJECTED.inc(rejected)


def render_process_series() -> bytes:
    """Return these series as text, summed over all workers."""
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if folder is None:
        return generate_latest(REGISTRY)
    for file in Path(folder).glob("gauge_live*.db"):
        pid = int(file.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except OSError:
            multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
    workers = CollectorRegistry()
    multiprocess.MultiProcessCollector(workers)  # type: ignore[no-untyped-call]
    return generate_latest(workers)
