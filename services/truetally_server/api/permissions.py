"""Permissions as FastAPI dependencies. A route names who may call it in its `caller`'s type.

Dependencies run before a request's fields are validated, so 401, 403 and 404 come before 422.
"""

from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from truetally_server.api.parameters import TeamName
from truetally_server.api.uvicorn_internals.hangups import stop_on_hangup
from truetally_server.api.uvicorn_internals.protocol import CONNECTION
from truetally_server.platform.errors import Problem
from truetally_server.service import Service
from truetally_server.tenants.audit import Actor
from truetally_server.tenants.credentials import Credential, digest_of
from truetally_server.tenants.fleet_keys import TEAM_HEADER
from truetally_server.tenants.permissions import (
    Need,
    may,
    member_in_view,
    require,
    require_same_team,
)
from truetally_server.tenants.team import Team

# Tells from a request's body, which is not validated yet, that the request changes nothing.
_OnlyReads = Callable[[dict[str, Any]], bool]


@dataclass(frozen=True, slots=True)
class Caller:
    """Who is calling, and the service that they call."""

    service: Service
    credential: Credential

    @property
    def actor(self) -> Actor:
        """Return the caller as the audit log names it."""
        return Actor(self.credential.actor_id, self.service.clock)

    def may(self, need: Need) -> bool:
        """Return whether the caller meets a need."""
        return may(self.credential, need)

    def member_in_view(self, asked_for: str | None = None) -> str | None:
        """Return the member to narrow an answer to. A bound key gets only its own."""
        return member_in_view(self.credential, asked_for)

    async def find_team(self, name: str) -> Team:
        """Return a team as it is now."""
        team = await self.service.teams.named(name)
        require_same_team(self.credential, team)
        return team


@dataclass(frozen=True, slots=True)
class TeamCaller(Caller):
    """A caller who may act on the team in the path."""

    target: Team


@asynccontextmanager
async def admitted(
    request: Request, caller: Caller, need: Need, *, is_handshake: bool = False
) -> AsyncIterator[None]:
    """Count a request against its team's share of the worker until its answer is sent.

    Reads and changes have a share each, so that a leaked key's exports cannot stop its revocation.
    The operator has shares of its own for each team.
    """
    is_read = request.method == "GET" or need in (Need.READ_OWN, Need.READ_TEAM)
    owner = (caller.credential.team_id or request.path_params.get("team"), is_read)
    admission = caller.service.handshake_admission if is_handshake else caller.service.admission
    if admission.is_full_for(owner) and CONNECTION in request.scope:
        request.scope[CONNECTION].close_stalled_reader()
    async with admission.admit(owner):
        with stop_on_hangup(request.scope) if is_read else nullcontext():
            yield


async def acting_for(service: Service, key: Credential, team: str | None) -> Credential:
    """Return the credential with which a key acts for a team. A refusal goes to `problems` too."""
    try:
        return await service.team_resolver.credential_for(key, team)
    except Problem as problem:
        if problem.status < 500:
            await service.problems.note_refusal(key, problem)
        raise


class Permit(HTTPBearer):
    """Authenticates a request and checks one need. It also documents the scheme in OpenAPI.

    Used alone it skips admission, and is the cheapest dependency that a route can have.
    With `only_reads`, it also lets a viewer make the requests that this accepts.
    """

    def __init__(self, need: Need, only_reads: _OnlyReads | None = None) -> None:
        super().__init__(scheme_name="key")
        self.need = need
        self._only_reads = only_reads

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        has_key = scheme.lower() == "bearer" and key.strip()
        digest = digest_of(key.strip().encode("latin-1")) if has_key else None
        service: Service = request.app.state.service
        credential = await service.keys.find(digest)
        in_path = request.path_params.get("team")
        need = self.need
        if self._only_reads and credential.role == "viewer":
            with suppress(ValueError, RecursionError):
                if isinstance(body := await request.json(), dict) and self._only_reads(body):
                    need = Need.READ_ALL
        require(credential, need, in_path)
        if named := request.headers.get(TEAM_HEADER) or (credential.is_fleet and in_path):
            credential = await acting_for(service, credential, named)
            require(credential, need, in_path)
        return Caller(service, credential)


def _admitted(
    need: Need, only_reads: _OnlyReads | None = None, *, is_handshake: bool = False
) -> Callable[..., AsyncIterator[Caller]]:
    permit = Permit(need, only_reads)

    async def admit(
        request: Request, caller: Annotated[Caller, Depends(permit)]
    ) -> AsyncIterator[Caller]:
        async with admitted(request, caller, need, is_handshake=is_handshake):
            if (key := caller.credential).is_fleet and key.team:
                # The cache may still hold an erased team of that name.
                team = await caller.find_team(key.team)
                caller = Caller(caller.service, replace(key, team_id=team.id))
            yield caller

    return admit


def _for_team(
    need: Need, only_reads: _OnlyReads | None = None
) -> Callable[..., Coroutine[Any, Any, TeamCaller]]:
    admit = _admitted(need, only_reads)

    async def find(team: TeamName, caller: Annotated[Caller, Depends(admit)]) -> TeamCaller:
        return TeamCaller(caller.service, caller.credential, await caller.find_team(team))

    return find


def _is_dry_run(body: dict[str, Any]) -> bool:
    return body.get("dry_run") is True


def _repairs_nothing(body: dict[str, Any]) -> bool:
    return body.get("repair", False) is False


# These two are for what a client asks before it ships rows. Their routes use the priority pool.
AnyKey = Annotated[Caller, Depends(_admitted(Need.ANY_KEY, is_handshake=True))]
Sender = Annotated[Caller, Depends(_admitted(Need.INGEST, is_handshake=True))]
# A viewer is a "Reader", and neither an "Operator" nor an "Admin".
OperatorReader = Annotated[Caller, Depends(_admitted(Need.READ_ALL))]
Operator = Annotated[Caller, Depends(_admitted(Need.OPERATOR))]
OperatorOrDryRun = Annotated[Caller, Depends(_admitted(Need.OPERATOR, _is_dry_run))]
# These also load the team that the path names.
OwnReader = Annotated[TeamCaller, Depends(_for_team(Need.READ_OWN))]
TeamReader = Annotated[TeamCaller, Depends(_for_team(Need.READ_TEAM))]
TeamAdminReader = Annotated[TeamCaller, Depends(_for_team(Need.READ_ADMIN))]
TeamAdmin = Annotated[TeamCaller, Depends(_for_team(Need.ADMIN))]
TeamOperator = Annotated[TeamCaller, Depends(_for_team(Need.OPERATOR))]
TeamOperatorOrDryRun = Annotated[TeamCaller, Depends(_for_team(Need.OPERATOR, _is_dry_run))]
TeamChecker = Annotated[TeamCaller, Depends(_for_team(Need.OPERATOR, _repairs_nothing))]
# These three skip admission, and their routes use the priority pool.
QuotaReader = Annotated[Caller, Depends(Permit(Need.READ_OWN))]
HoldTaker = Annotated[Caller, Depends(Permit(Need.INGEST))]
Scraper = Annotated[Caller, Depends(Permit(Need.METRICS))]


async def check_permission(request: Request) -> None:
    """Run the route's `Permit`, which FastAPI skips when the body is not JSON."""
    dependencies = list(request.scope["route"].dependant.dependencies)
    for dependency in dependencies:
        dependencies += dependency.dependencies
        if isinstance(dependency.call, Permit):
            await dependency.call(request)
