"""Keys and tokens, looked up by digest.

Keys are cached while revocations are being polled. Operators' tokens are never cached.
"""

import asyncio
import hashlib
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from truetally_server.platform.clocks import Clock
from truetally_server.platform.coalesce import Coalescer
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import Problem, Unavailable
from truetally_server.platform.settings import Settings
from truetally_server.tenants import key_store, operator_store

Scope = Literal["ingest", "read", "admin", "operator", "viewer", "metrics"]
Role = Literal["owner", "viewer"]
SCOPES_OF_ROLE: dict[Role, frozenset[Scope]] = {
    "owner": frozenset({"operator"}),
    "viewer": frozenset({"viewer"}),
}

SYNC_SECONDS = 0.4
# If revocations go unpolled this long the cache is bypassed, so a revoked key fails within 2 s.
TRUST_SECONDS = 1.8
REVOCATION_WINDOW_SECONDS = 60
LAST_USE_PRECISION_SECONDS = 60
MAX_CACHED_KEYS = 100_000
# The `team_id` of fleet keys, and of the problems that belong to no team.
FLEET = 0
OPERATOR_ID_PREFIX = "op_"

_FIND = f"""
SELECT k.digest, k.id, k.scopes, k.team_id, t.name, k.member, date_part('epoch', k.expires_at)
FROM api_keys k LEFT JOIN teams t ON t.id = k.team_id
WHERE k.digest = ANY($1) AND k.revoked_at IS NULL AND (k.team_id = {FLEET} OR t.id IS NOT NULL)
"""
_FIND_OPERATORS = """
SELECT token.digest, o.id, o.name, o.role, date_part('epoch', token.expires_at)
FROM operators o, LATERAL (
    VALUES (o.digest, o.expires_at), (o.previous_digest, o.previous_expires_at)
) token (digest, expires_at)
WHERE token.digest = ANY($1) AND o.revoked_at IS NULL
"""
_REVOKED = "SELECT digest FROM api_keys WHERE revoked_at > now() - make_interval(secs => $1)"


@dataclass(slots=True)
class Credential:
    """Who a key, a token or a session stands for."""

    id: str
    scopes: frozenset[Scope]
    # 0 and None for operators and the metrics token, and for a fleet key until it names a team.
    team_id: int = 0
    team: str | None = None
    member: str | None = None
    record_use_after: float = 0.0
    is_fleet: bool = False
    # In Unix seconds.
    expires_at: float | None = None
    # A named operator's, or that of a person who signed in with no key.
    name: str | None = None

    @property
    def role(self) -> Role | None:
        """Return the operator's role, or None if this is no operator."""
        return next((role for role, its in SCOPES_OF_ROLE.items() if its == self.scopes), None)

    @property
    def actor_id(self) -> str:
        """Return how the audit log names this holder."""
        return f"operator:{self.name}" if self.id.startswith(OPERATOR_ID_PREFIX) else self.id


OPERATOR = Credential("operator", frozenset({"operator"}))
METRICS = Credential("metrics", frozenset({"metrics"}))


def digest_of(key: bytes) -> bytes:
    """Return a key's SHA-256. Keys are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(key).digest()


class AuthenticationFailed(Problem):
    """A 401. `credential_id` names a credential that is known but has expired."""

    def __init__(self, code: str, detail: str, credential_id: str | None = None) -> None:
        super().__init__(401, code, detail)
        self.credential_id = credential_id


def _expired(credential: Credential, expires_at: float) -> AuthenticationFailed:
    when = f"{datetime.fromtimestamp(expires_at, UTC):%Y-%m-%d %H:%M:%S} UTC"
    if credential.role:
        detail = f"The token expired at {when}. Ask an owner for a new one."
    else:
        detail = f"The key {credential.id} expired at {when}. Replace it with a new key."
    return AuthenticationFailed("key_expired", detail, credential.id)


class KeyRing:
    """One worker's cache of credentials."""

    def __init__(self, database: Database, settings: Settings, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        tokens = ((settings.metrics_tokens, METRICS), (settings.operator_tokens, OPERATOR))
        self._tokens = {digest_of(token.encode()): who for some, who in tokens for token in some}
        self._cache: dict[bytes | None, Credential] = {}
        # The ids of keys and operators whose use is still to be recorded.
        self._used: set[str] = set()
        self._recording_use: asyncio.Task[None] | None = None
        # Keys forgotten since the lookup in flight began, which may still find them alive.
        self._forgotten: set[bytes] | None = None
        self._synced_at = time.monotonic()
        # However many wrong keys arrive, they cost the database one query at a time.
        self._look_up = Coalescer(self._fetch)

    def cached(self, digest: bytes | None) -> Credential | None:
        """Return a key's credential if it is cached and unexpired, and the cache is fresh."""
        credential = self._cache.get(digest)
        now = time.monotonic()
        if credential is None or now - self._synced_at > TRUST_SECONDS:
            return None
        if credential.expires_at and self._clock() >= credential.expires_at:
            return None
        if now > credential.record_use_after:
            credential.record_use_after = now + LAST_USE_PRECISION_SECONDS
            self._used.add(credential.id)
        return credential

    async def find(self, digest: bytes | None) -> Credential:
        """Return the credential of a key or a token, or raise a 401."""
        if digest is None:
            raise AuthenticationFailed(
                "missing_key", "Send the header `Authorization: Bearer <key>`."
            )
        if credential := self._tokens.get(digest) or self.cached(digest):
            return credential
        credential = (await self._look_up(digest)).get(digest)
        if credential is None:
            raise AuthenticationFailed("unknown_key", "The key is unknown or has been revoked.")
        if credential.expires_at and self._clock() >= credential.expires_at:
            raise _expired(credential, credential.expires_at)
        self._used.add(credential.id)
        return credential

    def forget(self, digest: bytes) -> None:
        """Drop a revoked key from this worker's cache."""
        self._cache.pop(digest, None)
        if self._forgotten is not None:
            self._forgotten.add(digest)

    async def sync(self) -> None:
        """Poll for revocations, and record which keys were used."""
        asked_at = time.monotonic()
        for (digest,) in await self._database.fetch(_REVOKED, REVOCATION_WINDOW_SECONDS):
            self.forget(digest)
        if asked_at - self._synced_at > REVOCATION_WINDOW_SECONDS / 2:
            self._cache.clear()
        self._synced_at = asked_at
        # In the background, since a slow write must not delay the next poll.
        if self._used and (self._recording_use is None or self._recording_use.done()):
            self._recording_use = asyncio.create_task(self._record_use())

    async def _record_use(self) -> None:
        used, self._used = self._used, set()
        operators = {each for each in used if each.startswith(OPERATOR_ID_PREFIX)}
        try:
            if keys := used - operators:
                await key_store.record_use(self._database, keys)
            if operators:
                await operator_store.record_use(self._database, operators)
        except Unavailable:
            self._used |= used

    async def _fetch(self, digests: list[bytes]) -> dict[bytes | None, Credential]:
        found = await self._fetch_keys(digests)
        if others := set(digests) - found.keys():
            records = await self._database.fetch(_FIND_OPERATORS, list(others))
            for digest, operator_id, name, role, expires_at in records:
                found[digest] = Credential(
                    operator_id, SCOPES_OF_ROLE[role], expires_at=expires_at, name=name
                )
        return found

    async def _fetch_keys(self, digests: list[bytes]) -> dict[bytes | None, Credential]:
        forgotten = self._forgotten = set()
        try:
            records = await self._database.fetch(_FIND, list(set(digests)))
        finally:
            self._forgotten = None
        due = time.monotonic() + LAST_USE_PRECISION_SECONDS
        found = {
            digest: Credential(
                key_id, frozenset(scopes), team_id, team, member, due, team_id == FLEET, expires_at
            )
            for digest, key_id, scopes, team_id, team, member, expires_at in records
        }
        if len(self._cache) > MAX_CACHED_KEYS:
            self._cache.clear()
        self._cache |= {digest: found[digest] for digest in found.keys() - forgotten}
        return found
