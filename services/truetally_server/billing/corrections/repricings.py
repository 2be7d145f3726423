"""Correct wrong prices: price a model's stored rows again, for one team or for all."""

import time
from datetime import date

from pydantic import BaseModel, Field

from truetally_core.money import usd
from truetally_core.periods import Period
from truetally_core.prices.overrides import EVERY_MODEL
from truetally_server.billing.corrections.rebook import Changes, Position, Scope, price_page
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import invalid
from truetally_server.platform.fields import Day, ModelId, RequestBody
from truetally_server.tenants.audit import Actor
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.team import Team
from truetally_server.usage.days import day_range

# Well inside the time that proxies give a request.
CALL_SECONDS = 10

_TEAMS = """
SELECT s.team_id, s.version FROM team_state s JOIN teams t ON t.id = s.team_id
WHERE s.team_id >= $1 AND (s.team_id = $2 OR $2 IS NULL AND NOT internal AND last_commit > 0)
ORDER BY s.team_id
"""


class NewRepricing(RequestBody):
    model: ModelId = Field(description="With its dated ids. `*` is all.", examples=["gpt-5"])
    start: Day | None = Field(
        None, alias="from", description="A local date. Default: the current period's first."
    )
    end: Day | None = Field(None, alias="to", description="A local date, excluded.")
    dry_run: bool = Field(False, description="Only say what would change.")
    cursor: str | None = Field(
        None,
        pattern=r"^[0-9]{1,9}/([0-9-]{10}:[0-9]{1,18}:[^\x00]{1,128})?$",
        description="The `next` of the call before.",
    )


class Repricing(BaseModel):
    """What this call changed, or would change. Amounts are those of the changed rows alone."""

    dry_run: bool
    repriced_rows: int = Field(examples=[1200])
    newly_priced_rows: int = Field(description="Those of them that had no price.", examples=[0])
    newly_unpriced_rows: int = Field(description="Those that now have none.", examples=[0])
    cost_before_usd: str = Field(examples=["208"])
    cost_after_usd: str = Field(examples=["37"])
    saved_before_usd: str = Field(examples=["20"])
    saved_after_usd: str = Field(examples=["3"])
    next: str | None = Field(description="Set if time ran out. Repeat the call with this `cursor`.")


async def reprice_rows(
    database: Database, teams: Directory, actor: Actor, only: Team | None, new: NewRepricing
) -> Repricing:
    """Price the rows of one team, or of all, again. Stop after about `CALL_SECONDS`."""
    sums = Changes()
    cursor = await _reprice_some(database, teams, actor, only, new, sums)
    return Repricing(
        dry_run=new.dry_run,
        repriced_rows=sums.rows,
        newly_priced_rows=sums.newly_priced_rows,
        newly_unpriced_rows=sums.newly_unpriced_rows,
        cost_before_usd=usd(sums.cost_nanos_before),
        cost_after_usd=usd(sums.cost_nanos_after),
        saved_before_usd=usd(sums.saved_nanos_before),
        saved_after_usd=usd(sums.saved_nanos_after),
        next=cursor,
    )


async def _reprice_some(
    database: Database,
    teams: Directory,
    actor: Actor,
    only: Team | None,
    new: NewRepricing,
    sums: Changes,
) -> str | None:
    """Add to `sums` until the time is up, and return the cursor to go on from, if any."""
    ends_at = time.monotonic() + CALL_SECONDS
    first_team_id, resumed = _read_cursor(new.cursor or "0/")
    model = None if new.model == EVERY_MODEL else new.model
    for team_id, version in await database.fetch(_TEAMS, first_team_id, only.id if only else None):
        for team in await teams.at_least([(team_id, version)]):
            days = day_range(team, new.start, new.end, actor.clock())
            start = Position(max(days.start, team.purged_before or date.min))
            scope = Scope(Period(start.day, days.end), model, dry_run=new.dry_run)
            after = max(start, resumed) if resumed and team_id == first_team_id else start
            while following := await price_page(database, actor, team, scope, after, sums):
                after = following
                if time.monotonic() > ends_at:
                    return f"{team_id}/{after.text}"
        if only is None and time.monotonic() > ends_at:
            return f"{team_id + 1}/"
    return None


def _read_cursor(cursor: str) -> tuple[int, Position | None]:
    team_id, _, position = cursor.partition("/")
    try:
        return int(team_id), Position.from_text(position) if position else None
    except ValueError:
        raise invalid("cursor", "must be the `next` of an earlier answer") from None
