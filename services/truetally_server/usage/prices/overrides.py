"""The operator's own prices. This is the one writer of `price_overrides`."""

from datetime import date

import asyncpg
from pydantic import Field

from truetally_core.money import Price
from truetally_core.prices import SLOT_SECONDS, Discount, OwnRates
from truetally_core.prices.overrides import EVERY_MODEL, terms_from_json, terms_to_json
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.errors import Problem, invalid, not_found
from truetally_server.platform.fields import FIRST_DAY, Day
from truetally_server.platform.paging import Page, page_of
from truetally_server.tenants.audit import Actor, audit_change
from truetally_server.tenants.team import Team
from truetally_server.tenants.team_prices import EVERY_TEAM
from truetally_server.usage.prices.changes import changing_prices
from truetally_server.usage.prices.lookup import prices_of
from truetally_server.usage.prices.rates import NewRates, NewTiers, Percent, ShownPrice, shown

# For every team, and again for each one. A worker reads them all whenever it loads a team.
MAX_OVERRIDES = 500

_SET = """
INSERT INTO price_overrides (team_id, model, since, terms) VALUES ($1, $2, $3, $4)
ON CONFLICT (team_id, model, since) DO UPDATE SET terms = excluded.terms
RETURNING *
"""
_IN_FORCE = """
SELECT * FROM price_overrides WHERE team_id = $1 AND model = $2 AND since <= $3
ORDER BY since DESC LIMIT 1
"""
_COUNT = "SELECT count(*) FROM price_overrides WHERE team_id = $1"
_DELETE = "DELETE FROM price_overrides WHERE team_id = $1 AND model = $2 AND since = $3 RETURNING *"
_LIST = f"""
SELECT p.*, t.name AS team FROM price_overrides p LEFT JOIN teams t ON t.id = p.team_id
WHERE ($1::int IS NULL OR p.team_id IN ({EVERY_TEAM}, $1)) AND ($2::text IS NULL OR model = $2)
ORDER BY model, t.name NULLS FIRST, since OFFSET $3 LIMIT $4
"""


class NewOverride(NewRates):
    """Rates of your own, or a discount. It replaces the whole of an override with the same date."""

    tiers: NewTiers = Field([], description="Long-context rates. Default: the list's, to scale.")
    discount_percent: Percent | None = Field(
        None, description="Off every listed rate, in place of rates. The model may then be `*`."
    )
    since: Day | None = Field(
        None,
        description="A UTC date. Default: today, or 1970-01-01 for a model with no price yet.",
    )


class Override(ShownPrice):
    model: str = Field(examples=["new-model-x"])
    team: str | None = Field(description="Null for every team.")
    since: date


async def list_overrides(
    database: Database, team: Team | None, model: str | None, cursor: int, limit: int
) -> Page[Override]:
    """Return a page of overrides: all of them, or those that apply to a team or a model."""
    records = await database.fetch(_LIST, team.id if team else None, model, cursor, limit + 1)
    overrides = [_override(record, record["team"]) for record in records]
    return page_of(overrides, limit, lambda _: cursor + limit)


async def set_override(
    database: Database, actor: Actor, team: Team | None, model: str, new: NewOverride
) -> Override:
    """Store an override for one team, or with None for every team."""
    async with changing_prices(database, team, actor.now()) as connection:
        return await store_override(connection, actor, team, model, new)


async def store_override(
    connection: Connection, actor: Actor, team: Team | None, model: str, new: NewOverride
) -> Override:
    """Do the writing for `set_override`. Only teams whose versions are raised will see it."""
    terms = _checked_terms(model, new)
    prices = await prices_of(connection, team)
    price = prices.find(model, actor.clock() // SLOT_SECONDS, None, None)
    is_first_price = isinstance(terms, OwnRates) and not isinstance(price, Price)
    since = new.since or (FIRST_DAY if is_first_price else actor.now().date())
    before = await connection.fetchrow(_IN_FORCE, _owner(team), model, since)
    (record,) = await connection.fetch(_SET, _owner(team), model, since, terms_to_json(terms))
    if await connection.fetchval(_COUNT, _owner(team)) > MAX_OVERRIDES:
        detail = f"There are {MAX_OVERRIDES} overrides already. Delete some that are outdated."
        raise Problem(409, "too_many_overrides", detail)
    await _audit(connection, actor, "price.set", team, before, record)
    return _override(record, team.name if team else None)


async def delete_override(
    database: Database, actor: Actor, team: Team | None, model: str, since: date
) -> None:
    """Delete an override of one team, or with None one for every team."""
    async with changing_prices(database, team, actor.now()) as connection:
        record = await connection.fetchrow(_DELETE, _owner(team), model, since)
        if record is None:
            raise not_found("price override", f"{model} since {since}")
        await _audit(connection, actor, "price.deleted", team, record, None)


def _checked_terms(model: str, new: NewOverride) -> OwnRates | Discount:
    rates = new.model_dump(exclude={"since", "discount_percent", "tiers"}, exclude_defaults=True)
    if new.discount_percent is not None:
        if rates or new.tiers:
            raise invalid("discount_percent", "cannot be given together with rates")
        return Discount(new.discount_percent)
    if model == EVERY_MODEL:
        raise invalid("discount_percent", "is the only override that can be set for *")
    if new.input is None:
        raise invalid("input", "is required, unless discount_percent is given")
    try:
        return OwnRates(**rates, tiers=tuple(OwnRates(**tier.model_dump()) for tier in new.tiers))
    except ValueError as error:
        raise invalid("units", str(error)) from None


async def _audit(
    connection: Connection,
    actor: Actor,
    action: str,
    team: Team | None,
    before: asyncpg.Record | None,
    after: asyncpg.Record | None,
) -> None:
    old, new = (
        _override(record, None).model_dump(mode="json", exclude={"team"}, exclude_defaults=True)
        if record
        else {}
        for record in (before, after)
    )
    team_id = team.id if team else None
    await audit_change(connection, actor, action, team_id, new or old, old=old, new=new)


def _owner(team: Team | None) -> int:
    return EVERY_TEAM if team is None else team.id


def _override(record: asyncpg.Record, team: str | None) -> Override:
    price = shown(terms_from_json(record["terms"]))
    return Override.model_validate({**record, **price, "team": team})
