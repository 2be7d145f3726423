"""`POST /v1/events` and `POST /ledger`, as plain ASGI: FastAPI would double their cost."""

from collections.abc import Mapping
from types import MappingProxyType

import msgspec

from truetally_core.bodies import MAX_BODY_BYTES, UnreadableBody, decode_parsec_rows, decode_rows
from truetally_core.rows import Rejection, Row
from truetally_core.senders.twins import SpanOrigin, reports_among
from truetally_server.api.bodies import GZIP_MAGIC, gunzip
from truetally_server.ingest.report import Report
from truetally_server.platform.counters import count_outcomes
from truetally_server.platform.errors import Problem
from truetally_server.platform.slices import wait_for_turn
from truetally_server.service import Service
from truetally_server.tenants.credentials import Credential
from truetally_server.tenants.permissions import Need, forbidden

ENDPOINTS = {"/v1/events": decode_rows, "/ledger": decode_parsec_rows}

_LARGE_BODY_BYTES = 16 * 1024
_BODY_STATUSES = {"invalid_json": 400, "invalid_protobuf": 400, "empty_body": 422}
_encode = msgspec.json.Encoder().encode


async def answer_ingest(
    service: Service, credential: Credential, path: str, body: bytes
) -> tuple[int, bytes]:
    """Store a request's rows, and return the status and the JSON to answer with."""
    try:
        credential, report = await _ingest(service, credential, path, body)
    except Problem as problem:
        await note_refusal(service, credential, problem)
        raise
    await note_outcomes(service, credential, report)
    status = report.status
    if path == "/ledger" and status == 200 and report.accepted + report.duplicate == 1:
        return 201, b'{"accepted":true}'
    return status, _encode(report)


async def _ingest(
    service: Service, credential: Credential, path: str, body: bytes
) -> tuple[Credential, Report]:
    try:
        rows = ENDPOINTS[path](await plain_body(credential, body))
    except UnreadableBody as error:
        raise unreadable(error) from None
    return await store_rows(service, credential, rows)


async def plain_body(credential: Credential, body: bytes) -> bytes:
    """Return the decompressed body of a key that may ingest."""
    if "ingest" not in credential.scopes:
        raise forbidden(Need.INGEST)
    if body.startswith(GZIP_MAGIC):
        body = gunzip(body, MAX_BODY_BYTES)
    if len(body) > _LARGE_BODY_BYTES:
        # Otherwise all large bodies would be decoded before the first went to Postgres.
        await wait_for_turn()
    return body


def unreadable(error: UnreadableBody) -> Problem:
    """Return the refusal of a body that cannot be decoded."""
    return Problem(_BODY_STATUSES.get(error.code, 413), error.code, str(error))


async def store_rows(
    service: Service,
    credential: Credential,
    rows: list[Row] | list[Row | Rejection],
    spans: Mapping[str, SpanOrigin] = MappingProxyType({}),
) -> tuple[Credential, Report]:
    """Commit rows within the key's rate. Return their team's credential and their outcomes."""
    service.writer.check_room(len(rows))
    # A fleet key has the whole rate for each team, so that one busy team cannot stop the others.
    sender = f"{credential.id}:{credential.team_id}" if credential.is_fleet else credential.id
    if confirmation := service.rate_limiter.admit(sender, len(rows)):
        await confirmation
    now = service.clock()
    if reports := reports_among(rows, spans, credential.member, now):
        await service.twins.share_ids(credential.team_id, reports, now)
    try:
        report = await service.pipeline.ingest(credential, rows)
        if credential.is_fleet and not report.accepted:
            # Only a write notices that the cached team was erased, and its rows may still be there.
            await service.teams.load(credential.team_id)
        return credential, report
    except Problem as problem:
        if not (credential.is_fleet and problem.code == "team_not_found"):
            raise
    # The cached team was erased, and its name may be another's by now.
    successor = await service.team_resolver.credential_for(credential, credential.team)
    return successor, await service.pipeline.ingest(successor, rows)


async def note_refusal(service: Service, credential: Credential, problem: Problem) -> None:
    """List a refusal in `problems`, unless the server is at fault."""
    # Its frames hold the decoded rows, which must not wait for the note to be written.
    problem.__traceback__ = problem.__context__ = None
    if problem.status < 500:
        await service.problems.note_refusal(credential, problem)


async def note_outcomes(service: Service, credential: Credential, report: Report) -> None:
    """Count rows' outcomes in the metrics, and list the bad ones in `problems`."""
    if report.problems:
        await service.problems.note_rows(credential, report.problems)
    # The service's own teams have names that the API cannot create.
    if not (credential.team or "").startswith("_"):
        count_outcomes(report.accepted, report.duplicate, report.conflict, report.rejected)
