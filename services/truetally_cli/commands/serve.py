"""`truetally serve`: the service, on the operator's database or on a private one."""

import os
import signal
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import click
import httpx
from pydantic import ValidationError

from truetally_cli.errors import Exit, Failure
from truetally_cli.local.discovery import LocalServer, announced, default_data_dir
from truetally_cli.local.stack import local_stack
from truetally_cli.local.welcome import welcome
from truetally_server import runner
from truetally_server.platform.errors import StartupError
from truetally_server.platform.secret_values import UnusableSecret
from truetally_server.platform.settings import Settings


@click.command("serve", context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="Address to listen on.")
@click.option("--port", default=8080, type=click.IntRange(0, 65535), help="0 picks a free one.")
@click.option("--workers", default=1, type=click.IntRange(1), help="Processes that serve requests.")
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where local mode keeps its database and tokens. Also TRUETALLY_DATA_DIR.",
)
def command(host: str, port: int, workers: int, data_dir: Path | None) -> None:
    """Run the service.

    Without TRUETALLY_DATABASE_URL this is local mode: it also runs a private PostgreSQL and Redis
    in the data folder, and makes its own secrets. Ctrl-C finishes the work in hand, then stops.
    """
    settings = _load_settings()
    run = partial(runner.run, host=host, port=port, workers=workers)
    try:
        if not settings.database_url:
            _serve_locally(run, settings, (data_dir or default_data_dir()).expanduser().resolve())
        elif faults := settings.production_faults():
            raise Failure(" ".join(faults), Exit.USAGE)
        else:
            _stop_with_terminal()
            run(settings, on_ready=lambda url: click.echo(f"Truetally is ready at {url}"))
    except StartupError as error:
        raise Failure(str(error), Exit.UNAVAILABLE) from None


def _load_settings() -> Settings:
    try:
        return Settings()
    except UnusableSecret as error:
        raise Failure(str(error), Exit.USAGE) from None
    except ValidationError as error:
        # Pydantic's own text quotes the value, which may be a secret.
        causes = (
            f"TRUETALLY_{str(cause['loc'][0]).upper()}: {cause['msg']}"
            if cause["loc"]
            else cause["msg"]
            for cause in error.errors()
        )
        raise Failure("; ".join(causes).replace("Value error, ", ""), Exit.USAGE) from None


def _serve_locally(run: Callable[..., None], given: Settings, data_dir: Path) -> None:
    unwind_on_signals()
    with suppress(KeyboardInterrupt), ExitStack() as cleanup:
        settings = cleanup.enter_context(local_stack(data_dir, given))

        def on_ready(url: str) -> None:
            server = LocalServer(url, settings.operator_tokens[0])
            cleanup.enter_context(announced(server, data_dir))
            try:
                text = welcome(server, data_dir, metrics_token_is_stored=not given.metrics_tokens)
            except httpx.HTTPError as error:
                text = f"Truetally is ready at {url}, but has no starter team yet: {error}"
            click.echo(text)

        run(settings, on_ready=on_ready)


def unwind_on_signals() -> None:
    """Dying outright, while starting up or with the terminal, would leave the database running."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _stop_with_terminal()


def _stop_with_terminal() -> None:
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        signal.signal(signal.SIGHUP, lambda *_: os.kill(os.getpid(), signal.SIGTERM))
