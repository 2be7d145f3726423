"""Export a team's rows as JSON Lines or CSV."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Literal

import msgspec

from truetally_core.periods import ONE_DAY, Period
from truetally_core.receipts.lines import CSV_HEADER, Line, csv_of, line_values
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import invalid
from truetally_server.tenants.audit import EXPORTED, Actor, audit_access
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.team import NO_SUCH_MEMBER, Team, shown_member_id
from truetally_server.usage.rows.member_names import MemberNames
from truetally_server.usage.rows.pages import Selection, last_commit, read_slices

Format = Literal["jsonl", "csv"]

_jsonl_of = msgspec.json.Encoder().encode_lines


@dataclass(frozen=True, slots=True)
class Export:
    """An export that has passed its checks. Rows are read as `chunks` is consumed."""

    file_name: str
    file_format: Format
    as_of: int
    chunks: AsyncGenerator[bytes, None]


async def open_export(
    database: Database,
    teams: Directory,
    actor: Actor,
    team: Team,
    days: Period,
    file_format: Format = "jsonl",
    member: str | None = None,
    as_of: int | None = None,
) -> Export:
    """Return an export of these days as of a commit, by default the latest, and audit it."""
    member_id = None if member is None else (await teams.member(team, member)).id
    async with database.connection() as connection:
        latest = await last_commit(connection, team.id, days.start)
    if as_of is not None and as_of > latest:
        raise invalid("as_of", "is a commit that the team has not reached")
    selection = Selection(team.id, days, latest if as_of is None else as_of, member_id)
    details: dict[str, object] = {"from": days.start, "to": days.end}
    details |= {"format": file_format, "as_of": selection.as_of}
    if member_id is not None:
        # An unknown member has no id, and no rows.
        details["member_id"] = shown_member_id(member_id) if member_id != NO_SUCH_MEMBER else None
    await audit_access(database, actor, EXPORTED, team.id, details)
    commit = "" if as_of is None else f"-as-of-{as_of}"
    file_name = f"{team.name}-rows-{named_days(days)}{commit}.{file_format}"
    return Export(
        file_name, file_format, selection.as_of, _chunks(database, selection, file_format)
    )


def named_days(days: Period) -> str:
    """Return a range as part of a file's name, by the first and the last day that it includes."""
    return f"{days.start}-through-{days.end - ONE_DAY}"


async def _chunks(
    database: Database, selection: Selection, file_format: Format
) -> AsyncGenerator[bytes, None]:
    names = MemberNames(database, selection.team_id)
    if file_format == "csv":
        yield CSV_HEADER
    async with aclosing(read_slices(database, selection)) as slices:
        async for records in slices:
            lines = [Line(*line_values(record)) for record in records]
            await names.fill_in(lines)
            yield csv_of(lines) if file_format == "csv" else _jsonl_of(lines)
