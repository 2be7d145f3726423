from fastapi import APIRouter

from truetally_server.rows import export, lookup

router = APIRouter(tags=["rows"])
for part in (export, lookup):
    router.include_router(part.router)
