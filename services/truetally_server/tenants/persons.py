"""People who sign in to the console with no key, on the word of an identity provider."""

from pydantic import BaseModel

from truetally_server.tenants.access_rules import Grant, Identity
from truetally_server.tenants.credentials import SCOPES_OF_ROLE, Credential, Scope

PERSON_PREFIX = "sso:"

_SCOPES: dict[str, frozenset[Scope]] = {
    "owner": SCOPES_OF_ROLE["owner"],
    "viewer": SCOPES_OF_ROLE["viewer"],
    "admin": frozenset({"admin"}),
    "member": frozenset({"read"}),
}


class Person(BaseModel, frozen=True):
    """A person, and what the access rules gave them when they signed in."""

    identity: Identity
    grant: Grant
    # The grant's team, and its member as that is stored.
    team_id: int = 0
    member: str | None = None

    def credential(self) -> Credential:
        """Return the credential with which this person acts."""
        # A member goes by the member's name, so that making that anonymous covers the audit log.
        name = self.member or self.identity.name
        scopes, team = _SCOPES[self.grant.role], self.grant.team
        return Credential(PERSON_PREFIX + name, scopes, self.team_id, team, self.member, name=name)
