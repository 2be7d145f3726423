"""Recognise two reports of one call that share no id.

Equal counts alone cannot tell, since two calls may have them. So a report is the twin of another
only if that came by another route, at nearly the same time, and has no twin from this route yet.
"""

import hashlib
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from truetally_core.rows import Rejection, Row, unix_seconds
from truetally_core.senders import claude_code, codex_events
from truetally_core.senders.calls import OTLP, TRANSCRIPT

# How far apart twins can be. Spans start together, but a framework may first wait for a rate limit.
_SPAN_SECONDS = 30
_CLAUDE_CODE_SECONDS = 120
# Older versions of Codex write a call's counts only after the commands that it asked for.
_CODEX_SECONDS = 6 * 3600


class SpanOrigin(NamedTuple):
    """What a span says of itself that its row does not keep."""

    # Spans with one route are never twins of each other.
    route: str
    # The process and the model, in which twins agree.
    context: tuple[object, ...]


class Report(NamedTuple):
    """A row that may have a twin."""

    row: Row
    # What twins share. This and the route are 64-bit hashes, so no sender's text is stored.
    fingerprint: int
    route: int
    seconds: float
    window_seconds: int


def reports_among(
    rows: Iterable[Row | Rejection], spans: Mapping[str, SpanOrigin], now: float
) -> list[Report]:
    """Return the rows that may have a twin with another id. `spans` is by the rows' ids."""
    candidates = [row for row in rows if type(row) is Row and row.source in (OTLP, TRANSCRIPT)]
    reports = []
    for row in candidates:
        if origin := spans.get(row.request_id):
            route, context, window = origin.route, origin.context, _SPAN_SECONDS
        elif row.agent == codex_events.AGENT and row.conv_id:
            route, context, window = str(row.source), (row.agent, row.conv_id), _CODEX_SECONDS
        elif row.agent == claude_code.AGENT and not row.request_id.startswith("req_"):
            # A gateway dropped the provider's id. A fork's copy of the call has another session.
            route, context, window = str(row.source), (row.agent,), _CLAUDE_CODE_SECONDS
        else:
            continue
        buckets = (
            row.billed_input_tokens,
            row.billed_cache_read_tokens,
            row.billed_cache_write_tokens,
        )
        fingerprint = _hash(*context, sum(filter(None, buckets)), row.billed_output_tokens or 0)
        seconds = now if row.ts is None else unix_seconds(row.ts)
        reports.append(Report(row, fingerprint, _hash(route), seconds, window))
    return reports


def take_nearest(calls: list[tuple[float, str]], report: Report) -> tuple[float, str] | None:
    """Remove and return the call nearest to the report, if one is near enough.

    `calls` are the times and row ids, in order, of those with its fingerprint that lack its route.
    """
    after = bisect_left(calls, (report.seconds, ""))
    places = [place for place in (after - 1, after) if 0 <= place < len(calls)]
    gaps = [(abs(calls[place][0] - report.seconds), place) for place in places]
    if gaps and min(gaps)[0] <= report.window_seconds:
        return calls.pop(min(gaps)[1])
    return None


def _hash(*parts: object) -> int:
    digest = hashlib.sha256(msgspec.json.encode(parts)).digest()
    return int.from_bytes(digest[:8], signed=True)
