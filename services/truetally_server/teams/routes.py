from fastapi import APIRouter

from truetally_server.teams import members, settings, top_ups

router = APIRouter(tags=["teams"])
for part in (settings, members, top_ups):
    router.include_router(part.router)
