"""Read and show when keys and operators' tokens expire."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from truetally_cli.admin.formatting import Json, format_time
from truetally_cli.admin.parsing import ParsedType
from truetally_cli.display import warn

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_SPAN = re.compile(r"([0-9]{1,5}) ?([smhd])")


def _read_span(typed: str) -> timedelta:
    if typed.strip() == "0":
        return timedelta()
    if match := _SPAN.fullmatch(typed.strip()):
        return timedelta(**{_UNITS[match[2]]: int(match[1])})
    raise ValueError(f"{typed!a} is not a length of time like 30m, 12h or 7d.")


def _read_expiry(typed: str) -> dict[str, str | None]:
    """Return the `expires_at` field of a request. A date or time with no zone is in UTC."""
    if typed.strip().lower() == "never":
        return {"expires_at": None}
    try:
        if _SPAN.fullmatch(typed.strip()):
            time = datetime.now(UTC).replace(microsecond=0) + _read_span(typed)
        else:
            time = datetime.fromisoformat(typed.strip())
    except ValueError:
        raise ValueError(f"{typed!a} is not like 90d, 12h, 2027-06-30 or never.") from None
    return {"expires_at": time.replace(tzinfo=time.tzinfo or UTC).isoformat()}


SPAN = ParsedType("span", _read_span)
EXPIRY = ParsedType("when", _read_expiry)


def format_expiry(credential: Json) -> str:
    """Format a key's or an operator's expiry for a list."""
    if credential["state"] == "revoked":
        return ""
    note = {"expiring": " soon", "expired": " expired"}.get(credential["state"], "")
    return format_time(credential["expires_at"]) + note


def format_last_use(credential: Json) -> str:
    """Format when a key or an operator was last used, or say that it is revoked."""
    return "revoked" if credential["revoked_at"] else format_time(credential["last_used_at"])


def describe_expiry(credential: Json) -> str:
    """Return a sentence that says when a new key or token expires."""
    if credential["expires_at"] is None:
        return "It never expires."
    return f"It expires at {format_time(credential['expires_at'])} UTC."


def warn_of_expiring(credentials: Iterable[Json], remedy: str) -> None:
    """Say on standard error how many of these expire soon, if any do."""
    if count := sum(each["state"] == "expiring" for each in credentials):
        warn(f"{count:,} {'expires' if count == 1 else 'expire'} soon. {remedy}")
