"""Single sign-on: from the provider's code to a session. It writes `finished_sign_ons`."""

from datetime import UTC, datetime

from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import Problem
from truetally_server.platform.settings import Settings
from truetally_server.tenants import sessions
from truetally_server.tenants.access_rules import AccessRules, Identity
from truetally_server.tenants.credentials import AuthenticationFailed
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.identity_provider import Attempt, IdentityProvider
from truetally_server.tenants.members import own_name
from truetally_server.tenants.persons import Person

# The time that a person has at the provider, which may include setting up a second factor.
ATTEMPT_SECONDS = 900

_FINISH = """
WITH pruned AS (DELETE FROM finished_sign_ons WHERE expires_at < $3::timestamptz - interval '1 day')
INSERT INTO finished_sign_ons VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING true
"""


def stale_attempt() -> AuthenticationFailed:
    """Return the refusal of a return from the provider that no live attempt is waiting for."""
    detail = "That sign-in took too long, was used already or began in another browser."
    return AuthenticationFailed("sign_on_stale", f"{detail} Sign in again.")


class SignOn:
    """Signs in the people whom the provider vouches for and the access rules name."""

    def __init__(self, database: Database, teams: Directory, settings: Settings) -> None:
        self._database = database
        self._teams = teams
        self.is_configured = settings.oidc_issuer is not None
        self.rules = AccessRules(settings)
        self.provider = IdentityProvider(settings)

    async def finish(self, attempt: Attempt, code: str, now: datetime) -> bytes:
        """Start a session for the person behind a code, and return its token."""
        expires_at = datetime.fromtimestamp(attempt.expires_at, UTC)
        if expires_at <= now:
            raise stale_attempt()
        person = await self.person_for(await self.provider.identify(attempt, code))
        # Only now, so that nobody without access can cause a write.
        if not await self._database.fetchval(_FINISH, attempt.state, expires_at, now):
            raise stale_attempt()
        return await sessions.start_for_person(self._database, person, now)

    async def person_for(self, identity: Identity) -> Person:
        """Return a person with what the access rules give them, or raise a 401."""
        grant = self.rules.grant_for(identity)
        if grant is None:
            raise _no_access(identity)
        if grant.team is None:
            return Person(identity=identity, grant=grant)
        try:
            team = await self._teams.named(grant.team)
        except Problem as problem:
            if problem.status != 404:
                raise
            detail = f"{identity.name} is assigned to the team {grant.team}, which does not exist."
            raise AuthenticationFailed("sign_on_no_access", detail) from None
        member = grant.member and await own_name(self._database, team.id, grant.member)
        return Person(identity=identity, grant=grant, team_id=team.id, member=member)


def _no_access(identity: Identity) -> AuthenticationFailed:
    detail = f"{identity.name} has no access to this console."
    if identity.email is None:
        detail += " The provider did not give a verified e-mail address."
    return AuthenticationFailed("sign_on_no_access", f"{detail} Ask whoever runs it for access.")
