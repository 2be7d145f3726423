from dataclasses import dataclass
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from truetally_core.totals import Tally, Totals
from truetally_server.auth.caller import Authenticated, Need
from truetally_server.errors import Problem, invalid
from truetally_server.teams.team import NO_SUCH_MEMBER, shown_member_id
from truetally_server.totals.rollup import DIMENSIONS
from truetally_server.usage.days import FromDay, ToDay, day_range
from truetally_server.usage.store import sum_days, sum_period_by_member
from truetally_server.web.fields import MemberName, TeamName

router = APIRouter(tags=["usage"])

GROUPINGS = ("day", *DIMENSIONS)
MAX_GROUPS = 20_000

_MEMBER_NAMES = "SELECT id, name FROM members WHERE team_id = $1 AND id = ANY($2)"


@dataclass(slots=True)
class Group:
    key: Annotated[dict[str, str | None], Field(examples=[{"model": "gpt-5"}])]
    totals: Totals


@dataclass(slots=True)
class Usage:
    start: Annotated[date, Field(serialization_alias="from")]
    end: Annotated[date, Field(serialization_alias="to")]
    totals: Totals
    groups: list[Group]


@router.get("/v1/teams/{team}/usage")
async def read_usage(
    caller: Authenticated,
    team: TeamName,
    start: FromDay = None,
    end: ToDay = None,
    group_by: Annotated[
        list[str] | None,
        Query(description=f"Any of {', '.join(GROUPINGS)}, comma-separated.", examples=[["day"]]),
    ] = None,
    member: Annotated[MemberName | None, Query(description="Only this member's rows.")] = None,
) -> Usage:
    """Totals for a range of the team's local days. An anonymous member's key is its id."""
    service = caller.service
    found = await caller.team(team, Need.READ_OWN)
    member = caller.member_in_view(member)
    days = day_range(found, start, end, service.clock())
    names = list(dict.fromkeys(",".join(group_by or []).replace(",", " ").split()))
    if not set(names) <= set(GROUPINGS):
        raise invalid("group_by", f"takes any of {', '.join(GROUPINGS)}")
    member_id = None
    if member is not None:
        member_id = await service.teams.member_id(found, member) or NO_SUCH_MEMBER
    async with service.database.connection() as connection:
        if names == ["member"] and member is None and days == found.calendar.period_of(days.start):
            sums = await sum_period_by_member(connection, found.id, days)
        else:
            sums = await sum_days(connection, found.id, days, names, member_id, MAX_GROUPS + 1)
        if len(sums) > MAX_GROUPS:
            detail = f"That makes over {MAX_GROUPS} groups. Ask for fewer days or dimensions."
            raise Problem(422, "too_many_groups", detail)
        keys = [dict(zip(names, key, strict=True)) for key, _ in sums]
        if member_ids := {key["member"] for key in keys if key.get("member")}:
            known = await connection.fetch(_MEMBER_NAMES, found.id, member_ids)
            shown = {number: name or shown_member_id(number) for number, name in known}
            keys = [key | {"member": shown.get(key["member"])} for key in keys]
    groups = [
        Group({name: value and str(value) for name, value in key.items()}, tally.totals())
        for key, (_, tally) in zip(keys, sums, strict=True)
        if key
    ]
    if "member" in names:
        groups.sort(key=lambda group: [(v is None, v) for v in group.key.values()])
    return Usage(*days, sum((tally for _, tally in sums), Tally()).totals(), groups)
