from fastapi import APIRouter

from truetally_server.rows import export

router = APIRouter(tags=["rows"])
router.include_router(export.router)
