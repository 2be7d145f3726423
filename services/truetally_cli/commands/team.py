"""`truetally team`."""

import sys

import click

from truetally_cli.admin.formatting import Json, format_amount, format_time, print_list
from truetally_cli.admin.parsing import (
    AMOUNT,
    AMOUNT_OR_NONE,
    DAY,
    EFFECTIVE,
    NONE,
    check_meter,
    given_options,
)
from truetally_cli.admin.plans import print_team, print_warnings, with_unit
from truetally_cli.connection import Api, pass_api, path
from truetally_cli.display import json_option, print_fields, print_json, printable, say
from truetally_cli.errors import Exit, Failure
from truetally_core.amounts import Amount

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


@click.group()
def command() -> None:
    """Manage teams, their terms, members and top-ups."""


@command.command("set")
@click.argument("team")
@click.option("--plan", metavar="PLAN", help="The plan that sets its limit. [new: no plan]")
@click.option("--no-plan", is_flag=True, help="Take it off its plan, so it has no limit.")
@click.option("--seats", type=int, metavar="N", help="Each adds the plan's per-seat. [new: 1]")
@click.option(
    "--status",
    type=click.Choice(["active", "suspended", "cancelled"]),
    help="The last two block the team. [new: active]",
)
@click.option(
    "--effective",
    type=EFFECTIVE,
    help="When the plan, seats and status apply: a date or next-period. [default: today]",
)
@click.option("--stripe-customer", metavar="ID", help="Who is charged, like cus_123, or none.")
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Paris. [new: UTC]")
@click.option("--anchor-day", type=int, metavar="DAY", help="Periods start on it. [new: 1]")
@click.option(
    "--cache-lifetime",
    type=click.Choice(["5m", "1h"]),
    help="Assumed of parsec's cache writes; 1h for Claude Code subscriptions. [new: 5m]",
)
@json_option
@pass_api
def set_team(api: Api, team: str, no_plan: bool, as_json: bool, **settings: object) -> None:
    """Create or change a team.

    Options left out keep their values. A budget applies to the whole period, and a contract by
    days. Cancelling, or leaving a contract, waits for the next period. For a trial, give the
    contract a later --effective. The zone and anchor day are fixed once the team has rows.
    """
    if no_plan and settings["plan"] is not None:
        raise Failure("Give --plan or --no-plan, not both.", Exit.USAGE)
    change = given_options(**settings) | ({"plan": None} if no_plan else {})
    if change.get("stripe_customer") == NONE:
        change["stripe_customer"] = None
    print_team(api.put(path("teams", team), change), as_json)


@command.command("withdraw")
@click.argument("team")
@click.argument("change", type=int)
@json_option
@pass_api
def withdraw(api: Api, team: str, change: int, as_json: bool) -> None:
    """Withdraw a scheduled change.

    CHANGE is its number, as `truetally team show` gives it.
    """
    print_team(api.delete(path("teams", team, "changes", str(change))), as_json)


@command.command("show")
@click.argument("team", required=False)
@json_option
@pass_api
def show_team(api: Api, team: str | None, as_json: bool) -> None:
    """Show a team's terms and scheduled changes."""
    print_team(api.get(path("teams", api.team(team))), as_json)


@command.command("list")
@json_option
@pass_api
def list_teams(api: Api, as_json: bool) -> None:
    """List every team."""
    print_list(
        api.items(path("teams")),
        as_json,
        {
            "Team": lambda team: team["team"],
            "Plan": lambda team: team["plan"] or "-",
            "Seats": lambda team: format_amount(team["seats"]),
            "Status": lambda team: team["status"],
            "Time zone": lambda team: team["timezone"],
            "Anchor day": lambda team: team["anchor_day"],
            "Created": lambda team: format_time(team["created_at"])[:10],
        },
        right=("Seats", "Anchor day"),
        empty="No teams. Make one with `truetally team set NAME`.",
    )


@command.command("top-up")
@click.argument("team")
@click.argument("amount", type=AMOUNT)
@click.option("--day", type=DAY, help="Any day of the period to raise. [default: today]")
@click.option("--expires", type=DAY, help="Carry what is left into periods that start before this.")
@click.option("--note", help="Why, for the record.")
@click.option("--id", "top_up_id", metavar="ID", help="Your own id, which makes a retry safe.")
@json_option
@pass_api
def top_up(
    api: Api, team: str, amount: Amount, top_up_id: str | None, as_json: bool, **fields: str | None
) -> None:
    """Raise a team's limit, for one period or until a date."""
    check_meter([amount], lambda: _meter(api, team, fields["day"]))
    added = api.post(
        path("teams", team, "top-ups"), given_options(amount=amount, id=top_up_id, **fields)
    )
    if as_json:
        return print_json(added)
    say(f"{team} has {_with_meter(added)} more in the period from {added['period_start']}.")
    if added["expires"]:
        say(f"What is left carries into each period that starts before {added['expires']}.")
    return say(f"Top-up {added['id']}", "dim")


@command.command("cancel-top-up")
@click.argument("team")
@click.argument("top_up_id", metavar="ID")
@json_option
@pass_api
def cancel_top_up(api: Api, team: str, top_up_id: str, as_json: bool) -> None:
    """Cancel a top-up that no closed period has drawn on."""
    cancelled = api.delete(path("teams", team, "top-ups", top_up_id))
    if as_json:
        print_json(cancelled)
    else:
        say(f"Cancelled the top-up {top_up_id} of {_with_meter(cancelled)}.")
    print_warnings(cancelled)


@command.command("top-ups")
@click.argument("team", required=False)
@json_option
@pass_api
def list_top_ups(api: Api, team: str | None, as_json: bool) -> None:
    """List a team's top-ups, newest first.

    A balance is what no closed period has drawn.
    """
    print_list(
        api.items(path("teams", api.team(team), "top-ups")),
        as_json,
        {
            "Id": lambda top_up: top_up["id"],
            "From": lambda top_up: top_up["period_start"],
            "Expires": lambda top_up: top_up["expires"] or "-",
            "Balance": _balance,
            "Amount": _with_meter,
            "Note": lambda top_up: top_up["note"],
        },
        right=("Id", "From", "Expires", "Balance"),
        empty="No top-ups.",
    )


@command.command("members")
@click.argument("team", required=False)
@json_option
@pass_api
def list_members(api: Api, team: str | None, as_json: bool) -> None:
    """List a team's members and their caps."""
    print_list(
        api.items(path("teams", api.team(team), "members")),
        as_json,
        {
            "Member": lambda member: member["member"],
            "Id": lambda member: member["id"],
            "Cap": lambda member: format_amount(member["cap"]),
            "": _cap_source,
        },
        right=("Cap",),
        empty="No members. One appears with its first row or cap.",
    )


@command.command("cap")
@click.argument("team")
@click.argument("member")
@click.argument("amount", type=AMOUNT_OR_NONE)
@json_option
@pass_api
def cap(api: Api, team: str, member: str, amount: Amount, as_json: bool) -> None:
    """Set a member's own cap, from this period on.

    An AMOUNT of none returns the member to the plan's cap.
    """
    check_meter([amount], lambda: _meter(api, team))
    changed = api.put(path("teams", team, "members", member), {"cap": amount.text})
    if as_json:
        return print_json(changed)
    shown = f"{format_amount(changed['cap'])} {_cap_source(changed)}".rstrip()
    return print_fields([("Member", changed["member"]), ("Cap", shown)])


@command.command("erase")
@click.argument("team")
@click.option("--force", is_flag=True, help="Erase it even though a bill would be lost.")
@yes_option
@pass_api
def erase(api: Api, team: str, force: bool, yes: bool) -> None:
    """Erase a team and all its data, for good."""
    api.get(path("teams", team))
    question = f"This erases {team} with all its rows, keys and statements, for good."
    if not yes and _ask(question, "Type the team's name to go on") != team:
        raise Failure("That is not the team's name. Nothing was erased.")
    api.call(
        "DELETE", path("teams", team), query={"confirm": team, "force": "true" if force else None}
    )
    say(f"Erased {team}.")


@command.command("anonymize")
@click.argument("team")
@click.argument("member")
@yes_option
@json_option
@pass_api
def anonymize(api: Api, team: str, member: str, yes: bool, as_json: bool) -> None:
    """Forget a member's name, for good.

    The member's rows stay in all totals, under a random id.
    """
    question = f"This forgets the name {member} in {team}, for good."
    if not yes and _ask(question, "Type yes to go on").lower() not in ("y", "yes"):
        raise Failure("Nothing was changed.")
    answer = api.post(path("teams", team, "members", "anonymize"), {"member": member})
    return print_json(answer) if as_json else say(f"That member is now {answer['id']}.")


def _ask(warning: str, prompt: str) -> str:
    click.echo(f"{printable(warning)}\n{prompt}: ", nl=False, err=True)
    if not (answer := sys.stdin.readline()):
        click.echo(err=True)
        raise Failure("No answer, so nothing was changed. In a script, pass --yes.", Exit.USAGE)
    return answer.strip()


def _meter(api: Api, team: str, day: str | None = None) -> str:
    return str(api.get(path("teams", team, "quota"), {"at": day})["meter"])


def _with_meter(top_up: Json) -> str:
    return with_unit(top_up["amount"], top_up["meter"])


def _balance(top_up: Json) -> str:
    return format_amount(top_up["balance"]) if top_up["state"] == "active" else str(top_up["state"])


def _cap_source(member: Json) -> str:
    if member["cap"] is None:
        return ""
    return "(own)" if member["own_cap"] else "(the plan's)"
