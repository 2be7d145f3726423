"""Find the models that lack a price, and try a price on the teams that it matters most to."""

from datetime import date
from typing import NamedTuple

from truetally_server.billing.corrections.late_prices import price_unpriced_rows
from truetally_server.billing.corrections.unpriced_rows import UNPRICED_CELLS
from truetally_server.billing.outlook import Outlook, read_outlook
from truetally_server.platform.db.joined import rolled_back
from truetally_server.platform.db.pool import Database
from truetally_server.tenants.audit import Actor
from truetally_server.tenants.credentials import Credential
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.team import Team
from truetally_server.usage.prices.changes import changing_prices
from truetally_server.usage.prices.overrides import NewOverride, Override, store_override

TRIED_TEAMS = 5
# A team's ingest waits while its rows are priced, so a trial stops at the first page after this.
_TRIAL_SECONDS = 0.25

_TEAM_IDS = "SELECT array_agg(id) FROM teams WHERE NOT internal"
_MODELS = f"""
SELECT model, sum(rows)::bigint, count(*), max(last_day),
       (array_agg(name ORDER BY rows DESC, name))[:{TRIED_TEAMS}]
FROM (SELECT team_id, model, sum(unpriced_rows) AS rows, max(day) AS last_day
      FROM {UNPRICED_CELLS} AND model <> '(other)' AND ($2::text IS NULL OR lower(model) = $2)
      GROUP BY team_id, model) counts
JOIN teams t ON t.id = team_id
GROUP BY model ORDER BY 2 DESC, model LIMIT $3
"""


class ModelWithoutPrice(NamedTuple):
    """A model's unpriced rows."""

    model: str
    rows: int
    teams: int
    last_day: date
    # The names of the teams with the most such rows.
    top_teams: list[str]


class TeamTrial(NamedTuple):
    before: Outlook
    after: Outlook
    priced_rows: int
    # The trial ended before it had seen all the team's rows.
    is_partial: bool


async def models_without_price(
    database: Database, limit: int, only: Team | None = None, model: str | None = None
) -> list[ModelWithoutPrice]:
    """Return the models with the most unpriced rows, in one query however many teams there are."""
    team_ids = [only.id] if only else await database.fetchval(_TEAM_IDS)
    records = await database.fetch(_MODELS, team_ids, model, limit)
    return [ModelWithoutPrice(*record) for record in records]


async def try_override(
    database: Database,
    key: Credential,
    actor: Actor,
    only: Team | None,
    model: str,
    new: NewOverride,
) -> tuple[Override, list[TeamTrial]]:
    """Return an override as it would be stored, and what it would do to a few teams.

    Each team's rows are really priced, and that is then rolled back.
    """
    async with rolled_back(database) as trial, trial.connection() as connection:
        override = await store_override(connection, actor, only, model, new)
    trials = []
    for found in await models_without_price(database, 1, only, model):
        for name in sorted(found.top_teams):
            async with rolled_back(database) as trial:
                teams = Directory(trial, max_members=0)
                before = await read_outlook(trial, teams, key, name, actor.clock())
                async with changing_prices(trial, before.team, actor.now()) as connection:
                    await store_override(connection, actor, only, model, new)
                priced = await price_unpriced_rows(trial, teams, actor, before.team, _TRIAL_SECONDS)
                after = await read_outlook(trial, teams, key, name, actor.clock())
            trials.append(TeamTrial(before, after, priced.priced_rows, priced.more))
    return override, trials
