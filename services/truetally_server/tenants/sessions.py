"""Read and write `console_sessions`: signed-in browsers, which every replica must know."""

import secrets
from contextlib import suppress
from datetime import datetime, timedelta

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from truetally_server.platform.clocks import Clock, utc_now
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import Problem
from truetally_server.tenants.access_rules import AccessRules
from truetally_server.tenants.audit import SIGNED_IN, Actor, audit_access
from truetally_server.tenants.credentials import (
    AuthenticationFailed,
    Credential,
    KeyRing,
    digest_of,
)
from truetally_server.tenants.permissions import Need, may
from truetally_server.tenants.persons import Person

LIFETIME = timedelta(hours=12)
TOKEN_BYTES = 32
# A token encrypts one message only, so its nonce need not vary.
_NONCE = bytes(12)

_START = """
INSERT INTO console_sessions (token_digest, team_id, sealed_key_digest, sealed_person, expires_at)
VALUES ($1, $2, $3, $4, $5)
"""
_FIND = """
SELECT sealed_key_digest, sealed_person FROM console_sessions
WHERE token_digest = $1 AND expires_at > $2
"""


def new_token() -> bytes:
    """Return a random token for a browser's cookie."""
    return secrets.token_bytes(TOKEN_BYTES)


async def start(database: Database, keys: KeyRing, key: str, now: datetime) -> bytes:
    """Start a session for a key or a token that may read, and return the session's token."""
    key_digest = digest_of(key.encode(errors="replace"))
    credential = await keys.find(key_digest)
    _require_reader(credential)
    return await _start(database, credential, now, key_digest=key_digest)


async def start_for_person(database: Database, person: Person, now: datetime) -> bytes:
    """Start a session for a person whom the caller has identified, and return its token."""
    return await _start(
        database, person.credential(), now, person=person.model_dump_json().encode()
    )


async def credential_of(
    database: Database, keys: KeyRing, rules: AccessRules, token: bytes, now: datetime
) -> Credential | None:
    """Return a live session's credential.

    A session ends when its key is revoked or expires, or the rules give its person something else.
    """
    for sealed_key_digest, sealed_person in await database.fetch(_FIND, digest_of(token), now):
        content = AESGCM(token).decrypt(_NONCE, sealed_key_digest or sealed_person, None)
        if sealed_person:
            person = Person.model_validate_json(content)
            if rules.grant_for(person.identity) == person.grant:
                return person.credential()
            await end(database, token)
            return None
        with suppress(AuthenticationFailed):
            return await keys.find(content)
    return None


async def end(database: Database, token: bytes) -> None:
    """End a session, if there is one with this token."""
    await database.fetch("DELETE FROM console_sessions WHERE token_digest = $1", digest_of(token))


async def prune_sessions(database: Database, clock: Clock) -> None:
    """Delete expired sessions."""
    await database.fetch("DELETE FROM console_sessions WHERE expires_at <= $1", utc_now(clock))


async def _start(
    database: Database,
    credential: Credential,
    now: datetime,
    key_digest: bytes | None = None,
    person: bytes | None = None,
) -> bytes:
    token, team_id = new_token(), credential.team_id
    sealed = [each and AESGCM(token).encrypt(_NONCE, each, None) for each in (key_digest, person)]
    await database.fetch(_START, digest_of(token), team_id, *sealed, now + LIFETIME)
    actor = Actor(credential.actor_id, now.timestamp)
    details = {"role": credential.role} if credential.role else {}
    await audit_access(database, actor, SIGNED_IN, team_id, details)
    return token


def _require_reader(credential: Credential) -> None:
    if not may(credential, Need.READ_OWN):
        limit = "That key can only send rows"
        if may(credential, Need.METRICS):
            limit = "The metrics token can only read /metrics"
        detail = f"{limit}. Sign in with {Need.READ_OWN.value}, or an operator's token."
        raise Problem(403, "missing_scope", detail)
