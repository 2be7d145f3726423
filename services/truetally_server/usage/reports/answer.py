"""Turn sums into a usage report. It may have thousands of groups, so each step goes in slices."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from operator import itemgetter
from typing import Annotated

import msgspec
from pydantic import Field

from truetally_core.periods import Period
from truetally_core.totals import Tally, Totals
from truetally_server.platform.errors import Problem
from truetally_server.platform.slices import in_slices
from truetally_server.tenants.team import shown_member_id
from truetally_server.usage.reports.sums import Sums

MAX_GROUPS = 20_000
# No value has either of these. They sort before and after every character that one has.
_SEPARATOR, _ABSENT = "\0", "\U0010ffff"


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


@dataclass
class Report:
    """A report's sums. They take a fraction of the memory of the groups that they become."""

    days: Period
    group_by: Sequence[str]
    # In a report on all teams, each team's own days.
    days_by_team: dict[str, Period] = field(default_factory=dict)
    whole: Tally = field(default_factory=Tally)
    # By the values of a group's key, joined into a text that sorts as the groups do.
    tallies: dict[str, Tally] = field(default_factory=dict)

    async def add(
        self, names: Sequence[str], sums: Sums, names_by_id: Mapping[str, Mapping[int, str]]
    ) -> None:
        """Add sums whose keys have these names. `names_by_id` is for "member" and "team"."""
        if len(sums) > MAX_GROUPS:
            raise _too_many_groups()

        def shown(name: str, value: object) -> str:
            if isinstance(value, int):
                return names_by_id[name].get(value) or shown_member_id(value)
            return _ABSENT if value is None else str(value)

        async for some in in_slices(sums):
            for values, tally in some:
                self.whole += tally
                if self.group_by:
                    key = dict(zip(names, values, strict=True))
                    rank = _SEPARATOR.join([shown(name, key[name]) for name in self.group_by])
                    earlier = self.tallies.get(rank)
                    self.tallies[rank] = tally if earlier is None else earlier + tally
        if len(self.tallies) > MAX_GROUPS:
            raise _too_many_groups()

    def in_order(self) -> list[tuple[str, Tally]]:
        """Return the groups' sums sorted by key, with absent values last."""
        return sorted(self.tallies.items(), key=itemgetter(0))

    def group(self, summed: tuple[str, Tally]) -> Group:
        """Return the group for an entry of `in_order`."""
        values = [None if value == _ABSENT else value for value in summed[0].split(_SEPARATOR)]
        return Group(dict(zip(self.group_by, values, strict=True)), summed[1].totals())


async def json_chunks(report: Report) -> AsyncGenerator[bytes, None]:
    """Yield a report as the JSON of a `Usage`. A group of one team also gives that team's days."""

    def shown(group: Group) -> object:
        if days := report.days_by_team.get(group.key.get("team") or ""):
            return {"key": group.key, "from": days.start, "to": days.end, "totals": group.totals}
        return group

    head = {"from": report.days.start, "to": report.days.end, "totals": report.whole.totals()}
    yield msgspec.json.encode(head)[:-1] + b',"groups":['
    separator = b""
    async for some in in_slices(report.in_order()):
        yield separator + msgspec.json.encode([shown(report.group(each)) for each in some])[1:-1]
        separator = b","
    yield b"]}"


def _too_many_groups() -> Problem:
    detail = f"That makes over {MAX_GROUPS} groups. Ask for fewer days or dimensions, or filter."
    return Problem(422, "too_many_groups", detail)
