"""`truetally demo`: a throwaway server, filled with synthetic traffic."""

import asyncio
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import httpx

from truetally_cli.commands.serve import unwind_on_signals
from truetally_cli.demo.filling import MEMBER, DemoData, fill
from truetally_cli.demo.history import close_past_periods
from truetally_cli.demo.teams import TEAMS
from truetally_cli.errors import Exit, Failure
from truetally_cli.local.stack import local_stack
from truetally_server import runner
from truetally_server.platform.errors import StartupError
from truetally_server.platform.settings import Settings

HOST = "127.0.0.1"
# Not the port of `serve`, where real tools would send their rows to a server that keeps nothing.
DEFAULT_PORT = 8090


@click.command("demo")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"0 picks a free one. [default: {DEFAULT_PORT}, or a free one if that is taken]",
)
def command(port: int | None) -> None:
    """Run a throwaway server filled with synthetic traffic.

    It ignores the server's TRUETALLY_* settings and touches no other data. Ctrl-C stops it and
    removes all that it stored.
    """
    unwind_on_signals()
    click.echo("Starting a throwaway server and filling it with synthetic traffic...", err=True)
    try:
        with (
            suppress(KeyboardInterrupt),
            TemporaryDirectory(prefix="truetally-demo-") as folder,
            # Unlike `Settings()`, this reads nothing from the environment.
            local_stack(Path(folder), Settings.model_construct(price_list_url="off")) as settings,
        ):
            _serve(settings, _default_port() if port is None else port)
    except StartupError as error:
        raise Failure(str(error), Exit.UNAVAILABLE) from None


def _serve(settings: Settings, port: int) -> None:
    token = settings.operator_tokens[0]
    failures: list[Exception] = []

    def on_ready(url: str) -> None:
        try:
            filled = fill(url, token)
            asyncio.run(close_past_periods(settings))
            click.echo(_invitation(url, token, filled))
        except Exception as error:
            # A lost connection means that the user stopped the server part-way.
            if not isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError):
                failures.append(error)
            # This is another thread, so it has to stop the server to be heard.
            os.kill(os.getpid(), signal.SIGTERM)

    runner.run(settings, host=HOST, port=port, workers=1, on_ready=on_ready)
    # Nothing may interrupt the removal of the data.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if failures:
        raise Failure(f"Could not fill the demo: {failures[0]!r}", Exit.UNAVAILABLE)


def _default_port() -> int:
    try:
        socket.create_server((HOST, DEFAULT_PORT)).close()
    except OSError:
        return 0
    return DEFAULT_PORT


def _invitation(url: str, token: str, filled: DemoData) -> str:
    teams = "\n".join(f"  {team.name:<20}{team.story}" for team in TEAMS)
    return f"""
The demo is ready at {url}

Sign in with the operator token:
  {token}
Or as the admin of {TEAMS[0].name}:
  {filled.admin_key}
Or as its member {MEMBER}:
  {filled.member_key}

It holds {filled.rows:,} synthetic rows from the last two months:
{teams}

For the command line, set TRUETALLY_URL to that address and TRUETALLY_KEY to one of those keys.
Ctrl-C stops the demo and removes its data."""
