"""Create, list and revoke a team's keys and fleet keys. Only a digest of each is stored."""

import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import Literal

import asyncpg
from pydantic import BaseModel, Field

from truetally_core.keys import key_id_of
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.errors import invalid, not_found
from truetally_server.platform.fields import (
    MemberName,
    Note,
    RequestBody,
)
from truetally_server.platform.paging import Page, page_of
from truetally_server.tenants import key_store
from truetally_server.tenants.audit import Actor, audit_change
from truetally_server.tenants.credentials import FLEET, KeyRing, digest_of
from truetally_server.tenants.expiry import SOON, ExpiresAt, State, check_expiry, state_of
from truetally_server.tenants.members import own_name
from truetally_server.tenants.team import Team

KeyScope = Literal["ingest", "read", "admin"]

_SHOWN = """
SELECT id, scopes, member, label, created_at, expires_at, last_used_at, revoked_at FROM api_keys
"""
_EXPIRING = """
SELECT k.*, t.name AS team FROM api_keys k LEFT JOIN teams t ON t.id = k.team_id
WHERE k.revoked_at IS NULL AND k.expires_at > $1 AND k.expires_at <= $2
ORDER BY k.expires_at, k.id OFFSET $3 LIMIT $4
"""
_LOCK = "SELECT * FROM api_keys WHERE team_id = $1 AND id = $2 FOR UPDATE"


class NewKey(RequestBody):
    scopes: list[KeyScope] = Field(["ingest"], min_length=1, examples=[["ingest", "read"]])
    member: MemberName | None = Field(None, description="Binds the key.", examples=["dev-1"])
    label: Note | None = Field(None, examples=["Build server"])
    expires_at: ExpiresAt | None = None


class NewFleetKey(RequestBody):
    scopes: list[Literal["ingest"]] = Field(["ingest"], min_length=1)
    label: Note | None = Field(None, examples=["Gateway"])
    expires_at: ExpiresAt | None = None


class Key(BaseModel):
    id: str = Field(examples=["key_0a1b2c3d4e5f"])
    scopes: list[KeyScope]
    member: str | None
    label: str | None
    state: State
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None = Field(description="To within a minute.")
    revoked_at: datetime | None


class CreatedKey(Key):
    key: str = Field(description="Shown only here.", examples=["tt_0a1b2c3d4e5f_..."])


class ExpiringKey(Key):
    team: str | None = Field(description="Null for a fleet key.", examples=["starter"])


async def add_key(
    connection: Connection,
    team_id: int,
    scopes: Iterable[str],
    now: datetime,
    member: str | None = None,
    label: str | None = None,
    expires_at: datetime | None = None,
) -> tuple[str, str]:
    """Make a key, and return its id and the key. It starts with its id, for people to match."""
    key = f"tt_{secrets.token_hex(6)}_{secrets.token_hex(20)}"
    key_id = key_id_of(key)
    assert key_id is not None
    digest = digest_of(key.encode())
    await key_store.insert(
        connection, key_id, team_id, digest, sorted(set(scopes)), member, label, now, expires_at
    )
    return key_id, key


async def create_key(database: Database, actor: Actor, team: Team, new: NewKey) -> CreatedKey:
    """Make a key on request, and audit that."""
    if "admin" in new.scopes and new.member is not None:
        raise invalid("member", "a key with the scope admin cannot be bound to a member")
    member = new.member and await own_name(database, team.id, new.member)
    return await _create(database, actor, team, new, member)


async def create_fleet_key(database: Database, actor: Actor, new: NewFleetKey) -> CreatedKey:
    """Make a key that sends rows and takes holds for any team, and audit that."""
    return await _create(database, actor, None, new, None)


async def _create(
    database: Database,
    actor: Actor,
    team: Team | None,
    new: NewKey | NewFleetKey,
    member: str | None,
) -> CreatedKey:
    owner, now = _owner_id(team), actor.now()
    check_expiry(new.expires_at, now)
    async with database.transaction() as connection:
        key_id, key = await add_key(
            connection, owner, new.scopes, now, member, new.label, new.expires_at
        )
        (record,) = await connection.fetch(f"{_SHOWN} WHERE id = $1", key_id)
        details = {"key_id": key_id, "scopes": record["scopes"]}
        values = {"scopes": record["scopes"], "expires_at": record["expires_at"]}
        await audit_change(
            connection, actor, "key.created", owner or None, details, old={}, new=values
        )
    return CreatedKey(key=key, **dict(shown_key(record, now)))


async def list_keys(
    database: Database, team: Team | None, now: datetime, cursor: str, limit: int
) -> Page[Key]:
    """Return a page of a team's keys, or of fleet keys for None, revoked ones included."""
    query = f"{_SHOWN} WHERE team_id = $1 AND id > $2 ORDER BY id LIMIT $3"
    records = await database.fetch(query, _owner_id(team), cursor, limit + 1)
    return page_of([shown_key(record, now) for record in records], limit, lambda key: key.id)


async def list_expiring_keys(
    database: Database, now: datetime, cursor: int, limit: int
) -> Page[ExpiringKey]:
    """Return a page of all teams' keys and fleet keys that expire soon, soonest first."""
    records = await database.fetch(_EXPIRING, now, now + SOON, cursor, limit + 1)
    expiring = [ExpiringKey(state="expiring", **record) for record in records]
    return page_of(expiring, limit, lambda _: cursor + limit)


async def key_labels(database: Database, team_id: int, key_ids: list[str]) -> dict[str, str | None]:
    """Return the labels of those of these keys that are the team's own."""
    query = "SELECT id, label FROM api_keys WHERE team_id = $1 AND id = ANY($2)"
    return dict(map(tuple, await database.fetch(query, team_id, key_ids)))


async def revoke_key(
    database: Database, ring: KeyRing, actor: Actor, team: Team | None, key_id: str
) -> None:
    """Revoke a key. This worker refuses it at once, and the others after their next poll."""
    owner = _owner_id(team)
    async with database.transaction() as connection:
        record = await connection.fetchrow(_LOCK, owner, key_id)
        if record is None:
            raise not_found("key", key_id)
        await key_store.revoke(connection, owner, key_id)
        old = {"state": state_of(record["expires_at"], record["revoked_at"], actor.now())}
        details, new = {"key_id": key_id}, {"state": "revoked"}
        await audit_change(
            connection, actor, "key.revoked", owner or None, details, old=old, new=new
        )
    ring.forget(record["digest"])


def shown_key(record: asyncpg.Record, now: datetime) -> Key:
    """Return a record of `api_keys` as users see it."""
    return Key(state=state_of(record["expires_at"], record["revoked_at"], now), **record)


def _owner_id(team: Team | None) -> int:
    return team.id if team else FLEET
