"""Find the models that lack a price, and try a price on the teams that it matters most to."""

import time
from datetime import date
from typing import NamedTuple

from truetally_core.bills.bill import Bill
from truetally_core.periods import ONE_DAY, Period
from truetally_core.totals import Tally
from truetally_server.billing.corrections.rebook import Changes, Position, Scope, price_page
from truetally_server.billing.corrections.unpriced_rows import UNPRICED_CELLS, unpriced_days
from truetally_server.billing.outlook import Outlook, read_outlook
from truetally_server.platform.db.joined import rolled_back
from truetally_server.platform.db.pool import Database
from truetally_server.tenants.audit import Actor
from truetally_server.tenants.credentials import Credential
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.team import Team
from truetally_server.usage.prices.overrides import NewOverride, Override, store_override

TRIED_TEAMS = 5
# For all the teams together, in equal shares.
_TRIAL_SECONDS = 5

_TEAM_IDS = "SELECT array_agg(id) FROM teams WHERE NOT internal"
_MODELS = f"""
SELECT model, sum(rows)::bigint, count(*), max(last_day),
       (array_agg(name ORDER BY rows DESC, name))[:{TRIED_TEAMS}]
FROM (SELECT (SELECT name FROM teams WHERE id = team_id) AS name, model,
             sum(unpriced_rows) AS rows, max(day) AS last_day
      FROM {UNPRICED_CELLS} AND model <> '(other)' AND ($2::text IS NULL OR lower(model) = $2)
      GROUP BY team_id, model) counts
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
    """What pricing a team's unpriced rows would do to its open bill."""

    team: Team
    before: Bill
    after: Bill
    priced_rows: int
    cost_nanos: int
    # Time ran out before the oldest rows were reached.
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

    Nothing is changed and no team is locked: the rows get a dry run of late pricing.
    """
    found = await models_without_price(database, 1, only, model)
    names = sorted(found[0].top_teams) if found else []
    async with rolled_back(database) as trial:
        async with trial.connection() as connection:
            override = await store_override(connection, actor, only, model, new)
        teams = Directory(trial, max_members=0)
        outlooks = [await read_outlook(trial, teams, key, name, actor.clock()) for name in names]
        trials = [await _try(trial, actor, each, _TRIAL_SECONDS / len(names)) for each in outlooks]
    return override, trials


async def _try(database: Database, actor: Actor, outlook: Outlook, seconds: float) -> TeamTrial:
    team, ends_at = outlook.team, time.monotonic() + seconds
    async with database.connection() as connection:
        days = list(await unpriced_days(connection, team.id, date.min))
    priced: dict[date, Changes] = {}
    place = None
    while (days or place) and time.monotonic() < ends_at:
        place = place or Position(days.pop())
        scope = Scope(Period(place.day, place.day + ONE_DAY), only_unpriced=True, dry_run=True)
        sums = priced.setdefault(place.day, Changes())
        place = await price_page(database, actor, team, scope, place, sums)
    added = {
        day: Tally(cost_nanos=sums.cost_nanos_after, saved_nanos=sums.saved_nanos_after)
        for day, sums in priced.items()
    }
    rows = sum(sums.rows for sums in priced.values())
    cost_nanos = sum(tally.cost_nanos for tally in added.values())
    after = outlook.bill_with(added)
    return TeamTrial(team, outlook.bill, after, rows, cost_nanos, bool(days or place))
