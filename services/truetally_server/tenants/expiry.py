"""When keys and operators' tokens expire."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from truetally_server.platform.errors import invalid

SOON = timedelta(days=14)
_LATEST = datetime(3000, 1, 1, tzinfo=UTC)

ExpiresAt = Annotated[
    AwareDatetime, Field(description="With a time zone.", examples=["2999-01-01T00:00:00Z"])
]
State = Annotated[
    Literal["active", "expiring", "expired", "revoked"],
    Field(description=f"`expiring` still works, for at most {SOON.days} more days."),
]


def check_expiry(expires_at: datetime | None, now: datetime) -> None:
    """Raise a 422 unless a new credential's expiry is None or still to come."""
    if expires_at is not None and not now < expires_at < _LATEST:
        raise invalid("expires_at", f"must be in the future, and before the year {_LATEST.year}")


def state_of(expires_at: datetime | None, revoked_at: datetime | None, now: datetime) -> State:
    """Return how a list shows a credential."""
    if revoked_at is not None:
        return "revoked"
    if expires_at is None or expires_at > now + SOON:
        return "active"
    return "expiring" if expires_at > now else "expired"
