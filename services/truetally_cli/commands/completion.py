"""`truetally completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {shell.name: shell for shell in (BashComplete, ZshComplete, FishComplete)}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that sets up shell completion.

    \b
    bash, in ~/.bashrc:               eval "$(truetally completion bash)"
    zsh, in ~/.zshrc after compinit:  eval "$(truetally completion zsh)"
    fish, in config.fish:             truetally completion fish | source
    """
    completer = _SHELLS[shell](context.find_root().command, {}, "truetally", "_TRUETALLY_COMPLETE")
    click.echo(completer.source())
