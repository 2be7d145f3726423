"""A team's rows, narrowed to a member and to labels."""

from collections.abc import Mapping
from dataclasses import dataclass

from truetally_core.periods import Period
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.team import Team
from truetally_server.usage.reports.sums import Question


@dataclass(frozen=True, slots=True)
class FilteredRows:
    team: Team
    member_id: int | None
    # As in `Selection`.
    labels: Mapping[str, str]

    def question(self, days: Period, *group_by: str) -> Question:
        """Return the question that sums these rows."""
        member_ids = None if self.member_id is None else [self.member_id]
        return Question([self.team.id], days, group_by, member_ids, self.labels)


async def filter_rows(
    teams: Directory, team: Team, member: str | None, labels: Mapping[str, str]
) -> FilteredRows:
    """Return a team's rows that match. An unknown member matches none."""
    member_id = None if member is None else (await teams.member(team, member)).id
    return FilteredRows(team, member_id, labels)
