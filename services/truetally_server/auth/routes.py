from fastapi import APIRouter
from pydantic import BaseModel, Field

from truetally_server.auth.caller import Authenticated
from truetally_server.auth.credentials import Scope

router = APIRouter(tags=["keys"])


class Me(BaseModel):
    team: str | None = Field(description="Null for the two tokens.", examples=["starter"])
    member: str | None = Field(examples=["dev-1"])
    scopes: list[Scope] = Field(examples=[["ingest", "read"]])


@router.get("/v1/me")
async def read_me(caller: Authenticated) -> Me:
    """The team, member and scopes of the key that asks."""
    credential = caller.credential
    return Me(team=credential.team, member=credential.member, scopes=sorted(credential.scopes))
