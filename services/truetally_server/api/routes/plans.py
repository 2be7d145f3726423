"""Routes for plans."""

from typing import Annotated

from fastapi import APIRouter, Path

from truetally_server.api.parameters import Limit, TextCursor
from truetally_server.api.permissions import Operator, OperatorReader
from truetally_server.limits import plans
from truetally_server.limits.plans import ChangedPlan, Plan, PlanChange
from truetally_server.platform.fields import NAME_PATTERN
from truetally_server.platform.paging import DEFAULT_LIMIT, Page

router = APIRouter(prefix="/v1/plans", tags=["plans"])

PlanName = Annotated[str, Path(pattern=NAME_PATTERN, examples=["pro"])]


@router.put("/{plan}")
async def put_plan(caller: Operator, plan: PlanName, change: PlanChange) -> ChangedPlan:
    """Create or change a plan. Its teams get a budget's edit at once, a contract's next period."""
    return await plans.put_plan(caller.service.database, caller.actor, plan, change)


@router.get("/{plan}")
async def read_plan(caller: OperatorReader, plan: PlanName) -> Plan:
    """One plan."""
    return await plans.read_plan(caller.service.database, plan)


@router.get("")
async def list_plans(
    caller: OperatorReader, cursor: TextCursor = "", limit: Limit = DEFAULT_LIMIT
) -> Page[Plan]:
    """Every plan, by name."""
    return await plans.list_plans(caller.service.database, cursor, limit)
