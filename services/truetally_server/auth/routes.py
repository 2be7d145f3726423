from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import BaseModel, Field

from truetally_server.auth.caller import Authenticated, Need
from truetally_server.auth.credentials import Scope
from truetally_server.web.fields import Identifier

router = APIRouter(tags=["keys"])

_SAME_HOLDER = "SELECT team_id = $2 AND member IS NOT DISTINCT FROM $3 FROM api_keys WHERE id = $1"


class Me(BaseModel):
    team: str | None = Field(description="Null for the two tokens.", examples=["starter"])
    member: str | None = Field(examples=["dev-1"])
    scopes: list[Scope] = Field(examples=[["ingest", "read"]])


class Succession(BaseModel):
    same_holder: bool


@router.get("/v1/me/succeeds/{key_id}")
async def check_succession(
    caller: Authenticated, key_id: Annotated[Identifier, Path(examples=["key_0a1b2c3d4e5f"])]
) -> Succession:
    """Whether that key, revoked or not, has the same team and member as the key that asks.

    A client asks this before it ships rows that it recorded under an earlier key.
    """
    caller.require(Need.INGEST)
    holder = (caller.credential.team_id, caller.credential.member)
    same = await caller.service.database.fetchval(_SAME_HOLDER, key_id, *holder)
    return Succession(same_holder=bool(same))


@router.get("/v1/me")
async def read_me(caller: Authenticated) -> Me:
    """The team, member and scopes of the key that asks."""
    credential = caller.credential
    return Me(team=credential.team, member=credential.member, scopes=sorted(credential.scopes))
