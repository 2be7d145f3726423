"""The entry point. A command's module loads only when it runs, which keeps `--help` quick."""

from importlib import import_module

import click
from click.shell_completion import CompletionItem

# Each command is the attribute `command` of `truetally_cli.commands.<name>`.
SECTIONS = {
    "Run the service": {
        "serve": "Run the service.",
        "demo": "Run a throwaway server filled with synthetic traffic.",
        "check": "Recompute totals from rows and report or repair any drift.",
        "clock": "Show the server's clocks, and confirm the date after a long gap.",
    },
    "Manage": {
        "plan": "Create, change and list plans.",
        "team": "Manage teams, their seats, members and top-ups.",
        "key": "Create, list and revoke a team's keys.",
        "operator": "Create, list, rotate and revoke named operators.",
        "price": "Override prices and price rows that have none.",
        "webhook": "Manage a team's webhooks and see their deliveries.",
        "void": "Take rows out of all totals.",
    },
    "Ask": {
        "quota": "Show where teams stand against their quotas.",
        "usage": "Show a team's totals, broken down as you choose.",
        "row": "Show how one row was booked, and why.",
        "problems": "List a team's recent rejections and conflicts.",
        "export": "Write a team's rows as JSON Lines or CSV.",
        "audit": "List who changed what, signed in or exported.",
    },
    "Work with ledgers": {
        "import": "Ship ledger files to the server.",
        "gain": "Report the savings in a ledger, with no server.",
        "count": "Estimate what a smaller result saves over reading files.",
        "reconcile": "Compare a ledger with the server and ship what is missing.",
    },
    "Check the bill": {
        "bill": "Show what a team owes for the open period.",
        "receipt": "Get signed totals for a range of days.",
        "statement": "List and fetch signed statements of closed periods.",
        "stripe": "Show the charges that go to Stripe, and release or retry them.",
        "verify": "Check a receipt or statement offline.",
        "signing-key": "List and rotate the keys that sign receipts.",
    },
    "Set up": {
        "connect": "Print the configuration that makes a tool report its usage.",
        "completion": "Print the script that sets up shell completion.",
    },
}


class LazyCommands(click.Group):
    """A command group that imports a command's module only when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return every command's name, in the order of the help text."""
        return [name for commands in SECTIONS.values() for name in commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import and return a command, or None if there is no such command."""
        if cmd_name not in self.list_commands(ctx):
            return None
        module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        command: click.Command = import_module(f"truetally_cli.commands.{module}").command
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """Return completions without importing every command, as Click would."""
        commands = (command for section in SECTIONS.values() for command in section.items())
        names = [CompletionItem(n, help=text) for n, text in commands if n.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the commands into the help text, by section."""
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(11), text) for name, text in commands.items()])


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="truetally")
def main() -> None:
    """Meter the LLM tokens that teams spend and that tools save."""
