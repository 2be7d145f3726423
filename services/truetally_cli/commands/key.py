"""`truetally key`."""

import click

from truetally_cli.admin.expiry import (
    EXPIRY,
    describe_expiry,
    format_expiry,
    format_last_use,
    warn_of_expiring,
)
from truetally_cli.admin.formatting import Json, format_time, print_list
from truetally_cli.admin.parsing import given_options
from truetally_cli.connection import Api, pass_api, path
from truetally_cli.display import json_option, print_json, say, warn
from truetally_cli.errors import Exit, Failure

_fleet_option = click.option(
    "--fleet", is_flag=True, help="Instead of a TEAM: fleet keys, which send rows for any team."
)


@click.group()
def command() -> None:
    """Create, list and revoke a team's keys, or fleet keys."""


@command.command("create")
@click.argument("team", required=False)
@click.option(
    "--scope",
    "--scopes",
    "scopes",
    metavar="SCOPES",
    multiple=True,
    help="Any of ingest, read and admin, comma-separated. [default: ingest]",
)
@click.option("--member", metavar="MEMBER", help="Bind the key to one member.")
@click.option("--label", help="What the key is for.")
@click.option("--expires", type=EXPIRY, help="Like 90d or 2027-06-30 (UTC). [default: never]")
@_fleet_option
@json_option
@pass_api
def create_key(
    api: Api,
    team: str | None,
    scopes: tuple[str, ...],
    expires: Json | None,
    fleet: bool,
    as_json: bool,
    **fields: object,
) -> None:
    """Make a key, and print it this once.

    Only the key goes to standard output, so KEY=$(truetally key create TEAM) works.
    """
    names = " ".join(scopes).replace(",", " ").split() if scopes else None
    if fleet and (fields["member"] or set(names or ()) - {"ingest"}):
        raise Failure("A fleet key has only the scope ingest, and no member.", Exit.USAGE)
    key = api.post(
        _keys_path(api, team, fleet), given_options(scopes=names, **fields, **(expires or {}))
    )
    if as_json:
        return print_json(key)
    expiry = f" {describe_expiry(key)}" if key["expires_at"] else ""
    warn(f"Created {key['id']} ({_describe_scopes(key)}).{expiry} Keep it now; it is shown once:")
    return say(key["key"])


@command.command("list")
@click.argument("team", required=False)
@_fleet_option
@json_option
@pass_api
def list_keys(api: Api, team: str | None, fleet: bool, as_json: bool) -> None:
    """List a team's keys, oldest first."""
    keys = sorted(api.items(_keys_path(api, team, fleet)), key=lambda key: key["created_at"])
    expiry = {"Expires (UTC)": format_expiry} if any(key["expires_at"] for key in keys) else {}
    print_list(
        keys,
        as_json,
        {
            "Id": lambda key: key["id"],
            "Scopes": _describe_scopes,
            "Label": lambda key: key["label"],
            **expiry,
            "Last used (UTC)": format_last_use,
        },
        right=("Last used (UTC)",),
        empty=f"No keys. Make one with `truetally key create{' --fleet' if fleet else ''}`.",
    )
    warn_of_expiring(keys, "Make a new key, and move the senders to it.")


@command.command("expiring")
@json_option
@pass_api
def list_expiring_keys(api: Api, as_json: bool) -> None:
    """List all teams' keys and fleet keys that expire within 14 days, soonest first."""
    print_list(
        api.items(path("expiring-keys")),
        as_json,
        {
            "Team": lambda key: key["team"] or "(fleet)",
            "Id": lambda key: key["id"],
            "Label": lambda key: key["label"],
            "Expires (UTC)": lambda key: format_time(key["expires_at"]),
            "Last used (UTC)": format_last_use,
        },
        right=("Last used (UTC)",),
        empty="No key expires within 14 days.",
    )


@command.command("revoke")
@click.argument("teams", nargs=-1, metavar="[TEAM]")
@click.argument("key_id")
@_fleet_option
@pass_api
def revoke_key(api: Api, teams: tuple[str, ...], key_id: str, fleet: bool) -> None:
    """Revoke a key by its id."""
    if len(teams) != (0 if fleet else 1):
        raise click.UsageError("Give TEAM and KEY_ID, or --fleet and KEY_ID.")
    # An id goes into a URL, and URLs get logged.
    if key_id.startswith("tt_"):
        message = "That is the key itself. Give its id (key_...), as `truetally key list` shows it."
        raise Failure(message, Exit.USAGE)
    api.delete(path("keys", key_id) if fleet else path("teams", teams[0], "keys", key_id))
    say(f"Revoked {key_id}. Every replica refuses it within two seconds.")


def _keys_path(api: Api, team: str | None, fleet: bool) -> str:
    if fleet and team is not None:
        raise Failure("A fleet key belongs to no team. Give TEAM or --fleet.", Exit.USAGE)
    return path("keys") if fleet else path("teams", api.team(team), "keys")


def _describe_scopes(key: Json) -> str:
    return ", ".join(key["scopes"]) + (f" as {key['member']}" if key["member"] else "")
