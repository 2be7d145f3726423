"""`truetally verify`: check a signed document, and its rows, with no server."""

import json
import os.path
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from truetally_cli import display
from truetally_cli.errors import Exit, Failure
from truetally_cli.ledgers.files import STDIN, file_or_stdin, name_of
from truetally_cli.receipts.documents import print_document, read_small_file
from truetally_cli.receipts.recounting import recount_file
from truetally_core.accounting import RULES_VERSION
from truetally_core.receipts.documents import Document, VerificationError, parse_document
from truetally_core.receipts.recount import Difference
from truetally_core.receipts.signing import check_signature, parse_public_key
from truetally_core.receipts.statement_bounds import check_bounds
from truetally_core.wording import counted


@click.command("verify")
@click.argument("receipt", type=file_or_stdin)
@click.option(
    "--public-key",
    "keys",
    metavar="KEY",
    multiple=True,
    required=True,
    help="A key that you trust, or a file of it or of `signing-key list --json`. Repeatable.",
)
@click.option("--rows", type=file_or_stdin, help="The export to recompute it from.")
@display.json_option
def command(receipt: Path, keys: tuple[str, ...], rows: Path | None, as_json: bool) -> None:
    """Check RECEIPT, a receipt or a statement, offline. It exits with 0 only if it holds.

    \b
    truetally signing-key list --json > keys.json
    truetally export --receipt receipt.json -o rows.jsonl
    truetally verify receipt.json --rows rows.jsonl --public-key keys.json
    """
    if receipt == rows == STDIN:
        raise click.UsageError("Only one of RECEIPT and --rows can be standard input.")
    trusted = [key for given in keys for key in _public_keys(given)]
    document = None
    try:
        unchecked = parse_document(read_small_file(receipt))
        check_signature(unchecked, trusted)
    except VerificationError as error:
        differences = [Difference("document", f"{name_of(receipt)} {error}")]
    else:
        document = unchecked
        with _refusing_malformed(receipt):
            if document["kind"] == "statement":
                check_bounds(document)
            differences = _recount(document, rows) if rows else []
    if as_json:
        checked = {"holds": not differences, "rows_checked": bool(document and rows)}
        display.print_json({**checked, "differences": differences, "document": document})
    elif document and not differences:
        with _refusing_malformed(receipt):
            _print_verified(document, rows is not None)
    else:
        _print_differences(differences, is_signed=document is not None)
    if differences:
        raise SystemExit(Exit.FAILED)


@contextmanager
def _refusing_malformed(receipt: Path) -> Iterator[None]:
    """Explain a failure to read a signed document, whose signer may have put anything in it."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        message = f"{name_of(receipt)} is signed, but is not as Truetally writes such a document"
        raise Failure(display.printable(f"{message}: {error!r:.200}")) from None


def _public_keys(given: str) -> Iterator[Ed25519PublicKey]:
    # Unlike `Path.exists`, this takes a key too long to be a file's name.
    is_file = os.path.exists(given)  # noqa: PTH110
    data = read_small_file(Path(given)) if is_file else os.fsencode(given)
    try:
        listed = json.loads(data)
        texts = [str(key["public_key"]) for key in (listed if type(listed) is list else [listed])]
    except (ValueError, LookupError, TypeError, RecursionError):
        texts = [data.decode("utf-8-sig", "replace")]
    try:
        yield from map(parse_public_key, texts)
    except ValueError as error:
        cause = "names a file that" if is_file else "names no file, so it"
        message = f"--public-key {cause} {error}. `truetally signing-key list` shows it."
        raise Failure(message, Exit.USAGE) from None


def _recount(document: Document, rows: Path) -> list[Difference]:
    if "rows" not in document:
        raise Failure("A local summary signs no rows. Leave --rows out.", Exit.USAGE)
    if (version := document["rules_version"]) != RULES_VERSION:
        message = f"It follows version {version} of the accounting rules, not {RULES_VERSION}."
        raise Failure(display.printable(f"{message} Check its rows with a release that has those."))
    return recount_file(document, rows)


def _print_verified(document: Document, rows_checked: bool) -> None:
    print_document(document)
    display.say()
    display.say(f"It holds: signed by {document['key_id']} at {document['issued_at']}.", "green")
    if rows_checked:
        rows = counted(document["rows"]["count"], "row")
        display.say(f"The export has exactly the {rows} signed, and they give these figures.")
        if "amount_due_usd" in document:
            given = "The amount due follows from them, the terms, the balances and the adjustments."
            display.say(given)
        display.say("Members are signed by id; their names are not signed.", "dim")
    elif "rows" in document:
        display.say("Only the signature was checked. Add --rows to recompute the figures.", "dim")


def _print_differences(differences: list[Difference], *, is_signed: bool) -> None:
    cause = "the signature is good, but the rows differ" if is_signed else differences[0].detail
    display.say(f"It does not hold: {cause}.", "red")
    for each in differences if is_signed else ():
        more = f" (and {each.count - 1:,} more like it)" if each.count > 1 else ""
        display.say(f"  {each.detail}{more}")
