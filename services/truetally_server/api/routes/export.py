"""The route that streams a team's rows as JSON Lines or CSV."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from truetally_server.api.downloads import EXPORT_MEDIA_TYPES, export_response
from truetally_server.api.parameters import FromDay, ToDay
from truetally_server.api.permissions import (
    OwnReader,
)
from truetally_server.platform.fields import MemberName
from truetally_server.usage.days import day_range
from truetally_server.usage.rows.export import Format, open_export

router = APIRouter(tags=["rows"])

_LINES = {"type": "string", "description": "One row a line: its fields, then how it was booked."}


@router.get(
    "/v1/teams/{team}/export",
    response_class=StreamingResponse,
    responses={
        200: {"content": {kind: {"schema": _LINES} for kind in EXPORT_MEDIA_TYPES.values()}}
    },
)
async def export_rows(
    caller: OwnReader,
    start: FromDay = None,
    end: ToDay = None,
    file_format: Annotated[Format, Query(alias="format")] = "jsonl",
    member: Annotated[MemberName | None, Query(description="Only this member's rows.")] = None,
    as_of: Annotated[
        int | None, Query(ge=0, description="A commit, such as a receipt's. Default: the latest.")
    ] = None,
) -> StreamingResponse:
    """The rows of a range of local days, one a line, voided ones included and marked.

    An export that fails part-way breaks the connection instead of ending the body.
    """
    service, team = caller.service, caller.target
    member = caller.member_in_view(member)
    days = day_range(team, start, end, service.clock())
    return export_response(
        await open_export(
            service.database, service.teams, caller.actor, team, days, file_format, member, as_of
        )
    )
