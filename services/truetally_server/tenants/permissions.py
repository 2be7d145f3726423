"""The permission rules, which the API and the console share."""

from enum import Enum

from truetally_core.rows import normalize_member
from truetally_server.platform.errors import Problem, not_found
from truetally_server.tenants.credentials import Credential
from truetally_server.tenants.team import Team


class Need(Enum):
    """What an action needs. The value completes "This needs ..."."""

    ANY_KEY = "a key or a token"
    INGEST = "a key with the scope ingest"
    # For what a key bound to a member may see too. Narrow it with `member_in_view`.
    READ_OWN = "a key with the scope read or admin"
    READ_TEAM = "a key with the scope read or admin that is not bound to a member"
    # For seeing what an admin manages, such as keys.
    READ_ADMIN = "a key with the scope admin, or an operator's token"
    ADMIN = "a key with the scope admin"
    # For reading across teams, or what belongs to no team.
    READ_ALL = "the operator token, or a named operator's"
    # For changing anything as an operator.
    OPERATOR = "the operator token, or an owner's"
    METRICS = "the metrics token, the operator token or a named operator's"


_SCOPES_FOR = {
    Need.ANY_KEY: {"ingest", "read", "admin", "operator", "viewer", "metrics"},
    Need.INGEST: {"ingest"},
    Need.READ_OWN: {"read", "admin", "operator", "viewer"},
    Need.READ_TEAM: {"read", "admin", "operator", "viewer"},
    Need.READ_ADMIN: {"admin", "operator", "viewer"},
    Need.READ_ALL: {"operator", "viewer"},
    Need.ADMIN: {"admin", "operator"},
    Need.OPERATOR: {"operator"},
    Need.METRICS: {"metrics", "operator", "viewer"},
}


def forbidden(need: Need) -> Problem:
    return Problem(403, "missing_scope", f"This needs {need.value}.")


def may(credential: Credential, need: Need) -> bool:
    """Return whether a credential's scopes meet a need."""
    if need is Need.READ_TEAM and credential.member is not None:
        return False
    return not credential.scopes.isdisjoint(_SCOPES_FOR[need])


def require(credential: Credential, need: Need, team: str | None = None) -> None:
    """Raise a 403 unless the need is met. Another team is a 404, whatever the key's scopes."""
    if team is not None and credential.team not in (None, team):
        raise not_found("team")
    if not may(credential, need):
        if credential.role == "viewer":
            raise Problem(403, "missing_scope", f"A viewer can only read. This needs {need.value}.")
        raise forbidden(need)


def require_same_team(credential: Credential, team: Team) -> None:
    """Refuse an erased team's key, which stays cached while its team's name is taken again."""
    if credential.team_id not in (0, team.id) and not credential.is_fleet:
        raise not_found("team")


def member_in_view(credential: Credential, asked_for: str | None = None) -> str | None:
    """Return the member to narrow an answer to: a bound key's own, whether or not it asks."""
    own = credential.member
    if own is not None and asked_for and normalize_member(asked_for) != normalize_member(own):
        raise Problem(403, "other_member", "This key is bound to another member.")
    return own or asked_for
