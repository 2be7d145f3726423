"""Pass many rows to a statement as one argument, which holds an array for each column.

msgspec writes each array as text, because a JSON list in braces is an array literal. asyncpg's own
encoding of arrays costs the worker three times as much.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

_encode = msgspec.json.Encoder().encode


class Columns:
    """The names and SQL types of a row's values, in order.

    A value is a number, a boolean, None or text with no control characters.
    """

    def __init__(self, **types: str) -> None:
        self._types = types

    def select(self, argument: str) -> str:
        """Return a query for the rows in an argument that `encode_rows` made."""
        return "SELECT " + ", ".join(
            f"unnest(({argument}::text[])[{place}]::{sql_type}[]) AS {name}"
            for place, (name, sql_type) in enumerate(self._types.items(), start=1)
        )


def encode_rows(rows: Iterable[Sequence[Any]]) -> list[str | None]:
    """Return the argument for `Columns.select`."""
    # Postgres pads short arrays with nulls, so a column of them need not be sent.
    return [
        None if column[0] is None and column.count(None) == len(column) else array_text(column)
        for column in zip(*rows, strict=True)
    ]


def array_text(values: Sequence[Any]) -> str:
    """Return the literal of an array. It may be a value in a row itself."""
    return f"{{{_encode(values).decode()[1:-1]}}}"
