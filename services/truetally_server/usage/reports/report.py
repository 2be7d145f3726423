"""Report a team's usage over a range of days."""

from collections.abc import Mapping, Sequence

from truetally_core.periods import Period
from truetally_server.platform.db.pool import Database
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.members import member_names
from truetally_server.tenants.team import Team
from truetally_server.usage.reports.answer import MAX_GROUPS, Report
from truetally_server.usage.reports.by_member import sum_by_member
from truetally_server.usage.reports.dimensions import parse_group_by
from truetally_server.usage.reports.sums import Question, sum_question


async def team_report(
    database: Database,
    teams: Directory,
    team: Team,
    days: Period,
    group_by: Sequence[str] = (),
    member: str | None = None,
    labels: Mapping[str, str] | None = None,
) -> Report:
    """Return the sums of these days, and of each group. `group_by` may hold lists with commas."""
    names = parse_group_by(group_by)
    member_ids = None if member is None else [(await teams.member(team, member)).id]
    async with database.connection() as connection:
        if names == ["member"] and member is None and not labels:
            sums = await sum_by_member(connection, team, days, MAX_GROUPS + 1)
        else:
            question = Question([team.id], days, names, member_ids, labels or {}, MAX_GROUPS + 1)
            sums = await sum_question(connection, question)
    known = {}
    if "member" in names:
        place = names.index("member")
        known = await member_names(database, team.id, {key[place] for key, _ in sums})
    report = Report(days, names)
    await report.add(names, sums, {"member": known})
    return report
