"""`truetally signing-key`: the public keys that `verify` takes."""

import click

from truetally_cli import display
from truetally_cli.connection import Api, pass_api, path
from truetally_core.receipts.signing import key_id, public_key_text


@click.group("signing-key")
def command() -> None:
    """List and rotate the keys that sign receipts and statements."""


@command.command("list")
@display.json_option
@pass_api
def list_keys(api: Api, as_json: bool) -> None:
    """List the server's public keys, the one in use first.

    Save the output of --json, and `verify --public-key` takes that file.
    """
    keys = api.get(path("signing-keys"))
    if as_json:
        display.print_json(keys)
    else:
        display.print_fields(
            (key["id"], f"{key['public_key']}  {key['created_at'][:10]}") for key in keys
        )


@command.command("rotate")
@display.json_option
@pass_api
def rotate_key(api: Api, as_json: bool) -> None:
    """Sign with a new key from now on. What the old ones signed still verifies."""
    key = api.post(path("signing-keys"))
    if as_json:
        display.print_json(key)
    else:
        display.say(f"Now signing with {key['id']}, whose public key is {key['public_key']}")


@command.command("local")
@display.json_option
def local_key(as_json: bool) -> None:
    """Print this machine's public key, which verifies what `receipt --local` signs."""
    # pydantic and the price list are slow to load, and only this subcommand needs them.
    from truetally_cli.receipts.local import machine_key

    key = machine_key().public_key()
    if as_json:
        display.print_json({"id": key_id(key), "public_key": public_key_text(key)})
    else:
        display.say(public_key_text(key))
