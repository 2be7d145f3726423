"""`truetally operator`."""

import unicodedata
from datetime import timedelta

import click

from truetally_cli.admin.expiry import (
    EXPIRY,
    SPAN,
    describe_expiry,
    format_expiry,
    format_last_use,
    warn_of_expiring,
)
from truetally_cli.admin.formatting import Json, format_time, print_list
from truetally_cli.connection import Api, pass_api, path
from truetally_cli.display import json_option, print_json, say, warn
from truetally_cli.errors import Exit, Failure

_expires_option = click.option(
    "--expires", type=EXPIRY, help="Like 30d, 2027-06-30 (UTC) or never. [default: 90d]"
)


@click.group()
def command() -> None:
    """Give each person who runs the service a name, a role and a token."""


@command.command("create")
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["owner", "viewer"]),
    required=True,
    help="An owner may do everything, and a viewer only read.",
)
@_expires_option
@json_option
@pass_api
def create_operator(api: Api, name: str, role: str, expires: Json | None, as_json: bool) -> None:
    """Make an operator, and print its token this once.

    Only the token goes to standard output. Use it as --key or TRUETALLY_KEY, or to sign in.
    """
    operator = api.post(path("operators"), {"name": name, "role": role, **(expires or {})})
    _print_token(operator, f"Created the {role} {operator['name']}, with a token.", as_json)


@command.command("list")
@json_option
@pass_api
def list_operators(api: Api, as_json: bool) -> None:
    """List the operators, oldest first."""
    operators = sorted(api.items(path("operators")), key=lambda each: each["created_at"])
    print_list(
        operators,
        as_json,
        {
            "Name": lambda operator: operator["name"],
            "Role": lambda operator: operator["role"],
            "Expires (UTC)": format_expiry,
            "Last used (UTC)": format_last_use,
        },
        right=("Last used (UTC)",),
        empty="No named operators. Make one with `truetally operator create NAME --role owner`.",
    )
    warn_of_expiring(operators, "Renew with `truetally operator rotate NAME`.")


@command.command("rotate")
@click.argument("name")
@click.option(
    "--overlap",
    type=SPAN,
    default="24h",
    help="How long the old token works on. Give 0 if it has leaked. [default: 24h]",
)
@_expires_option
@json_option
@pass_api
def rotate_token(
    api: Api, name: str, overlap: timedelta, expires: Json | None, as_json: bool
) -> None:
    """Give an operator a new token, and print it this once."""
    body = {"overlap_seconds": int(overlap.total_seconds()), **(expires or {})}
    operator = api.post(path("operators", _id_of(api, name), "tokens"), body)
    ends = format_time(operator["previous_expires_at"])
    news = f"The old token ends at {ends} UTC. {operator['name']} has a new one."
    _print_token(operator, news, as_json)


@command.command("revoke")
@click.argument("name")
@pass_api
def revoke_operator(api: Api, name: str) -> None:
    """Revoke an operator, with its tokens and its console sessions."""
    api.delete(path("operators", _id_of(api, name)))
    say(f"Revoked {name}. Every replica refuses its tokens from now on.")


def _id_of(api: Api, name: str) -> str:
    """Return the id of the operator that has this name or id and is not revoked."""
    wanted = unicodedata.normalize("NFC", name).lower()
    for operator in api.items(path("operators")):
        if wanted in (operator["name"].lower(), operator["id"]) and not operator["revoked_at"]:
            return str(operator["id"])
    # The name is not repeated, since a token may have been given in its place.
    message = "No operator has that name, or it is revoked. `truetally operator list` shows them."
    raise Failure(message, Exit.NOT_FOUND)


def _print_token(operator: Json, news: str, as_json: bool) -> None:
    if as_json:
        print_json(operator)
    else:
        warn(f"{news} {describe_expiry(operator)} Keep it now; it is shown once:")
        say(operator["token"])
