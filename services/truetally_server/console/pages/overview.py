"""A team's period: its limits, its figures by day, and its breakdowns."""

import json
import shlex
from dataclasses import replace
from typing import Any, Literal

from fastapi import Request
from starlette.responses import Response

from truetally_core.samples import SAMPLE_ROW
from truetally_server.api.parameters import NumberCursor
from truetally_server.api.permissions import TeamCaller
from truetally_server.console.charts import daily_chart
from truetally_server.console.columns import columns_of
from truetally_server.console.cookies import own_origin
from truetally_server.console.links import Direction, Sorting
from truetally_server.console.team_view import TeamView, team_view
from truetally_server.console.visits import (
    PAGE_ROWS,
    OwnReaderVisit,
    page_router,
    previous_cursor,
)
from truetally_server.limits.fullest_members import MemberLimit, fullest_members
from truetally_server.limits.quota import Quota, read_quota
from truetally_server.ops.attention.concerns import Concern, concerns_of
from truetally_server.platform.errors import invalid
from truetally_server.platform.fields import Day
from truetally_server.tenants.permissions import Need
from truetally_server.usage.reports.dimensions import parse_group_by
from truetally_server.usage.reports.figures import FigureName, Figures
from truetally_server.usage.reports.newest_rows import NEWEST, NewestRows, newest_rows
from truetally_server.usage.reports.period_summary import summarize_period
from truetally_server.usage.reports.ranking import (
    Ranking,
    breaks_down_quickly,
    rank_groups,
    tag_dimensions,
)
from truetally_server.usage.totals.sql import DIMENSION_NAMES

router = page_router("/teams/{team}")

# Each card costs a query. The other dimensions are a link away.
MAX_CARDS = 4
CARD_ROWS = 6
REASONS = "fail_open_reason"
_AFTER_TAGS = ("op", "source", "agent", "provider", "tier")


@router.get("")
async def overview_page(visit: OwnReaderVisit, at: Day | None = None) -> Response:
    """Show a period's limits, figures and breakdowns, or how to send a first row."""
    caller, team = visit.caller, visit.caller.target.name
    view = await team_view(visit, at)
    quota = await _quota(caller, view)
    own_quota = await _quota(caller, view, view.member) if view.member else None
    limits: dict[str, Any] = {
        "view": view,
        "quota": quota,
        "own_quota": own_quota,
        "member_limits": await _member_limits(caller, view),
    }
    if quota.last_row_at is None:
        command = _first_row_command(visit.request)
        return await visit.page("first_row.html", team=team, command=command, **limits)
    database, period = caller.service.database, view.picker.chosen
    columns = columns_of(own_quota or quota)
    summary = await summarize_period(database, view.rows, period, view.picker.today)
    dimensions = await _dimensions(caller, view)
    return await visit.page(
        "overview.html",
        team=team,
        **limits,
        concerns=await _concerns(caller, view),
        own_rows=await _own_newest_row(caller, view),
        columns=columns,
        summary=summary,
        chart=daily_chart(summary, columns),
        dimensions=dimensions,
        cards=await _cards(caller, view, dimensions, columns.lead, summary.totals),
    )


@router.get("/by/{dimension}")
async def breakdown_page(
    visit: OwnReaderVisit,
    dimension: str,
    at: Day | None = None,
    sort: FigureName | Literal["name"] | None = None,
    order: Direction | None = None,
    cursor: NumberCursor = 0,
) -> Response:
    """Show a period's groups in one dimension, by default ranked by the plan's meter."""
    if parse_group_by([dimension], DIMENSION_NAMES) != [dimension]:
        raise invalid("dimension", "must be one name")
    caller, view = visit.caller, await team_view(visit, at)
    columns = columns_of(await _quota(caller, view, view.member))
    sort = sort or ("fail_open_rows" if dimension == REASONS else columns.lead)
    sorting = Sorting(view.link, sort, order)
    ranking = await rank_groups(
        caller.service.database,
        view.rows,
        view.picker.chosen,
        dimension,
        None if sort == "name" else sort,
        is_ascending=sorting.is_ascending,
        offset=cursor,
        limit=PAGE_ROWS,
    )
    return await visit.page(
        "breakdown.html",
        team=caller.target.name,
        view=view,
        columns=columns,
        dimension=dimension,
        dimensions=await _dimensions(caller, view),
        member_limits=await _member_limits(caller, view) if dimension == "member" else [],
        ranking=ranking,
        sorting=sorting,
        previous=previous_cursor(cursor),
        following=cursor + PAGE_ROWS if ranking.count > cursor + PAGE_ROWS else None,
    )


async def _quota(caller: TeamCaller, view: TeamView, member: str | None = None) -> Quota:
    service, key, team = caller.service, caller.credential, caller.target.name
    database, now = service.priority_database, service.clock()
    return await read_quota(database, service.teams, key, team, now, view.day_of_limits, member)


async def _member_limits(caller: TeamCaller, view: TeamView) -> list[MemberLimit]:
    if view.member:
        return []
    database, now = caller.service.database, caller.service.clock()
    return await fullest_members(database, caller.target, view.day_of_limits, now, PAGE_ROWS)


async def _own_newest_row(caller: TeamCaller, view: TeamView) -> NewestRows | None:
    if not view.member:
        return None
    return await newest_rows(caller.service.database, replace(view.rows, labels={}), NEWEST, 1)


async def _concerns(caller: TeamCaller, view: TeamView) -> list[Concern]:
    if view.member or not view.picker.is_current:
        return []
    team_id = caller.target.id
    concerns = (await concerns_of(caller.service.database, [team_id]))[team_id]
    return [each for each in concerns if each.kind != "stuck_charge" or caller.may(Need.READ_ALL)]


async def _dimensions(caller: TeamCaller, view: TeamView) -> list[str]:
    """Return the dimensions that the view is not yet filtered by, the most useful first."""
    tags = await tag_dimensions(caller.service.database, view.rows, view.picker.chosen)
    names = [*([] if view.member else ["member"]), "model", *tags, *_AFTER_TAGS]
    return [name for name in names if name not in view.filters]


async def _cards(
    caller: TeamCaller, view: TeamView, dimensions: list[str], lead: FigureName, totals: Figures
) -> dict[str, Ranking]:
    """Return the first groups of the first dimensions, and the reasons for any fail-opens."""
    database, period = caller.service.database, view.picker.chosen
    has_rows = totals.rows or totals.estimated.rows
    if not (has_rows and await breaks_down_quickly(database, view.rows, period)):
        return {}
    figures = dict.fromkeys(dimensions[:MAX_CARDS], lead)
    if totals.fail_open_rows:
        figures[REASONS] = "fail_open_rows"
    return {
        name: await rank_groups(database, view.rows, period, name, figure, limit=CARD_ROWS)
        for name, figure in figures.items()
    }


def _first_row_command(request: Request) -> str:
    url = f"{own_origin(request)}/v1/events"
    row = json.dumps(SAMPLE_ROW, separators=(",", ":"))
    return f"curl {shlex.quote(url)} \\\n  -H \"Authorization: Bearer $KEY\" \\\n  -d '{row}'"
