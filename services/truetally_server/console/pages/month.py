"""The operator's money over all teams: a month's statements, and the bills still running."""

from starlette.responses import Response

from truetally_core.periods import ONE_DAY
from truetally_server.api.parameters import NumberCursor, Search
from truetally_server.billing.bills.open_bill import list_open_bills
from truetally_server.billing.statements.month import (
    Column,
    UnsentState,
    list_month,
    month_of,
    sum_month,
)
from truetally_server.console.links import Direction, Link, Sorting
from truetally_server.console.visits import (
    PAGE_ROWS,
    OperatorReaderVisit,
    page_router,
    previous_cursor,
)
from truetally_server.platform.fields import Day

router = page_router("/billing")


@router.get("")
async def month_page(
    visit: OperatorReaderVisit,
    at: Day | None = None,
    search: Search = "",
    only: UnsentState | None = None,
    sort: Column = "amount_due_cents",
    order: Direction | None = None,
    cursor: NumberCursor = 0,
) -> Response:
    """Show the statements of the periods that ended in one calendar month."""
    service, search = visit.caller.service, search.strip()
    month = await month_of(service.database, at, service.now().date())
    page = Link("/billing", {"at": month.start, "search": search, "only": only})
    sorting = Sorting(page, sort, order)
    statements = await list_month(
        service.database,
        month,
        search=search,
        state=only,
        column=sort,
        is_ascending=sorting.is_ascending,
        cursor=cursor,
        limit=PAGE_ROWS,
    )
    return await visit.page(
        "month.html",
        month=month,
        earlier=month.start - ONE_DAY,
        sums=await sum_month(service.database, month),
        statements=statements,
        search=search,
        only=only,
        sorting=sorting,
        previous=previous_cursor(cursor),
    )


@router.get("/running")
async def running_bills_page(
    visit: OperatorReaderVisit, search: Search = "", cursor: NumberCursor = 0
) -> Response:
    """Show each team's open period as it stands."""
    service, search = visit.caller.service, search.strip()
    bills = await list_open_bills(service.database, service.clock(), search, cursor, PAGE_ROWS)
    previous = previous_cursor(cursor)
    return await visit.page("running.html", bills=bills, search=search, previous=previous)
