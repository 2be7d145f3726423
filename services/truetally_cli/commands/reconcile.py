"""`truetally reconcile`: compare a ledger with the server."""

from contextlib import ExitStack

import click

from truetally_cli import display
from truetally_cli.connection import Api, pass_api
from truetally_cli.errors import Exit, Failure
from truetally_cli.ledgers.files import LedgerFile, ledger_arguments
from truetally_cli.reconciling.comparison import Report, reconcile
from truetally_cli.reconciling.findings import Figures
from truetally_cli.reconciling.sources import local_ledgers, named_files
from truetally_core.periods import ONE_DAY
from truetally_core.wording import counted

EXAMPLES_SHOWN = 5
_HEADERS = ("", "Rows", "Saved tokens", "Billed tokens", "Estimated rows")


@click.command("reconcile")
@ledger_arguments(required=False)
@click.option("--dry-run", is_flag=True, help="Report missing rows without shipping them.")
@click.option("--team", metavar="TEAM", help="For the operator token. [default: the key's]")
@display.json_option
@pass_api
def command(
    api: Api,
    files: list[LedgerFile],
    dry_run: bool,
    team: str | None,
    as_json: bool,
) -> None:
    """Compare FILES, or the local ledger, with the server, and ship the rows that it lacks.

    It reads whatever `import` does, and explains any difference between the local and the metered
    figures. The key needs the scopes read and ingest; a dry run needs only read. Exits with 1 if
    a row is still missing, in conflict or rejected.

    \b
    truetally reconcile
    truetally reconcile --dry-run ~/.parsec/ledger.jsonl
    """
    scopes, member = set(api.me["scopes"]), api.me["member"]
    if not scopes & {"read", "admin", "operator", "viewer"}:
        lack = "This key lacks the scope read, which comparing needs."
        other_way = "`truetally import` ships files without comparing."
        raise Failure(f"{lack} {_new_key_hint(api, team)} {other_way}", Exit.NOT_ALLOWED)
    team = api.team(team)
    with ExitStack() as stack:
        sources = named_files(stack, files, member) if files else local_ledgers(api, team)
        status = stack.enter_context(display.console(stderr=True).status("Reading"))
        report = reconcile(api, team, sources, "ingest" in scopes and not dry_run, status.update)
    if as_json:
        display.print_json(report)
    else:
        _print(report)
    if any(difference.kind == "missing" for difference in report.differences):
        if not dry_run:
            holder = "An operator's token" if scopes & {"operator", "viewer"} else "This key"
            lack = f"{holder} lacks the scope ingest, so the missing rows were not shipped."
            raise Failure(f"{lack} {_new_key_hint(api, team)}", Exit.NOT_ALLOWED)
        display.warn("Run it again without --dry-run to ship the missing rows.")
    if not report.ok:
        raise click.exceptions.Exit(Exit.FAILED)


def _new_key_hint(api: Api, team: str | None) -> str:
    bound = f" --member {api.me['member']}" if api.me["member"] else ""
    return display.printable(
        f"An admin can make a key with `truetally key create {api.me['team'] or team or 'TEAM'} "
        f"--scope ingest --scope read{bound}`."
    )


def _print(report: Report) -> None:
    whose = f"Team {report.team}" + (f", member {report.member}" if report.member else "")
    display.say(f"{whose}, {report.start} to {report.end - ONE_DAY}", "bold")
    days = counted(report.days, "day")
    display.say(f"Compared {days}, {report.days_compared_by_id:,} of them by id.")
    display.say()
    lines = [("Local", *_figures(Figures.of(report.local), report.local["saved_tokens"]))]
    for difference in report.differences:
        if (effect := difference.effect) != Figures():
            changes = effect.rows, effect.saved_tokens, effect.billed_tokens, effect.estimated_rows
            lines.append((f"  {_label(difference.kind)}", *(f"{n:+,}" for n in changes)))
    lines.append(("Metered", *_figures(Figures.of(report.metered), report.metered["saved_tokens"])))
    display.print_table(_HEADERS, lines, right=_HEADERS[1:])
    display.say(f"Local: {display.quality(report.local)}.", "dim")
    display.say(f"Metered: {display.quality(report.metered)}.", "dim")
    display.say()
    for difference in report.differences:
        count = f", {counted(difference.rows, 'row')}" if difference.rows else ""
        display.say(f"{_label(difference.kind).capitalize()}{count}: {difference.explanation}.")
        shown = difference.examples[:EXAMPLES_SHOWN]
        for example in shown:
            display.say("  " + ": ".join(filter(None, (example.request_id, example.detail))), "dim")
        if shown and difference.rows > len(shown):
            display.say(f"  and {difference.rows - len(shown):,} more", "dim")
    for cause in report.problems:
        display.say(cause)
    verdict = "Every local row is accounted for." if report.ok else "Some rows need attention."
    display.say(verdict, "bold")


def _label(kind: str) -> str:
    return kind.replace("_", " ")


def _figures(figures: Figures, saved_tokens: int | None) -> list[str]:
    shown = figures.rows, saved_tokens, figures.billed_tokens, figures.estimated_rows
    return [display.number(value) for value in shown]
