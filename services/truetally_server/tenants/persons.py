"""People who sign in to the console with no key, on the word of an identity provider."""

from typing import Self

from pydantic import BaseModel

from truetally_server.tenants.credentials import SCOPES_OF_ROLE, Credential, Role, Scope
from truetally_server.tenants.team import Team

PERSON_PREFIX = "sso:"


class Person(BaseModel, frozen=True):
    """A person and what they may do. Make one with `operator`, `admin` or `member_of`."""

    name: str
    scopes: frozenset[Scope]
    team_id: int = 0
    team: str | None = None
    member: str | None = None

    @classmethod
    def operator(cls, name: str, role: Role) -> Self:
        """Return a person with an operator's role."""
        return cls(name=name, scopes=SCOPES_OF_ROLE[role])

    @classmethod
    def admin(cls, name: str, team: Team) -> Self:
        """Return a person who may do what the team's admin key may."""
        return cls(name=name, scopes=frozenset({"admin"}), team_id=team.id, team=team.name)

    @classmethod
    def member_of(cls, team: Team, member: str) -> Self:
        """Return a person who sees one member's usage. `member` is spelled as it is stored.

        They go by the member's name, so that making the member anonymous covers them too.
        """
        scopes: frozenset[Scope] = frozenset({"read"})
        return cls(name=member, scopes=scopes, team_id=team.id, team=team.name, member=member)

    def credential(self) -> Credential:
        """Return the credential with which this person acts."""
        return Credential(
            PERSON_PREFIX + self.name,
            self.scopes,
            self.team_id,
            self.team,
            self.member,
            name=self.name,
        )
