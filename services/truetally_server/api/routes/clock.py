from fastapi import APIRouter

from truetally_server.api.permissions import Operator, OperatorReader
from truetally_server.ops.clock_confirmation import (
    ClockStatus,
    DateConfirmation,
    clock_status,
    confirm_date,
)

router = APIRouter(prefix="/v1/clock", tags=["operations"])


@router.get("")
async def read_clock(caller: OperatorReader) -> ClockStatus:
    """The clocks of this replica and of Postgres, and whether they are trusted."""
    return await clock_status(caller.service.clock_check)


@router.put("")
async def confirm_clock(caller: Operator, body: DateConfirmation) -> ClockStatus:
    """Confirm today's date, so that closing and purging go on after a long gap."""
    service = caller.service
    await confirm_date(service.database, service.clock_check, caller.actor, body.date)
    return await clock_status(service.clock_check)
