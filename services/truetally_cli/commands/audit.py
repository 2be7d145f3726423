"""`truetally audit`."""

import json
import textwrap
from itertools import islice

import click

from truetally_cli.admin.formatting import Json, format_time
from truetally_cli.connection import Api, pass_api, path
from truetally_cli.display import console, json_option, print_json, printable, say, warn
from truetally_core.audit_wording import changes_in_words, details_to_show


@click.command()
@click.argument("team", required=False)
@click.option(
    "--only",
    type=click.Choice(["changes", "access"]),
    help="Only changes, or only sign-ins, exports and receipts.",
)
@click.option(
    "--limit", type=click.IntRange(1, 10**9), metavar="N", default=50, help="[default: 50]"
)
@json_option
@pass_api
def command(api: Api, team: str | None, only: str | None, limit: int, as_json: bool) -> None:
    """List who changed what, signed in, or took an export or a receipt, newest first.

    With no TEAM, an operator's token lists every entry.
    """
    team = api.me["team"] if team is None else team
    log = api.items(path("audit") if team is None else path("teams", team, "audit"), {"only": only})
    entries = list(islice(log, limit))
    if as_json:
        print_json(entries)
    elif not entries:
        say("No entries.")
    else:
        for entry in entries:
            _print_entry(entry)
    if next(log, None) is not None:
        warn("There are older entries. Raise --limit to see them.")


def _print_entry(entry: Json) -> None:
    about = f" for {entry['team']}" if entry["team"] else ""
    who = entry["actor_name"]
    if entry["actor"].startswith("key_") and who != entry["actor"]:
        who += f" ({entry['actor']})"
    say(f"{format_time(entry['at'])} UTC  {entry['action']}{about} by {who}", "bold")
    changes = (
        f"{name}: {new}" if old is None else f"{name}: {old} -> {new}"
        for name, old, new in changes_in_words(entry)
    )
    details = " ".join(
        f"{name}={json.dumps(value, ensure_ascii=False)}"
        for name, value in details_to_show(entry).items()
    )
    width = max(20, console().width - 2)
    for text in (entry["subject"] or "", *changes, details):
        for line in textwrap.wrap(printable(text), width, break_on_hyphens=False):
            say(f"  {line}")
