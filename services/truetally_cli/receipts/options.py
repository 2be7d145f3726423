"""Options for a range of days and for a file to write, and the writing of that file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import IO, Any

import click

from truetally_cli.display import plain
from truetally_cli.errors import Exit, Failure

output_option = click.option(
    "-o",
    "--output",
    metavar="FILE",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    callback=lambda _context, _option, file: None if file == Path("-") else file,
    help="Write to this file, which appears only once it is complete.",
)


def day_option(*names: str, help_text: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(*names, metavar="DATE", callback=_day, help=help_text)


def range_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `--from` and `--to` as the dates `start` and `end`."""
    command = day_option("--to", "end", help_text="The day after the last.")(command)
    return day_option("--from", "start", help_text="The first day, such as 2027-01-01.")(command)


def _day(_context: click.Context, _option: click.Parameter, text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text.strip())
    except ValueError:
        raise click.BadParameter("give a date, such as 2027-01-31") from None


@contextmanager
def writing(file: Path) -> Iterator[IO[bytes]]:
    """A failure leaves whatever was there before, never a part that could pass for the whole."""
    try:
        if file.exists() and not file.is_file():
            with file.open("wb") as device:
                yield device
            return
        target = file.resolve()
        draft = target.with_name(f".truetally-{os.urandom(6).hex()}.part")
        try:
            with draft.open("xb") as out:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                yield out
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Failure(plain(f"Cannot write {file}: {error.strerror}."), Exit.USAGE) from None
