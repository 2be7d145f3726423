"""`truetally row`: how one row was booked, and why."""

import click

from truetally_cli import display
from truetally_cli.connection import Api, pass_api, path
from truetally_core.rows import COUNT_FIELDS

_LABELS = ("member", "model", "agent", "source", "op", "conv_id", "method", "channel")


@click.command("row")
@click.argument("names", nargs=-1, required=True, metavar="[TEAM] REQUEST_ID")
@display.json_option
@pass_api
def command(api: Api, names: tuple[str, ...], as_json: bool) -> None:
    """Show how the row with this id was booked, and why.

    \b
    truetally row starter msg_01AbC
    """
    if len(names) > 2:
        raise click.UsageError("Give one request id, after its team if the key has none.")
    team = api.team(names[0] if len(names) == 2 else None)
    booked = api.get(path("teams", team, "rows", names[-1]))
    if as_json:
        display.print_json(booked)
        return
    row = booked["row"]
    fields = [
        ("request_id", row["request_id"]),
        ("state", row["state"] + (", voided" if row["voided"] else "")),
        ("saved_tokens", display.number(row["saved_tokens"])),
        *((name, row[name]) for name in ("ts", "received_at")),
        *((name, row[name]) for name in _LABELS if row[name] is not None),
        *((name, f"{row[name]:,}") for name in (*COUNT_FIELDS, "cap") if row[name] is not None),
    ]
    if rates := booked["rates"]:
        listed = ", ".join(f"{name} ${rate}" for name, rate in rates.items())
        fields.append(("rates", f"{listed} a million tokens"))
    if void := booked["void"]:
        fields.append(("voided_at", void["at"]))
    display.print_fields(fields)
    display.say()
    for sentence in booked["explanation"]:
        display.say(sentence)
