"""A team's running bill, its statements, receipts and exports."""

from dataclasses import replace
from datetime import date
from typing import Annotated

from fastapi import Query
from starlette.responses import Response

from truetally_core.periods import ONE_DAY, Period
from truetally_server.api.downloads import StatementNumber, attachment, export_response
from truetally_server.api.parameters import NumberCursor
from truetally_server.api.permissions import TeamCaller
from truetally_server.api.streaming import Stream
from truetally_server.billing.bills.open_bill import read_open_bill
from truetally_server.billing.receipts.issuing import issue_receipt
from truetally_server.billing.receipts.keys import list_keys
from truetally_server.billing.receipts.shapes import ReceiptRequest
from truetally_server.billing.statements.month import StripeState, stripe_states
from truetally_server.billing.statements.reading import (
    Statement,
    open_statement,
    statement_numbers,
    statement_summary,
)
from truetally_server.console.forms import Form, Posted, checked, query_form
from truetally_server.console.picker import pick_period
from truetally_server.console.visits import OwnReaderVisit, TeamReaderVisit, page_router
from truetally_server.platform.errors import Problem, invalid
from truetally_server.platform.paging import Page
from truetally_server.tenants.permissions import Need
from truetally_server.usage.days import day_range
from truetally_server.usage.rows.export import Format, named_days, open_export

router = page_router("/teams/{team}")

# Postgres reads each one whole, with the totals of every member.
PAGE_STATEMENTS = 6


@router.get("/billing")
async def billing_page(visit: OwnReaderVisit, cursor: NumberCursor = 0) -> Response:
    """Show the forms for receipts and exports, and the bills to those who may read them."""
    caller = visit.caller
    database, team = caller.service.database, caller.target
    picker = pick_period(caller, None)
    bill, stripe = None, None
    statements: Page[Statement] | None = None
    if caller.may(Need.READ_TEAM):
        bill = await read_open_bill(database, team.id, caller.service.clock())
        numbers = await statement_numbers(database, team.id, None, cursor, PAGE_STATEMENTS)
        summaries = [await statement_summary(database, team.id, each) for each in numbers.items]
        statements = Page(items=summaries, next=numbers.next)
        stripe = await _stripe_states(caller, numbers.items)
    return await visit.page(
        "billing.html",
        team=team.name,
        picker=picker,
        bill=bill,
        statements=statements,
        stripe=stripe,
    )


@router.get("/statements/{number}")
async def statement_page(visit: TeamReaderVisit, number: StatementNumber) -> Response:
    """Show a statement, and the public key that checks it."""
    service, team = visit.caller.service, visit.caller.target
    statement = await statement_summary(service.database, team.id, number)
    keys = await list_keys(service.database, service.settings, service.now())
    public_key = next(key.public_key for key in keys if key.id == statement.key_id)
    return await visit.page(
        "statement.html",
        team=team.name,
        statement=statement,
        public_key=public_key,
        stripe=await _stripe_states(visit.caller, [number]),
    )


@router.get("/statements/{number}/download")
async def download_statement(visit: TeamReaderVisit, number: StatementNumber) -> Response:
    """Send a statement as it was signed."""
    team = visit.caller.target
    chunks = await open_statement(visit.caller.service.database, team.id, number)
    return Stream(chunks, headers=attachment(f"{team.name}-statement-{number}.json"))


@router.get("/statements/{number}/rows")
async def download_statement_rows(visit: TeamReaderVisit, number: StatementNumber) -> Response:
    """Send the rows that a statement covers, as they stood when it was signed."""
    service, team = visit.caller.service, visit.caller.target
    statement = await statement_summary(service.database, team.id, number)
    days = Period(date.fromisoformat(statement.start), date.fromisoformat(statement.end))
    export = await open_export(
        service.database, service.teams, visit.caller.actor, team, days, as_of=statement.as_of
    )
    return export_response(replace(export, file_name=f"{team.name}-statement-{number}-rows.jsonl"))


@router.post("/receipt")
async def download_receipt(visit: TeamReaderVisit, form: Posted) -> Response:
    """Send a new receipt for the days in the form."""
    service, team = visit.caller.service, visit.caller.target
    try:
        days = _requested_days(form)
        receipt = await issue_receipt(
            service.database, service.settings, visit.caller.actor, team, days
        )
    except Problem as problem:
        return await billing_page(visit.refused(form, problem))
    signed = Period(date.fromisoformat(receipt.start), date.fromisoformat(receipt.end))
    headers = attachment(f"{team.name}-receipt-{named_days(signed)}.json")
    return Response(receipt.model_dump_json(indent=2), 200, headers, "application/json")


@router.get("/export")
async def download_rows(
    visit: OwnReaderVisit,
    file_format: Annotated[Format, Query(alias="format")] = "jsonl",
) -> Response:
    """Send the rows of a range of days. A key bound to a member gets only that member's."""
    service, team = visit.caller.service, visit.caller.target
    form = query_form(visit.request, page=f"/teams/{team.name}/billing")
    try:
        asked = _requested_days(form)
        days = day_range(team, asked.start, asked.end, service.clock())
        member, commit = visit.caller.member_in_view(), form.count("as_of")
        export = await open_export(
            service.database,
            service.teams,
            visit.caller.actor,
            team,
            days,
            file_format,
            member,
            commit,
        )
    except Problem as problem:
        return await billing_page(visit.refused(form, problem))
    return export_response(export)


async def _stripe_states(caller: TeamCaller, numbers: list[int]) -> dict[int, StripeState] | None:
    """Return the statements' states by number, or None for a visitor who is no operator."""
    if not caller.may(Need.READ_ALL):
        return None
    keys = [(caller.target.id, number) for number in numbers]
    states = await stripe_states(caller.service.database, keys)
    return {number: state for (_, number), state in states.items()}


def _requested_days(form: Form) -> ReceiptRequest:
    """Turn a form's first and last day into the API's `from` and `to`, which is the day after."""
    first, last = form.day("first"), form.day("last")
    if last < first:
        raise invalid("last", "must not be before the first day")
    return checked(ReceiptRequest, **{"from": first, "to": last + ONE_DAY})
