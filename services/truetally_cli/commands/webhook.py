"""`truetally webhook`: endpoints and their delivery log."""

import functools
import time
from collections.abc import Callable
from itertools import islice
from typing import Any

import click

from truetally_cli.connection import Api, pass_api, path
from truetally_cli.display import json_option, print_fields, print_json, print_table, say, warn
from truetally_cli.errors import Exit, Failure

WAIT_SECONDS = 45
_POLL_SECONDS = 0.25


def _for_owner(run: Callable[..., None]) -> Callable[..., Any]:
    """Gives the command `hooks`: the path segments of a team's webhooks, or of the operator's."""

    @functools.wraps(run)
    def with_hooks(api: Api, team: str | None, all_teams: bool, **options: Any) -> None:
        if all_teams and team is not None:
            raise Failure("Pass --team or --all-teams, not both.", Exit.USAGE)
        if not all_teams and team is None and api.me["team"] is None:
            raise Failure("Pass --team TEAM, or --all-teams for the operator's own.", Exit.USAGE)
        hooks = ("webhooks",) if all_teams else ("teams", api.team(team), "webhooks")
        run(api=api, hooks=hooks, **options)

    team = click.option("--team", metavar="TEAM", help="Whose webhooks. [default: the key's team]")
    all_teams = click.option(
        "--all-teams", is_flag=True, help="The operator's webhooks, which get every team's events."
    )
    return team(all_teams(json_option(pass_api(with_hooks))))


@click.group()
def command() -> None:
    """Manage a team's webhooks and see their deliveries."""


@command.command()
@click.argument("target", metavar="URL")
@click.option("--label", help="A note on what it is for.")
@_for_owner
def create(api: Api, hooks: tuple[str, ...], target: str, label: str | None, as_json: bool) -> None:
    """Send events to URL from now on, and show the signing secret once."""
    hook = api.post(path(*hooks), {"url": target, "label": label})
    if as_json:
        print_json(hook)
        return
    print_fields([("Webhook", hook["id"]), ("URL", hook["url"]), ("Secret", hook["secret"])])
    warn("Store the secret now: it is not shown again.")


@command.command("list")
@_for_owner
def list_(api: Api, hooks: tuple[str, ...], as_json: bool) -> None:
    """List webhooks."""
    found = list(api.items(path(*hooks)))
    if as_json:
        print_json(found)
    elif found:
        print_table(("Webhook", "URL", "Label"), ((h["id"], h["url"], h["label"]) for h in found))
    else:
        say("No webhooks. `truetally webhook create URL` adds one.")


@command.command()
@click.argument("webhook")
@_for_owner
def delete(api: Api, hooks: tuple[str, ...], webhook: str, as_json: bool) -> None:
    """Delete WEBHOOK with its deliveries, pending ones included."""
    api.delete(path(*hooks, webhook))
    if as_json:
        print_json({"deleted": webhook})
    else:
        say(f"Deleted {webhook}.")


@command.command()
@click.argument("webhook")
@_for_owner
def test(api: Api, hooks: tuple[str, ...], webhook: str, as_json: bool) -> None:
    """Send WEBHOOK a test event. Exits 1 unless it is delivered."""
    _report_attempt(api, hooks, api.post(path(*hooks, webhook, "test")), as_json)


@command.command()
@click.argument("delivery")
@_for_owner
def retry(api: Api, hooks: tuple[str, ...], delivery: str, as_json: bool) -> None:
    """Send DELIVERY again now. Exits 1 unless it is delivered."""
    _report_attempt(api, hooks, api.post(path(*hooks, "deliveries", delivery, "retry")), as_json)


@command.command()
@click.argument("webhook", required=False)
@click.option("--state", type=click.Choice(["pending", "delivered", "failed"]), help="Only these.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=20, help="How many. [default: 20]")
@_for_owner
def deliveries(
    api: Api,
    hooks: tuple[str, ...],
    webhook: str | None,
    state: str | None,
    limit: int,
    as_json: bool,
) -> None:
    """List deliveries to WEBHOOK, or to every webhook, newest first."""
    log = api.items(path(*hooks, "deliveries"), {"webhook_id": webhook, "state": state})
    found = list(islice(log, limit))
    if as_json:
        print_json(found)
        return
    if not found:
        say("No deliveries.")
    # Not a table: an id must stay on one line to be copied, and an error may be long.
    for sent in found:
        say(f"{sent['id']}  {sent['state']}", "bold")
        about = f" of {sent['team']}" if sent["team"] else ""
        say(f"  {_time(sent['created_at'])}  {sent['type']}{about} to {sent['webhook_id']}")
        if sent["last_error"]:
            say(f"  Attempt {sent['attempts']}: {_failure(sent)}")


def _report_attempt(api: Api, hooks: tuple[str, ...], queued: Any, as_json: bool) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    sent = queued
    while sent["state"] == "pending" and sent["last_error"] is None and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        sent = api.get(path(*hooks, "deliveries", queued["id"]))
    if as_json:
        print_json(sent)
    elif sent["state"] == "delivered":
        say(f"Delivered {sent['id']}: the endpoint answered {sent['last_status']}.")
    if sent["state"] != "delivered":
        raise Failure(f"{sent['id']} is not delivered: {_failure(sent)}")


def _failure(sent: Any) -> str:
    again = f" Next attempt: {_time(sent['next_attempt_at'])}." if sent["next_attempt_at"] else ""
    return f"{sent['last_error'] or 'it is still queued'}.{again}"


def _time(utc: str) -> str:
    return f"{utc[:10]} {utc[11:19]} UTC"
