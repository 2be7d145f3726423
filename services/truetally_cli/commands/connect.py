"""`truetally connect`."""

import itertools
import textwrap
import time
from collections.abc import Callable

import click

from truetally_cli.admin.parsing import given_options
from truetally_cli.connection import Api, pass_api, path
from truetally_cli.display import json_option, print_json, printable
from truetally_cli.errors import Exit, Failure
from truetally_core.proxies import may_use_proxy
from truetally_core.senders.setups import SETUPS, Destination, Setup, Snippet
from truetally_core.wording import counted

POLL_SECONDS = 1


@click.command()
@click.argument("tool", type=click.Choice(list(SETUPS)))
@click.argument("team", required=False)
@click.option("--member", metavar="MEMBER", help="Book the tool's calls to this member.")
@click.option("--wait", is_flag=True, help="Then wait for the tool's first row.")
@click.option(
    "--timeout",
    type=click.IntRange(min=0),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="How long --wait waits.",
)
@json_option
@pass_api
def command(
    api: Api,
    tool: str,
    team: str | None,
    member: str | None,
    wait: bool,
    timeout: int,
    as_json: bool,
) -> None:
    """Print the configuration that makes a tool report its usage, and what it can lose.

    For the operator or a team's admin, it makes a new key that can only send rows. Any other key
    is put into the configuration as it is. TEAM is needed only if the server has several.

    No file is changed. Only the configuration goes to standard output.
    """
    setup = SETUPS[tool]
    team = _choose_team(api, team)
    # Counted first, so that a key that cannot read fails before anything is made.
    count_rows = _row_counter(api, team, setup, member) if wait else None
    rows_before = count_rows() if count_rows else 0
    key, about_key = _ingest_key(api, team, tool, member)
    snippets = setup.snippets(Destination(api.url, team, key, may_use_proxy(api.url)))
    if as_json:
        print_json({"tool": tool, "team": team, "snippets": snippets, "caveats": setup.caveats})
    else:
        _print_setup(setup, snippets, about_key)
    if count_rows:
        _tell(f"\nWaiting for a row from {setup.title}. Start it anew, and make a call.")
        if not (rows := _wait_for_rows(count_rows, rows_before, timeout)):
            advice = f"`truetally problems {team}` lists what the server refused."
            raise Failure(f"No row came from {setup.title} in {timeout} s. {advice}")
        _tell(f"Connected: {counted(rows, 'row')} arrived. See `truetally quota {team}`.")


def _choose_team(api: Api, given: str | None) -> str:
    own = api.me["team"]
    if own is not None:
        if given not in (None, own):
            raise Failure(f"This key belongs to the team {own}.", Exit.NOT_ALLOWED)
        return str(own)
    if "ingest" in api.me["scopes"]:
        message = "This is a fleet key, which reports for every team. Use the operator token, or "
        raise Failure(message + "a key of one team.", Exit.NOT_ALLOWED)
    if given is None:
        teams = list(itertools.islice(api.items(path("teams"), {"limit": 2}), 2))
        given = teams[0]["team"] if len(teams) == 1 else None
    return api.team(given)


def _ingest_key(api: Api, team: str, tool: str, member: str | None) -> tuple[str, str]:
    """Return a key that is safe in a tool's configuration, and a sentence about it."""
    scopes = api.me["scopes"]
    if api.me["team"] is None or "admin" in scopes:
        body = given_options(scopes=["ingest"], member=member, label=tool)
        made = api.post(path("teams", team, "keys"), body)
        whose = f"{made['member']} in {team}" if member else team
        about = f"Made the key {made['id']}, which can only send rows for {whose}."
        if not member:
            about += " For limits on each person, give each their own with --member."
        return made["key"], about
    remedy = "With no --key or TRUETALLY_KEY, the operator's is used to make one."
    if "ingest" not in scopes:
        raise Failure(f"This key cannot send rows. {remedy}", Exit.NOT_ALLOWED)
    if member not in (None, api.me["member"]):
        raise Failure(f"This key is not bound to that member. {remedy}", Exit.NOT_ALLOWED)
    can_read = ", which can also read its usage" if "read" in scopes else ""
    return str(api.key), f"This uses your own key for {team}{can_read}."


def _row_counter(api: Api, team: str, setup: Setup, member: str | None) -> Callable[[], int]:
    if api.me["scopes"] == ["ingest"]:
        raise Failure("--wait needs a key that can read, or the operator token.", Exit.NOT_ALLOWED)
    query = {**setup.row_filter, "member": member}
    return lambda: int(api.get(path("teams", team, "usage"), query)["totals"]["rows"])


def _wait_for_rows(count_rows: Callable[[], int], before: int, timeout_seconds: int) -> int:
    """Return how many rows have come, or 0 at the time-out."""
    deadline = time.monotonic() + timeout_seconds
    while (rows := count_rows()) <= before:
        if time.monotonic() >= deadline:
            return 0
        # A void or a new period lowers the count.
        before = rows
        time.sleep(POLL_SECONDS)
    return rows - before


def _print_setup(setup: Setup, snippets: list[Snippet], about_key: str) -> None:
    _tell(textwrap.fill(printable(about_key), 79))
    for snippet in snippets:
        _tell(f"\n{snippet.instruction}:\n")
        click.echo(snippet.text)
    _tell("\nWhat this route can lose:")
    for caveat in setup.caveats:
        _tell(textwrap.fill(caveat, 79, initial_indent="- ", subsequent_indent="  "))


def _tell(text: str) -> None:
    click.echo(text, err=True)
