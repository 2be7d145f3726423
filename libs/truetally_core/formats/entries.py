"""What a line of a ledger can come to, and what may be kept of a foreign row's labels."""

import re
from functools import lru_cache

import msgspec

from truetally_core.rows import MAX_IDENTIFIER_LENGTH, Rejection, Row, is_identifier, is_label


class Skip(msgspec.Struct, frozen=True):
    """A line that is left out on purpose, and is nobody's mistake."""

    code: str
    detail: str


Entry = Row | Rejection | Skip

_names_a_place = re.compile(r"^[/~.]|^[A-Za-z]:/|://|\\").search


def kept_identifier(value: object) -> str | None:
    """Paths and URLs are dropped too: a model that runs locally is often named by its file."""
    if isinstance(value, str) and len(value) <= MAX_IDENTIFIER_LENGTH:
        return _opaque(value)
    return None


def kept_label(value: object) -> str | None:
    return _label(value) if isinstance(value, str) and len(value) <= MAX_IDENTIFIER_LENGTH else None


@lru_cache(maxsize=1024)
def _label(text: str) -> str | None:
    return text if is_label(text) else None


@lru_cache(maxsize=1024)
def _opaque(text: str) -> str | None:
    return text if is_identifier(text) and not _names_a_place(text) else None
