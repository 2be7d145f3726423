"""`TRUETALLY_OIDC_ACCESS`: which of the identity provider's people may do what in the console."""

import re
from dataclasses import dataclass

from pydantic import BaseModel

from truetally_core.keys import NAME_PATTERN
from truetally_server.platform.errors import StartupError
from truetally_server.platform.fields import member_name
from truetally_server.platform.settings import Settings

_GROUP = "group:"
_TEAM_ROLES = ("admin", "member")
_OTHER_ROLES = ("owner", "viewer", "none")
# A comma inside a group's name, as in LDAP's names, is followed by neither a group nor an address.
_SEPARATOR = re.compile(r",\s*(?=group:|[^\s,=]*@|$)")
_RULE = re.compile(
    r"(?P<who>group:\S.*?|(?:\*|[^\s@*,=]+)@[^\s@*,=]+)\s*=\s*(?P<role>[a-z]+)"
    r"(?::(?P<team>[^/]+)(?:/(?P<member>[^,;=]+))?)?"
)
_FURTHER_RULE = re.compile(r"=\s*(owner|viewer|none|admin:|member:)")


class Identity(BaseModel, frozen=True):
    """What the identity provider says of a person."""

    issuer: str
    # How the console and the audit log name them.
    name: str
    # None unless the provider has verified it.
    email: str | None
    groups: frozenset[str]
    # What they go by at the provider, verified or not. It can only shut them out.
    claimed_addresses: frozenset[str] = frozenset()


class Grant(BaseModel, frozen=True):
    """A role. An admin's has a team, and a member's has a team and the member's name."""

    role: str
    team: str | None = None
    member: str | None = None


@dataclass(frozen=True, slots=True)
class _Rule:
    who: str
    grant: Grant

    def grant_for(self, identity: Identity) -> Grant | None:
        if self.grant.role == "none":
            return None
        if self.grant.role != "member" or self.grant.member:
            return self.grant
        try:
            return self.grant.model_copy(update={"member": member_name(identity.email or "")})
        except ValueError:
            return None

    def matches(self, identity: Identity) -> bool:
        if self.who.startswith(_GROUP):
            return self.who.removeprefix(_GROUP) in identity.groups
        claimed = identity.claimed_addresses if self.grant.role == "none" else ()
        return any(self._covers(address) for address in (identity.email, *claimed) if address)

    def _covers(self, email: str) -> bool:
        # Bytes fold only ASCII. Unicode's rules would make the Kelvin sign in an address a "k".
        address = email.encode().lower()
        return self.who.encode().lower() in (address, b"*@" + address.rpartition(b"@")[2])


class AccessRules:
    """The rules in the settings. A malformed one raises `StartupError`."""

    def __init__(self, settings: Settings) -> None:
        self._issuer = settings.oidc_issuer
        lines = [line.strip() for line in (settings.oidc_access or "").splitlines()]
        texts = [
            text.strip()
            for line in lines
            if not line.startswith("#")
            for text in _SEPARATOR.split(line)
        ]
        self._rules = [_parse(text) for text in texts if text]

    def grant_for(self, identity: Identity) -> Grant | None:
        """Return what the first rule that matches a person gives them, or None for no access."""
        if identity.issuer != self._issuer:
            return None
        rule = next((rule for rule in self._rules if rule.matches(identity)), None)
        return rule.grant_for(identity) if rule else None


def _parse(text: str) -> _Rule:
    try:
        found = _RULE.fullmatch(text)
        if found is None or _FURTHER_RULE.search(found["who"]):
            raise ValueError
        role, team, member = found.group("role", "team", "member")
        if role not in (_TEAM_ROLES if team else _OTHER_ROLES) or (member and role != "member"):
            raise ValueError
        if team and not re.fullmatch(NAME_PATTERN, team):
            raise ValueError
        return _Rule(
            found["who"], Grant(role=role, team=team, member=member and member_name(member))
        )
    except ValueError:
        raise StartupError(
            f"TRUETALLY_OIDC_ACCESS has a rule that cannot be read: {text[:200]!r}. "
            "Write WHO=ROLE, with commas or line breaks between rules. "
            "WHO is an address, *@DOMAIN or group:NAME. "
            "ROLE is owner, viewer, admin:TEAM, member:TEAM, member:TEAM/MEMBER or none."
        ) from None
