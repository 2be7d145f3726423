"""Read the audit log, with names for the ids that it stores.

Members' names and keys' labels are looked up now, so an anonymous member is in no entry.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import asyncpg
from pydantic import BaseModel, Field

from truetally_server.platform.db.pool import Database
from truetally_server.platform.paging import Page, page_of
from truetally_server.tenants.audit import ACCESS_ACTIONS, SERVICE
from truetally_server.tenants.credentials import OPERATOR, Credential
from truetally_server.tenants.permissions import Need, may
from truetally_server.tenants.team import member_id_in

Kind = Literal["changes", "access"]

_LIST = """
SELECT a.*, t.name AS team FROM audit_log a LEFT JOIN teams t ON t.id = a.team_id
WHERE a.id < $1 AND ($3::bool IS NULL OR (a.action = ANY($4)) = $3) {} ORDER BY a.id DESC LIMIT $2
"""
_KEYS = "SELECT id, scopes, member, label FROM api_keys WHERE id = ANY($1)"
_MEMBERS = """
SELECT m.team_id, m.id, m.name FROM unnest($1::int[], $2::bigint[]) AS wanted (team_id, id)
JOIN members m ON m.team_id = wanted.team_id AND m.id = wanted.id WHERE m.name IS NOT NULL
"""
_UNNAMED_ACTORS = {OPERATOR.id: "the operator token", SERVICE: "the service"}
# By the first part of an action: its subject, filled in from the entry's details.
_SUBJECTS = {
    "operator": "operator {name}",
    "plan": "plan {plan}",
    "price": "price of {model} since {since}",
    "stripe": "statement {statement}",
    "top_up": "top-up {id}",
    "webhook": "webhook to {host}",
}


class ChangedValue(BaseModel):
    old: Any = Field(examples=[10])
    new: Any = Field(examples=[12])


class AuditEntry(BaseModel):
    id: int
    at: datetime
    team: str | None = Field(examples=["starter"])
    actor: str = Field(
        description="`operator`, `operator:NAME`, `sso:NAME`, `service`, or a key's id.",
        examples=["operator:ana"],
    )
    actor_name: str = Field(description="For people to read.", examples=["ana"])
    action: str = Field(examples=["team.changed"])
    subject: str | None = Field(
        description="What was acted on, for people to read.", examples=["member dev-1"]
    )
    changes: dict[str, ChangedValue] = Field(
        description="Only the values that changed. Empty for an event, such as an export."
    )
    details: dict[str, Any] = Field(examples=[{"seats": 12}])


@dataclass(frozen=True, slots=True)
class _Names:
    """The present names of the keys and members on one page."""

    keys: Mapping[str, str]
    members: Mapping[tuple[int, int | None], str]

    def of_actor(self, actor: str) -> str:
        return _UNNAMED_ACTORS.get(actor) or self.keys.get(actor) or actor.split(":", 1)[-1]

    def of_subject(self, record: asyncpg.Record) -> str | None:
        details = record["details"]
        if key_id := details.get("key_id"):
            return f"{self.keys.get(key_id, 'key')} ({key_id})"
        if member := _member_in(details):
            return f"member {self.members.get((record['team_id'], member_id_in(member)), member)}"
        try:
            return _SUBJECTS[record["action"].partition(".")[0]].format_map(details)
        except KeyError:
            return None


async def list_entries(
    database: Database,
    reader: Credential,
    team_id: int | None,
    cursor: int,
    limit: int,
    only: Kind | None = None,
) -> Page[AuditEntry]:
    """Return a page of one team's entries, newest first. Pass None for the whole log.

    Keys are named only for a reader who may list them.
    """
    which, arguments = ("", []) if team_id is None else ("AND a.team_id = $5", [team_id])
    is_access = only and only == "access"
    records = await database.fetch(
        _LIST.format(which), cursor or 2**62, limit + 1, is_access, ACCESS_ACTIONS, *arguments
    )
    names = await _names_in(database, records, may(reader, Need.READ_ADMIN))
    entries = [
        AuditEntry(
            **{**record, "changes": record["changes"] or {}},
            actor_name=names.of_actor(record["actor"]),
            subject=names.of_subject(record),
        )
        for record in records
    ]
    return page_of(entries, limit, lambda entry: entry.id)


async def _names_in(database: Database, records: list[asyncpg.Record], with_keys: bool) -> _Names:
    key_ids = {each for r in records for each in (r["actor"], r["details"].get("key_id")) if each}
    keys = await database.fetch(_KEYS, list(key_ids)) if with_keys else []
    wanted = {(r["team_id"], member_id_in(m)) for r in records if (m := _member_in(r["details"]))}
    members = await database.fetch(_MEMBERS, *zip(*wanted, strict=True)) if wanted else []
    return _Names(
        {key["id"]: _key_name(key) for key in keys},
        {(team_id, member_id): name for team_id, member_id, name in members},
    )


def _member_in(details: Mapping[str, Any]) -> str | None:
    member: str | None = details.get("member_id") or details.get("where", {}).get("member")
    return member


def _key_name(key: asyncpg.Record) -> str:
    name = f'key "{key["label"]}"' if key["label"] else f"{' + '.join(key['scopes'])} key"
    return f"{name} of {key['member']}" if key["member"] else name
