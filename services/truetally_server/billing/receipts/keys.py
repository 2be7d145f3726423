"""The signing key: from the settings, or else shared by replicas through `signing_keys`."""

from datetime import datetime

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import BaseModel, Field

from truetally_core.receipts.signing import (
    key_id,
    parse_private_key,
    private_key_text,
    public_key_text,
)
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.db.stored_secrets import PRIVATE_SIGNING_KEY
from truetally_server.platform.encryption import Cipher
from truetally_server.platform.errors import Problem, StartupError
from truetally_server.platform.settings import Settings
from truetally_server.tenants.audit import Actor, audit_change

_KEYS = "SELECT id, public_key, created_at FROM signing_keys"
_IN_USE = """
SELECT id, encrypted_private_key FROM signing_keys WHERE encrypted_private_key IS NOT NULL
"""
_ADD = """
INSERT INTO signing_keys (id, public_key, encrypted_private_key, created_at) VALUES ($1, $2, $3, $4)
ON CONFLICT DO NOTHING
"""


class SigningKey(BaseModel):
    id: str = Field(examples=["sig_6f1c0b9d2a47e385"])
    public_key: str = Field(description="Ed25519: 32 bytes in base64.")
    created_at: datetime


def configured_key(settings: Settings) -> Ed25519PrivateKey | None:
    """Return the key in the settings, if any. A malformed one raises `StartupError`."""
    try:
        return None if settings.signing_key is None else parse_private_key(settings.signing_key)
    except ValueError as error:
        remedy = "`openssl rand -base64 32` makes one"
        raise StartupError(f"TRUETALLY_SIGNING_KEY {error}; {remedy}.") from None


async def current_key(database: Database, settings: Settings, now: datetime) -> Ed25519PrivateKey:
    """Return the key to sign with, creating one if needed. Its public half is stored first."""
    async with database.connection() as connection:
        if key := configured_key(settings):
            known = "SELECT true FROM signing_keys WHERE id = $1"
            if not await connection.fetchval(known, key_id(key.public_key())):
                await _add(connection, key, None, now)
            return key
        while (in_use := await connection.fetchrow(_IN_USE)) is None:
            await _generate(connection, settings.cipher, now)
    return parse_private_key(PRIVATE_SIGNING_KEY.decrypt(settings.cipher, *in_use))


async def list_keys(database: Database, settings: Settings, now: datetime) -> list[SigningKey]:
    """Return every public key, the one in use first and then the newest."""
    in_use = key_id((await current_key(database, settings, now)).public_key())
    records = await database.fetch(f"{_KEYS} ORDER BY id = $1 DESC, number DESC", in_use)
    return [SigningKey(**record) for record in records]


async def rotate_key(database: Database, settings: Settings, actor: Actor) -> SigningKey:
    """Delete the private key in use, and return the public half of a new one."""
    if settings.signing_key is not None:
        detail = "The key comes from TRUETALLY_SIGNING_KEY. Change that and restart the service."
        raise Problem(409, "signing_key_configured", detail)
    async with database.transaction() as connection:
        await connection.execute("LOCK TABLE signing_keys IN EXCLUSIVE MODE")
        old = {"id": await connection.fetchval(_IN_USE)}
        await connection.execute("UPDATE signing_keys SET encrypted_private_key = NULL")
        new_id = await _generate(connection, settings.cipher, actor.now())
        new = {"id": new_id}
        await audit_change(connection, actor, "signing_key.rotated", None, new, old=old, new=new)
        (record,) = await connection.fetch(f"{_KEYS} WHERE id = $1", new_id)
    return SigningKey(**record)


async def _generate(connection: Connection, cipher: Cipher, now: datetime) -> str:
    """Store a new key and return its id. If replicas race, a unique index lets one win."""
    key = Ed25519PrivateKey.generate()
    new_id = key_id(key.public_key())
    encrypted = PRIVATE_SIGNING_KEY.encrypt(cipher, new_id, private_key_text(key))
    await _add(connection, key, encrypted, now)
    return new_id


async def _add(
    connection: Connection, key: Ed25519PrivateKey, encrypted: str | None, now: datetime
) -> None:
    public = key.public_key()
    await connection.execute(_ADD, key_id(public), public_key_text(public), encrypted, now)
