"""Failures as one line on standard error, with an exit code that scripts can use."""

from enum import IntEnum

import click


class Exit(IntEnum):
    # The command ran and the answer is no: rejected rows, drift, a receipt that does not hold.
    FAILED = 1
    USAGE = 2
    NOT_ALLOWED = 3
    NOT_FOUND = 4
    UNAVAILABLE = 5


class Failure(click.ClickException):
    """`message` names the cause and, where there is one, the remedy."""

    def __init__(self, message: str, code: Exit = Exit.FAILED) -> None:
        super().__init__(message)
        self.exit_code = code  # type: ignore[misc]
