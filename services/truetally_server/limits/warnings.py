"""Say what a change of terms does that its maker may not expect."""

from collections.abc import Collection, Sequence

from pydantic import BaseModel, Field

from truetally_core.plans.rules import MAIN, quota_standing
from truetally_server.limits.readings import counters_for, read_teams, rules_in_force, usage_for
from truetally_server.platform.db.pool import Connection
from truetally_server.tenants.team import Team

_MAX_LISTED = 20


class Warned(BaseModel):
    """The answer to a change, which has `warnings` only if there are some."""

    warnings: list[str] = Field(
        default_factory=list,
        exclude_if=lambda warnings: not warnings,
        description="That the change blocks a team at once, stops a top-up or takes effect later.",
        examples=[["starter is now blocked by its main limit."]],
    )


async def read_blocks(
    connection: Connection, teams: Collection[Team], now: float
) -> dict[int, list[str]]:
    """Return the names of what blocks each team now, by its id."""
    days = {team: team.rules_on(team.day_at(now)) for team in teams}
    wanted = {team.id: counters_for(team, day, with_member=False) for team, day in days.items()}
    tallies = await read_teams(connection, wanted)
    blocks = {}
    for team, day in days.items():
        rules = rules_in_force(team, day, tallies[team.id])
        usage = usage_for(rules, tallies[team.id])
        blocks[team.id] = quota_standing(day.terms, rules, usage).blocked_by
    return blocks


def warnings_of(before: Team, after: Team, new_blocks: Sequence[str], now: float) -> list[str]:
    """Return a sentence for each new block, and for each top-up that stops counting."""
    warnings = [f"{after.name} is now blocked {_cause(name)}." for name in new_blocks]
    if before.top_ups and before.calendar == after.calendar:
        stopped = before.account.top_ups_stopped_by(after.timeline, after.calendar.day_at(now))
        warnings += [
            f"The top-up {each.id} of {after.name} stops counting, "
            f"because the new terms have no main limit in {each.meter}."
            for each in stopped
        ]
    return warnings


def shortened(warnings: list[str]) -> list[str]:
    """Return the first warnings of a change that reached many teams, and how many more it had."""
    if len(warnings) <= _MAX_LISTED + 1:
        return warnings
    return [*warnings[:_MAX_LISTED], f"There are {len(warnings) - _MAX_LISTED:,} more warnings."]


def _cause(name: str) -> str:
    if name in ("suspended", "cancelled"):
        return f"because it is {name}"
    return "by its main limit" if name == MAIN else f"by the limit {name}"
