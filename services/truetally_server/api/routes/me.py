"""Routes about the key that asks."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, Field

from truetally_server.api.permissions import AnyKey, Sender
from truetally_server.platform.fields import Identifier, RequestBody, Whole
from truetally_server.tenants import identity
from truetally_server.tenants.fleet_keys import team_required
from truetally_server.tenants.identity import Me, Succession, Times
from truetally_server.tenants.permissions import Need

router = APIRouter(tags=["keys"])


class UncheckedCalls(RequestBody):
    calls: Whole = Field(ge=1, le=1_000_000_000, examples=[3])


class CountedCalls(BaseModel):
    counted: int = Field(description="0 if no hard limit or stop applies to the team.")


@router.post("/v1/me/unchecked-calls")
async def report_unchecked_calls(caller: Sender, report: UncheckedCalls) -> CountedCalls:
    """Report calls that went on because their holds got no answer, for `problems` and alerts."""
    service, key = caller.service, caller.credential
    if key.team is None:
        raise team_required()
    team = await caller.find_team(key.team)
    counted = await service.problems.note_unchecked_calls(key, team, report.calls, service.clock())
    return CountedCalls(counted=counted)


@router.get("/v1/me/times")
async def read_times(
    caller: AnyKey,
    clock: Annotated[
        float | None, Query(ge=-1e12, le=1e12, description="The sender's time, in Unix seconds.")
    ] = None,
) -> Times:
    """The server's clocks, and when the key's team was made.

    If an `ingest` key gives a `clock` that is over a minute off, the team's problems say so.
    """
    service, key = caller.service, caller.credential
    if clock is not None and key.team and caller.may(Need.INGEST):
        await service.problems.note_skew(key, clock - service.clock())
    return await identity.read_times(service.priority_database, service.clock, key)


@router.get("/v1/me/succeeds/{key_id}")
async def check_succession(
    caller: Sender,
    key_id: Annotated[Identifier, Path(examples=["key_0a1b2c3d4e5f"])],
    team: Annotated[
        str | None, Query(max_length=64, description="If that was a fleet key, the team it named.")
    ] = None,
) -> Succession:
    """Whether that key, revoked or not, has the same team and member as the key that asks.

    A client asks this before it ships rows that it recorded under an earlier key.
    """
    database = caller.service.priority_database
    return await identity.check_succession(database, caller.credential, key_id, team)


@router.get("/v1/me", response_model_exclude_unset=True)
async def read_me(caller: AnyKey) -> Me:
    """The team, member, scopes and expiry of the key that asks."""
    return identity.describe(caller.credential)
