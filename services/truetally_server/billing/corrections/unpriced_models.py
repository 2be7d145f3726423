"""List the models whose rows have no price, and say why."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from datetime import date

from pydantic import BaseModel, Field

from truetally_server.billing.corrections.unpriced_rows import (
    ROW_COLUMNS,
    UNPRICED,
    count_unpriced,
    row_of,
    unpriced_teams,
)
from truetally_server.platform.db.pool import Database
from truetally_server.platform.paging import Page, page_of
from truetally_server.platform.slices import in_slices
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.team import Team

TEAMS_AT_ONCE = 100
# Reasons come from a sample: for each model, so many teams, and so many kinds of row of each.
SAMPLED_TEAMS = 20
SAMPLED_KINDS = 20
MAX_REASONS = 5

_TEAM_IDS = "SELECT id FROM teams WHERE NOT internal ORDER BY name"
# Rows that agree in these have a price, or lack one, for the same reason.
_KIND = """
model, provider, tier, regexp_replace(units, '=[^ ]*', '', 'g'), billed_cache_read_tokens > 0,
billed_cache_write_tokens > 0, billed_cache_write_1h_tokens > 0, billed_output_tokens > 0
"""
_SAMPLE = f"""
SELECT * FROM (
    SELECT *, row_number() OVER (PARTITION BY grouped_model ORDER BY ts DESC) AS place FROM (
        SELECT DISTINCT ON ({_KIND}) {ROW_COLUMNS}, grouped_model FROM usage_rows
        WHERE team_id = $1 AND day = $2 AND {UNPRICED}
          AND coalesce(grouped_model, '') = ANY($3)
        ORDER BY {_KIND}, ts DESC
    ) kinds
) ranked WHERE place <= {SAMPLED_KINDS}
"""


class Reason(BaseModel):
    code: str = Field(examples=["unknown_tier"])
    detail: str = Field(examples=["The model has no rate for the tier flex."])


class UnpricedModel(BaseModel):
    model: str | None = Field(
        description="Null for rows with none, and `(other)` for a team's models past its limit.",
        examples=["new-model-x"],
    )
    rows: int = Field(examples=[1200])
    teams: int = Field(examples=[1])
    first_day: date
    last_day: date
    has_price: bool = Field(description="Whether some of the latest rows have a price by now.")
    reasons: list[Reason] = Field(description="Why the latest rows still have none.")


@dataclass(slots=True)
class _Count:
    model: str | None
    first_day: date
    last_day: date
    rows: int = 0
    # For each team that has such rows, their last day.
    latest: dict[Team, date] = field(default_factory=dict)


async def list_unpriced_models(
    database: Database, teams: Directory, only: Team | None, cursor: int, limit: int
) -> Page[UnpricedModel]:
    """Return a page of one team's unpriced models, or of all teams', most rows first."""
    counts: dict[str | None, _Count] = {}
    async for team in _teams_with_unpriced_rows(database, teams, only):
        async with database.connection() as connection:
            records = await count_unpriced(connection, team.id)
        async for some in in_slices(records):
            for model, rows, first, last in some:
                count = counts.setdefault(model, _Count(model, first, last))
                count.rows += rows
                count.first_day = min(count.first_day, first)
                count.last_day = max(count.last_day, last)
                count.latest[team] = last
    ranked = await asyncio.to_thread(
        sorted, counts.values(), key=lambda count: (-count.rows, count.model or "")
    )
    entries = await _explained(database, ranked[cursor : cursor + limit + 1])
    return page_of(entries, limit, lambda _: cursor + limit)


async def _teams_with_unpriced_rows(
    database: Database, teams: Directory, only: Team | None
) -> AsyncIterator[Team]:
    ids = [only.id] if only else [team_id for (team_id,) in await database.fetch(_TEAM_IDS)]
    for first in range(0, len(ids), TEAMS_AT_ONCE):
        async with database.connection() as connection:
            versions = await unpriced_teams(connection, ids[first : first + TEAMS_AT_ONCE])
        for team in await teams.at_least(versions):
            yield team


async def _explained(database: Database, counts: list[_Count]) -> list[UnpricedModel]:
    """Return the entries, with what each team's prices now make of a sample of their rows."""
    entries: dict[str | None, UnpricedModel] = {}
    samples: defaultdict[tuple[Team, date], list[str]] = defaultdict(list)
    for count in counts:
        entries[count.model] = UnpricedModel(
            model=count.model,
            rows=count.rows,
            teams=len(count.latest),
            first_day=count.first_day,
            last_day=count.last_day,
            has_price=False,
            reasons=[],
        )
        for team, day in list(count.latest.items())[:SAMPLED_TEAMS]:
            samples[team, day].append(count.model or "")
    for (team, day), models in samples.items():
        async for some in in_slices(await database.fetch(_SAMPLE, team.id, day, models)):
            for record in some:
                entry = entries[record["grouped_model"]]
                why = team.prices.why_unpriced(row_of(record), record["ts"].timestamp())
                if why is None:
                    entry.has_price = True
                elif len(entry.reasons) < MAX_REASONS:
                    reason = Reason(code=why.reason, detail=why.detail)
                    if reason not in entry.reasons:
                        entry.reasons.append(reason)
    return list(entries.values())
