"""Put an audit entry, as the API gives it, into the words of the console and the command line."""

from collections.abc import Mapping
from typing import Any

_CREATING = (".created", ".added")
# The details of a correction say which rows it reached and why, which its changes do not.
_CORRECTING = ("rows.", "totals.")


def changes_in_words(entry: Mapping[str, Any]) -> list[tuple[str, str | None, str]]:
    """Return each change's name, old value and new value. What is created has no old value."""
    is_created = entry["action"].endswith(_CREATING)
    return [
        (name, None if is_created else in_words(change["old"]), in_words(change["new"]))
        for name, change in sorted(entry["changes"].items())
    ]


def details_to_show(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Return the details that neither the entry's changes nor its subject already tell."""
    if entry["changes"] and not entry["action"].startswith(_CORRECTING):
        return {}
    named = ("key_id", "member_id") if entry["subject"] else ()
    return {name: value for name, value in sorted(entry["details"].items()) if name not in named}


def in_words(value: object) -> str:
    """Return a JSON value as people read it."""
    match value:
        case None:
            return "none"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case list():
            return ", ".join(map(in_words, value)) or "none"
        case dict():
            return "(" + ", ".join(f"{name} {in_words(each)}" for name, each in value.items()) + ")"
    return str(value)
