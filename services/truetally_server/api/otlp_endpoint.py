"""`POST /v1/logs`, `/v1/traces` and `/v1/metrics`, as plain ASGI like the rest of ingest."""

import asyncio
import time

from starlette.responses import Response
from starlette.types import Scope

from truetally_core.bodies import UnreadableBody
from truetally_core.otlp import from_json, from_protobuf
from truetally_core.otlp.answers import JSON, PROTOBUF, SUCCESS, error_status, partial_success
from truetally_core.otlp.calls import Calls, TeamCalls
from truetally_core.otlp.signals import LOGS, TEAM_ATTRIBUTE, TRACES, Signal
from truetally_server.api.ingest_endpoint import (
    note_outcomes,
    note_refusal,
    plain_body,
    store_rows,
    unreadable,
)
from truetally_server.api.problem_documents import problem_headers
from truetally_server.platform.errors import Problem
from truetally_server.platform.slices import in_slices, wait_for_turn
from truetally_server.service import Service
from truetally_server.tenants.credentials import Credential
from truetally_server.tenants.fleet_keys import TEAM_HEADER, UnknownTeam

# Metrics are accepted and dropped.
SIGNALS = {"/v1/logs": LOGS, "/v1/traces": TRACES, "/v1/metrics": None}

_MEDIA_TYPES = {b"application/json": JSON, b"application/x-protobuf": PROTOBUF}
_DECODERS = {JSON: from_json.decode, PROTOBUF: from_protobuf.decode}
# Other requests get a turn after this much decoding.
_TURN_SECONDS = 0.003
# Exporters give up if they are told to wait past their time-out, which is 10 s by default.
_UNKNOWN_TEAM_RETRY_SECONDS = 2

# How many records were rejected, and why the first was.
_Rejected = tuple[int, str]


def media_type_of(scope: Scope) -> str | None:
    """Return a request's encoding, or None if OTLP has no such one."""
    for name, value in scope["headers"]:
        if name == b"content-type":
            return _MEDIA_TYPES.get(value.partition(b";")[0].strip().lower())
    return None


def error_response(problem: Problem, media_type: str | None) -> Response:
    """Return a refusal as OTLP spells it, in the request's encoding."""
    media_type = media_type or JSON
    body = error_status(media_type, problem.status, f"{problem.code}: {problem.detail}")
    return Response(body, problem.status, problem_headers(problem), media_type)


async def answer_otlp(
    service: Service,
    key: Credential,
    team: str | None,
    signal: Signal | None,
    media_type: str | None,
    body: bytes,
) -> tuple[int, bytes]:
    """Store a request's calls, and return the status and the body to answer with.

    `team` is the header's. If one team's rows must be sent again, the others' are still stored.
    """
    body = await plain_body(key, body)
    if media_type is None:
        detail = f"Send OTLP with the Content-Type {PROTOBUF} or {JSON}."
        raise Problem(415, "unsupported_media_type", detail)
    by_team = await _decode(key, team, signal, media_type, body) if signal else {}
    del body
    if signal is None or not by_team:
        await service.silent_senders.note_no_calls(key)
        return 200, SUCCESS[media_type]
    if len(by_team) == 1:
        outcomes = [await _store(service, key, *by_team.popitem())]
    else:
        outcomes = []
        async for some in in_slices(list(by_team.items())):
            outcomes += await asyncio.gather(*(_store(service, key, *each) for each in some))
    await service.silent_senders.note_calls(key)
    rejected, reason = 0, ""
    for outcome in outcomes:
        if isinstance(outcome, Problem):
            raise outcome
        rejected, reason = rejected + outcome[0], reason or outcome[1]
    if rejected:
        return 200, partial_success(media_type, signal.is_traces, rejected, reason)
    return 200, SUCCESS[media_type]


async def _decode(
    key: Credential, team: str | None, signal: Signal, media_type: str, body: bytes
) -> dict[str | None, TeamCalls]:
    calls = Calls(signal, team, reads_members=key.member is None)
    turn_ends_at = time.perf_counter() + _TURN_SECONDS
    try:
        for decoded in _DECODERS[media_type](body, signal):
            if decoded:
                calls.add(*decoded)
            if time.perf_counter() > turn_ends_at:
                await wait_for_turn()
                turn_ends_at = time.perf_counter() + _TURN_SECONDS
    except UnreadableBody as error:
        raise unreadable(error) from None
    return calls.by_team()


async def _store(
    service: Service, key: Credential, team: str | None, calls: TeamCalls
) -> _Rejected | Problem:
    """Store one team's rows. Return what was rejected, or a refusal that calls for a retry."""
    try:
        if team or key.is_fleet:
            if not team:
                detail = f"A fleet key must name a team, in `{TEAM_ATTRIBUTE}` or `{TEAM_HEADER}`."
                raise Problem(400, "team_required", detail)
            key = await service.team_resolver.credential_for(key, team)
        key, report = await store_rows(service, key, calls.rows, calls.spans)
    except Problem as problem:
        await note_refusal(service, key, problem)
        if isinstance(problem, UnknownTeam) and problem.name:
            # Exporters keep and send again only after a 429 or a 5xx.
            return Problem(503, problem.code, problem.detail, _UNKNOWN_TEAM_RETRY_SECONDS)
        if problem.status in (429, 503):
            return problem
        return len(calls.rows), f"{problem.code}: {problem.detail}"
    await note_outcomes(service, key, report)
    for first in report.problems:
        reason = " ".join(filter(None, (f"{first.code}:", first.field, first.detail)))
        return len(report.problems), reason
    return 0, ""
