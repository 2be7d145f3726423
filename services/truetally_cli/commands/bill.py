"""`truetally bill`."""

import click

from truetally_cli import display
from truetally_cli.admin.formatting import format_day_range
from truetally_cli.connection import Api, pass_api, path
from truetally_cli.receipts.bills import print_bill
from truetally_core.wording import counted


@click.command("bill")
@click.argument("team", required=False)
@display.json_option
@pass_api
def command(api: Api, team: str | None, as_json: bool) -> None:
    """Show what TEAM owes for the open period, if no more rows or changes come.

    Closed periods are under `truetally statement`.
    """
    bill = api.get(path("teams", api.team(team), "bill"))
    if as_json:
        display.print_json(bill)
        return
    days = format_day_range(bill["from"], bill["to"])
    display.say(f"Bill for {bill['team']}, {days} ({bill['timezone']})", "bold")
    print_bill(bill)
    if bill["totals"]["rows"] and not display.is_spend_only(bill["totals"]):
        display.say(f"The rows have {display.quality(bill['totals'])}.", "dim")
    if implausible := bill["totals"]["implausible_rows"]:
        display.say(f"Counted as 0, since too large to be true: {counted(implausible, 'row')}.")
    display.say("The period is still open. Fees are for all its days, and usage is so far.", "dim")
