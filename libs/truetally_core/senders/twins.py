"""Recognise two reports of one call that share no id.

Equal counts alone cannot tell, since two calls may have them. So a report is the twin of another
only if that came by another route, at nearly the same time, and has no twin from this route yet.
"""

import hashlib
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple

import msgspec

from truetally_core.rows import Rejection, Row, normalize_member, unix_seconds
from truetally_core.senders import claude_code, codex_events
from truetally_core.senders.calls import OTLP, TRANSCRIPT

# How far apart twins can be. Spans start together, but a framework may first wait for a rate limit.
_SPAN_SECONDS = 30
_CLAUDE_CODE_SECONDS = 120
# A fork's copy keeps the call's time, which is that of its event but for the end of the stream.
_FORK_SECONDS = 10
# Older versions of Codex write a call's counts only after the commands that it asked for.
_CODEX_SECONDS = 6 * 3600
# How many calls before a report's time are looked at, and how many after it.
_NEIGHBOURS = 16


class SpanOrigin(NamedTuple):
    """What a span says of itself that its row does not keep."""

    # Spans with one route are never twins of each other.
    route: str
    # The process and the model, in which twins agree.
    context: tuple[object, ...]


class Call(NamedTuple):
    """What is known of a call from its first report."""

    seconds: float
    row_id: str
    # A hash, or 0 for none.
    session: int
    output_tokens: int
    is_partial: bool
    member: str | None


class Report(NamedTuple):
    """A row that may have a twin."""

    row: Row
    # What twins share. This and the route are 64-bit hashes, so no sender's text is stored.
    fingerprint: int
    route: int
    window_seconds: int
    call: Call


def reports_among(
    rows: Iterable[Row | Rejection],
    spans: Mapping[str, SpanOrigin],
    key_member: str | None,
    now: float,
) -> list[Report]:
    """Return the rows that may have a twin with another id. `spans` is by the rows' ids."""
    candidates = [row for row in rows if type(row) is Row and row.source in (OTLP, TRANSCRIPT)]
    reports = []
    for row in filter(attrgetter("usage_only"), candidates):
        output = row.billed_output_tokens or 0
        route, session = str(row.source), _hash(row.conv_id) if row.conv_id else 0
        if origin := spans.get(row.request_id):
            route, session = origin.route, 0
            context, window = (*origin.context, output), _SPAN_SECONDS
        elif row.agent == codex_events.AGENT and row.conv_id:
            context, window = (row.agent, row.conv_id, output), _CODEX_SECONDS
        elif row.agent == claude_code.AGENT and claude_code.may_lack_request_id(row):
            # A fork's copy of the call has another session, and a partial report less output.
            context, window = (row.agent,), _CLAUDE_CODE_SECONDS
        else:
            continue
        buckets = (
            row.billed_input_tokens,
            row.billed_cache_read_tokens,
            row.billed_cache_write_tokens,
        )
        fingerprint = _hash(*context, sum(filter(None, buckets)))
        seconds = now if row.ts is None else unix_seconds(row.ts)
        call = Call(seconds, row.request_id, session, output, row.partial, key_member or row.member)
        reports.append(Report(row, fingerprint, _hash(route), window, call))
    return reports


def take_twin(calls: list[Call], report: Report) -> Call | None:
    """Remove and return the nearest call that the report can be of, its own session's first.

    `calls` are those with its fingerprint that lack its route, in order of time.
    """
    own = report.call
    after = bisect_left(calls, own.seconds, key=attrgetter("seconds"))
    first = max(0, after - _NEIGHBOURS)
    ranked = [
        (call.session != own.session, abs(call.seconds - own.seconds), place)
        for place, call in enumerate(calls[first : after + _NEIGHBOURS], first)
        if _can_be_one_call(own, call, report.window_seconds)
    ]
    return calls.pop(min(ranked)[-1]) if ranked else None


def _can_be_one_call(one: Call, other: Call, window_seconds: int) -> bool:
    gap = abs(one.seconds - other.seconds)
    if gap > window_seconds:
        return False
    if one.session and other.session:
        if one.session == other.session:
            shorter = min(one, other, key=attrgetter("output_tokens"))
            return shorter.is_partial or one.output_tokens == other.output_tokens
        if gap > _FORK_SECONDS:
            return False
    if one.member and other.member and not _is_same_member(one.member, other.member):
        return False
    return one.output_tokens == other.output_tokens


def _is_same_member(one: str, other: str) -> bool:
    return one == other or normalize_member(one) == normalize_member(other)


def _hash(*parts: object) -> int:
    digest = hashlib.sha256(msgspec.json.encode(parts)).digest()
    return int.from_bytes(digest[:8], signed=True)
