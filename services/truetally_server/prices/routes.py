from fastapi import APIRouter

from truetally_server.prices import lookup, overrides, unpriced

router = APIRouter(tags=["prices"])
for part in (overrides, lookup, unpriced):
    router.include_router(part.router)
