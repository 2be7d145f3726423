"""The period and the filters that a team's page was asked for."""

from dataclasses import dataclass
from datetime import date

from truetally_server.console.links import Link
from truetally_server.console.picker import Picker, pick_period
from truetally_server.console.visits import TeamVisit
from truetally_server.usage.reports.dimensions import parse_selection
from truetally_server.usage.reports.filtered import FilteredRows, filter_rows
from truetally_server.usage.totals.sql import DIMENSION_NAMES, TAG_PREFIX


@dataclass(frozen=True, slots=True)
class TeamView:
    picker: Picker
    rows: FilteredRows
    # The one asked for, or the one that the visitor's key is bound to.
    member: str | None
    # Those that the visitor chose, and can take off again.
    filters: dict[str, str]
    link: Link

    @property
    def day_of_limits(self) -> date | None:
        """The day whose limits stand for the period: its last, or None for today."""
        picker = self.picker
        return None if picker.is_current else picker.last_day


async def team_view(visit: TeamVisit, at: date | None) -> TeamView:
    """Return the view in a request's query. It takes the filters that the API's usage does."""
    caller = visit.caller
    filters = {
        name: value
        for name, value in visit.request.query_params.items()
        if name in DIMENSION_NAMES or name.startswith(TAG_PREFIX)
    }
    selection = parse_selection(filters.items())
    member = caller.member_in_view(selection.member)
    rows = await filter_rows(caller.service.teams, caller.target, member, selection.labels)
    if caller.member_in_view():
        filters.pop("member", None)
    link = Link(visit.request.scope["path"], {"at": at, **filters})
    return TeamView(pick_period(caller, at), rows, member, filters, link)
