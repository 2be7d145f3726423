"""`truetally price`."""

import gzip
from decimal import Decimal
from typing import BinaryIO

import click

from truetally_cli.admin.formatting import Json, format_amount, format_time, print_list
from truetally_cli.admin.parsing import DAY, MOMENT, RATE, given_options
from truetally_cli.admin.rates import TIER, UNIT_RATE, print_overrides, print_price, scope_of
from truetally_cli.connection import Api, ApiError, pass_api, path
from truetally_cli.display import ABSENT, console, json_option, print_json, say
from truetally_cli.errors import Exit, Failure
from truetally_core.money import decimal_text
from truetally_core.prices.list_file import MAX_FILE_BYTES
from truetally_core.units import FLAG_UNITS
from truetally_core.wording import counted

_NO_PRICE_HELPS = "no price helps"
_SOURCES = {"bundled": "as installed", "download": "downloaded", "file": "from a file"}

team_option = click.option("--team", metavar="TEAM", help="For this team alone.")


@click.group()
def command() -> None:
    """Override prices, correct stored rows and update the price list."""


@command.command("set")
@click.argument("model")
@click.option("--discount", metavar="PERCENT", help="Off every listed rate. MODEL may be '*'.")
@click.option("--input", type=RATE, help="Uncached input. Required with any other rate.")
@click.option("--output", type=RATE, help="Output.")
@click.option("--cache-read", type=RATE, help="Input read from the cache.")
@click.option("--cache-write", type=RATE, help="Input written to the cache.")
@click.option("--cache-write-1h", type=RATE, help="The same, for an hour.")
@click.option(
    "--unit",
    "units",
    type=UNIT_RATE,
    multiple=True,
    help="A further unit's rate, like web_searches=0.01. Can be repeated.",
)
@click.option(
    "--tier",
    "tiers",
    type=TIER,
    multiple=True,
    help="Rates past so many input tokens, like 200k:input=6,output=22.5. Can be repeated.",
)
@click.option(
    "--since", type=DAY, help="In UTC. [default: today; for a model with no price, always]"
)
@team_option
@json_option
@pass_api
def set_price(
    api: Api,
    model: str,
    discount: str | None,
    units: tuple[tuple[str, str], ...],
    team: str | None,
    as_json: bool,
    **price: object,
) -> None:
    """Set a model's price, in dollars a million tokens, or a discount.

    It also covers the model's dated ids that have the same list price. A rate that is left out
    keeps its listed proportion to --input; for an unlisted model, rows that need it have no price.
    """
    if (discount is None) == (price["input"] is None):
        raise Failure("Give either --discount, or --input with any other rates.", Exit.USAGE)
    percent = discount and discount.removesuffix("%")
    terms = given_options(**price, discount_percent=percent, units=dict(units))
    override = api.put(_path(team, "prices", model), terms)
    if as_json:
        print_json(override)
        return
    # With the model's other dates, so that an earlier mistake is seen before rows are priced.
    print_overrides(_overrides_of(api, model, team))
    say(
        "Stored rows with no price get it in a minute or two. To change those that have one,", "dim"
    )
    say("use `truetally price reprice`.", "dim")


@command.command("list")
@click.argument("model", required=False)
@click.option("--team", metavar="TEAM", help="Only those that apply to this team.")
@json_option
@pass_api
def list_prices(api: Api, model: str | None, team: str | None, as_json: bool) -> None:
    """List the overrides."""
    overrides = list(api.items(path("prices"), {"model": model, "team": team}))
    if as_json:
        print_json(overrides)
    elif overrides:
        print_overrides(overrides)
    else:
        say("No overrides. `truetally price show MODEL` gives a listed price.")


@command.command("show")
@click.argument("model")
@click.option("--at", type=MOMENT, help="A UTC date, or a time. [default: now]")
@click.option("--provider", help="Who bills it, such as aws. [default: the model's maker]")
@click.option("--tier", help="Such as batch or flex. [default: standard]")
@team_option
@json_option
@pass_api
def show_price(api: Api, model: str, team: str | None, as_json: bool, **query: str | None) -> None:
    """Show the price that a model's rows get."""
    price = api.get(_path(_own_team(api, team), "prices", model), query)
    if as_json:
        print_json(price)
    else:
        print_price(price)


@command.command("delete")
@click.argument("model")
@click.option("--since", type=DAY, help="The override's date, if the model has several.")
@team_option
@pass_api
def delete_price(api: Api, model: str, since: str | None, team: str | None) -> None:
    """Delete an override. Rows keep their amounts."""
    if since is None:
        dates = [override["since"] for override in _overrides_of(api, model, team)]
        if not dates:
            message = (
                "There is no such override. `truetally price list` shows them and their teams."
            )
            raise Failure(message, Exit.NOT_FOUND)
        if len(dates) > 1:
            raise Failure(f"Say which with --since: {', '.join(dates)}.", Exit.USAGE)
        since = dates[0]
    api.call("DELETE", _path(team, "prices", model), query={"since": since})
    say(f"Deleted the price of {model} for {scope_of({'team': team, 'since': since})}.")


@command.command("unpriced")
@team_option
@json_option
@pass_api
def list_unpriced(api: Api, team: str | None, as_json: bool) -> None:
    """List models with unpriced rows."""
    models = list(api.items(_path(_own_team(api, team), "unpriced-models")))
    print_list(
        models,
        as_json,
        {
            "Model": lambda entry: entry["model"] or ABSENT,
            "Rows": lambda entry: format_amount(entry["rows"]),
            "Teams": lambda entry: format_amount(entry["teams"]),
            "First day": lambda entry: entry["first_day"],
            "Last day": lambda entry: entry["last_day"],
            "Next step": _next_step,
        },
        right=("Rows", "Teams", "First day", "Last day"),
        empty="Every row has a price.",
    )
    if models and not as_json:
        for entry in models:
            for reason in entry["reasons"]:
                if reason["code"] != "no_model" and not _is_plainly_unlisted(entry, reason):
                    say(f"{entry['model']}: {reason['detail']}")
        if any(_next_step(entry) != _NO_PRICE_HELPS for entry in models):
            say("A price covers rows from its --since date on, in UTC.", "dim")


@command.command("apply")
@team_option
@json_option
@pass_api
def apply_prices(api: Api, team: str | None, as_json: bool) -> None:
    """Price the unpriced rows, now.

    The server does this by itself soon after prices change. It is safe to interrupt and to repeat.
    """
    priced, more = 0, True
    with console(stderr=True).status("Pricing") as status:
        while more:
            answer = api.post(_path(team, "late-prices"))
            priced, more = priced + answer["priced_rows"], answer["more"]
            status.update(f"Pricing: {counted(priced, 'row')} so far")
    left = sum(entry["rows"] for entry in api.items(_path(team, "unpriced-models")))
    if as_json:
        print_json({"priced_rows": priced, "unpriced_rows": left})
    else:
        rest = f" {left:,} left with no price: see `truetally price unpriced`." if left else ""
        say(f"Priced {counted(priced, 'row')}.{rest}")


@command.command("reprice")
@click.argument("model")
@click.option("--from", "start", type=DAY, help="The first local day. [default: the period's]")
@click.option("--to", "end", type=DAY, help="The day after the last.")
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@team_option
@json_option
@pass_api
def reprice(
    api: Api,
    model: str,
    start: str | None,
    end: str | None,
    dry_run: bool,
    team: str | None,
    as_json: bool,
) -> None:
    """Price stored rows again, under the prices now in force.

    MODEL covers its dated ids, and '*' is every model. Each row gets the price of its own date, so
    set the right price with --since first. Closed periods get adjustments. It is safe to interrupt
    and to repeat.
    """
    request = {"model": model, "from": start, "to": end, "dry_run": dry_run}
    with console(stderr=True).status("Repricing") as status:
        sums = answer = api.post(_path(team, "repricings"), request)
        while answer["next"]:
            status.update(f"Repricing: {counted(sums['repriced_rows'], 'row')} so far")
            answer = api.post(_path(team, "repricings"), request | {"cursor": answer["next"]})
            sums = _added(sums, answer)
    del sums["next"]
    if as_json:
        print_json(sums)
    else:
        _print_repricing(sums)


@command.command("update")
@click.argument("file", type=click.File("rb"))
@click.option("--allow-smaller", is_flag=True, help="Take a list that prices far fewer models.")
@json_option
@pass_api
def update_list(api: Api, file: BinaryIO, allow_smaller: bool, as_json: bool) -> None:
    """Replace the price list with a copy of genai-prices' data file.

    This is for servers that cannot download it. Unpriced rows that then have a price get it.
    """
    # One byte more than the limit is enough for the server to refuse it.
    data = gzip.compress(file.read(MAX_FILE_BYTES + 1))
    try:
        status = api.call("PUT", path("price-list"), data, {"allow_smaller": allow_smaller})
    except ApiError as error:
        if error.code != "price_list_shrunken":
            raise
        remedy = "If that is right, add --allow-smaller."
        raise Failure(f"{error.message} {remedy}", Exit.USAGE) from None
    _print_status(status, as_json)


@command.command("status")
@json_option
@pass_api
def show_status(api: Api, as_json: bool) -> None:
    """Show where the price list came from, and when."""
    _print_status(api.get(path("price-list")), as_json)


def _path(team: str | None, *segments: str) -> str:
    return path(*segments) if team is None else path("teams", team, *segments)


def _own_team(api: Api, team: str | None) -> str | None:
    return api.me["team"] if team is None else team


def _overrides_of(api: Api, model: str, team: str | None) -> list[Json]:
    overrides = api.items(path("prices"), {"model": model, "team": team})
    return [override for override in overrides if override["team"] == team]


def _next_step(entry: Json) -> str:
    if entry["model"] is None:
        return "send a model id"
    if entry["has_price"]:
        return "price apply"
    if entry["reasons"] and all(reason["code"] in FLAG_UNITS for reason in entry["reasons"]):
        return _NO_PRICE_HELPS
    is_unlisted = all(_is_plainly_unlisted(entry, reason) for reason in entry["reasons"])
    return "price set" if is_unlisted else "see below"


def _is_plainly_unlisted(entry: Json, reason: Json) -> bool:
    return bool(reason["code"] == "unknown_model" and entry["model"] != "(other)")


def _added(sums: Json, answer: Json) -> Json:
    added = dict(sums)
    for name, value in answer.items():
        if name.endswith("_rows"):
            added[name] += value
        elif name.endswith("_usd"):
            added[name] = decimal_text(Decimal(sums[name]) + Decimal(value))
    return added


def _print_repricing(sums: Json) -> None:
    if not sums["repriced_rows"]:
        say("No row's price differs. Check --from, and the dates in `truetally price list`.")
        return
    verb = "Would reprice" if sums["dry_run"] else "Repriced"
    say(f"{verb} {counted(sums['repriced_rows'], 'row')}.", "bold")
    for label, name in (("Their cost", "cost"), ("Their savings", "saved")):
        say(f"{label}: from ${sums[f'{name}_before_usd']} to ${sums[f'{name}_after_usd']}")
    if rows := sums["newly_priced_rows"]:
        say(f"With no price before: {counted(rows, 'row')}")
    if rows := sums["newly_unpriced_rows"]:
        say(f"Left with no price: {counted(rows, 'row')}")


def _print_status(status: Json, as_json: bool) -> None:
    if as_json:
        print_json(status)
        return
    models, source = counted(status["models"], "model"), _SOURCES[status["source"]]
    say(f"The price list has {models} ({source}, {format_time(status['updated_at'])}).")
    if status["last_error"]:
        say(f"The latest refresh failed. {status['last_error']}")
