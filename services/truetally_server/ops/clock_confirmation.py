"""Show the state of the clocks, and let the operator confirm the date after a long gap."""

from datetime import UTC, date, datetime, timedelta
from typing import Literal

from pydantic import BaseModel, Field

from truetally_server.platform.clocks import ClockCheck, clock_skewed, set_trusted_time
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import Problem
from truetally_server.platform.fields import Day, RequestBody
from truetally_server.tenants.audit import Actor, audit_change

# The operator gives the date where they are, and these are the extremes of the world's zones.
_ZONE_BEHIND, _ZONE_AHEAD = timedelta(hours=12), timedelta(hours=14)


class ClockStatus(BaseModel):
    state: Literal["trusted", "skewed", "unconfirmed"] = Field(
        description="This replica closes and purges only while it is `trusted`."
    )
    replica_time: datetime
    database_time: datetime
    last_trusted_time: datetime


class DateConfirmation(RequestBody):
    date: Day = Field(description="Today's date, in any time zone.", examples=["2027-01-19"])


async def clock_status(clock_check: ClockCheck) -> ClockStatus:
    """Read the clocks, and return them with whether they are trusted."""
    reading = await clock_check.read()
    return ClockStatus(
        state="trusted" if reading.is_trusted else "skewed" if reading.is_skewed else "unconfirmed",
        replica_time=datetime.fromtimestamp(reading.replica_seconds, UTC),
        database_time=datetime.fromtimestamp(reading.database_seconds, UTC),
        last_trusted_time=datetime.fromtimestamp(reading.last_trusted_seconds, UTC),
    )


async def confirm_date(
    database: Database, clock_check: ClockCheck, actor: Actor, today: date
) -> None:
    """Trust the clocks from now on, provided that they agree and show the date `today`."""
    reading = await clock_check.read()
    if reading.is_skewed:
        raise clock_skewed()
    now = datetime.fromtimestamp(reading.earlier_seconds, UTC)
    if not (now - _ZONE_BEHIND).date() <= today <= (now + _ZONE_AHEAD).date():
        detail = (
            f"The server's clock says {now.date()}, not {today}. "
            "If the clock is wrong, set it right; nothing needs confirming then."
        )
        raise Problem(409, "other_date", detail)
    last_trusted = datetime.fromtimestamp(reading.last_trusted_seconds, UTC)
    async with database.transaction() as connection:
        await set_trusted_time(connection, now)
        details = {"date": str(today), "last_trusted_date": str(last_trusted.date())}
        old, new = {"trusted_date": last_trusted.date()}, {"trusted_date": now.date()}
        await audit_change(connection, actor, "clock.confirmed", None, details, old=old, new=new)
