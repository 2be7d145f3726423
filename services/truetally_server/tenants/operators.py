"""Create, list, rotate and revoke named operators. Only a digest of each token is stored."""

import secrets
import unicodedata
from datetime import datetime, timedelta
from typing import Annotated

import asyncpg
from pydantic import AfterValidator, BaseModel, Field

from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.errors import Problem, not_found
from truetally_server.platform.fields import RequestBody, Whole
from truetally_server.platform.paging import Page, page_of
from truetally_server.tenants import operator_store
from truetally_server.tenants.audit import Actor, audit_change
from truetally_server.tenants.credentials import OPERATOR_ID_PREFIX, Role, digest_of
from truetally_server.tenants.expiry import ExpiresAt, State, check_expiry, state_of

DEFAULT_LIFETIME = timedelta(days=90)
_DAY_SECONDS = 86_400


def _operator_name(name: str) -> str:
    if not name.isprintable() or name != name.strip():
        raise ValueError("must be printable text, with no space at either end")
    return unicodedata.normalize("NFC", name)


class _TokenRequest(RequestBody):
    expires_at: ExpiresAt | None = Field(
        None, description=f"Left out, it is in {DEFAULT_LIFETIME.days} days. Null is never."
    )

    def expiry(self, now: datetime) -> datetime | None:
        """Return when the token is to expire, or raise a 422."""
        if "expires_at" not in self.model_fields_set:
            return now.replace(microsecond=0) + DEFAULT_LIFETIME
        check_expiry(self.expires_at, now)
        return self.expires_at


class NewOperator(_TokenRequest):
    name: Annotated[
        str, Field(min_length=1, max_length=128, examples=["ana"]), AfterValidator(_operator_name)
    ]
    role: Role = Field(description="An `owner` may do everything, and a `viewer` only read.")


class Rotation(_TokenRequest):
    overlap_seconds: Whole = Field(
        _DAY_SECONDS, ge=0, le=30 * _DAY_SECONDS, description="How long the old token works on."
    )


class NamedOperator(BaseModel):
    id: str = Field(examples=["op_0a1b2c3d4e5f"])
    name: str = Field(examples=["ana"])
    role: Role
    state: State
    created_at: datetime
    expires_at: datetime | None
    previous_expires_at: datetime | None = Field(
        description="When the token from before the last rotation stops, or stopped."
    )
    last_used_at: datetime | None = Field(description="To within a minute.")
    revoked_at: datetime | None


class OperatorWithToken(NamedOperator):
    token: str = Field(description="Shown only here.", examples=["tto_..."])


async def create_operator(database: Database, actor: Actor, new: NewOperator) -> OperatorWithToken:
    """Make an operator, and return it with its token."""
    now, operator_id = actor.now(), OPERATOR_ID_PREFIX + secrets.token_hex(6)
    token, digest = _new_token()
    async with database.transaction() as connection:
        record = await operator_store.insert(
            connection, operator_id, new.name, new.role, digest, new.expiry(now), now
        )
        if record is None:
            detail = f"There is an operator named {new.name!r}. Rotate its token, or revoke it."
            raise Problem(409, "operator_exists", detail)
        await _audit(connection, actor, "operator.created", None, record)
    return OperatorWithToken(token=token, **dict(_shown(record, now)))


async def list_operators(
    database: Database, now: datetime, cursor: str, limit: int
) -> Page[NamedOperator]:
    """Return a page of operators, revoked ones included."""
    query = "SELECT * FROM operators WHERE id > $1 ORDER BY id LIMIT $2"
    records = await database.fetch(query, cursor, limit + 1)
    return page_of([_shown(record, now) for record in records], limit, lambda each: each.id)


async def rotate_token(
    database: Database, actor: Actor, operator_id: str, rotation: Rotation
) -> OperatorWithToken:
    """Give an operator a new token. The old one works until the overlap ends, and no older one."""
    now = actor.now()
    token, digest = _new_token()
    overlap_ends_at = now + timedelta(seconds=rotation.overlap_seconds)
    async with database.transaction() as connection:
        before = await _lock(connection, operator_id)
        if before["revoked_at"]:
            raise Problem(409, "operator_revoked", "That operator was revoked. Create a new one.")
        record = await operator_store.replace_token(
            connection, operator_id, digest, rotation.expiry(now), overlap_ends_at
        )
        await _audit(connection, actor, "operator.rotated", before, record)
    return OperatorWithToken(token=token, **dict(_shown(record, now)))


async def revoke_operator(database: Database, actor: Actor, operator_id: str) -> None:
    """Revoke an operator. Its tokens and sessions stop at once, and its name is free again."""
    async with database.transaction() as connection:
        before = await _lock(connection, operator_id)
        record = await operator_store.revoke(connection, operator_id, actor.now())
        await _audit(connection, actor, "operator.revoked", before, record)


def _new_token() -> tuple[str, bytes]:
    token = f"tto_{secrets.token_hex(24)}"
    return token, digest_of(token.encode())


async def _lock(connection: Connection, operator_id: str) -> asyncpg.Record:
    query = "SELECT * FROM operators WHERE id = $1 FOR UPDATE"
    if record := await connection.fetchrow(query, operator_id):
        return record
    raise not_found("operator", operator_id)


def _shown(record: asyncpg.Record, now: datetime) -> NamedOperator:
    state = state_of(record["expires_at"], record["revoked_at"], now)
    return NamedOperator(state=state, **record)


async def _audit(
    connection: Connection,
    actor: Actor,
    action: str,
    before: asyncpg.Record | None,
    after: asyncpg.Record,
) -> None:
    def values(record: asyncpg.Record) -> dict[str, object]:
        audited = {"role", "state", "expires_at", "previous_expires_at"}
        shown = _shown(record, actor.now()).model_dump(include=audited)
        return shown | {"token_sha256": f"{record['digest'][:4].hex()}..."}

    details = {"operator_id": after["id"], "name": after["name"]}
    old = values(before) if before else {}
    await audit_change(connection, actor, action, None, details, old=old, new=values(after))
