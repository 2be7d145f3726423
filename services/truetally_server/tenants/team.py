"""A team as of one version: all that booking a row or answering for a quota depends on."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property, lru_cache

import msgspec

from truetally_core.bills.account import Account
from truetally_core.bills.settlement import Settlement
from truetally_core.bills.top_ups import TopUp
from truetally_core.limits.period_terms import MemberCap
from truetally_core.periods import ONE_DAY, Calendar
from truetally_core.plans.rules import DayRules, rules_on
from truetally_core.plans.terms import Change
from truetally_core.plans.timeline import Timeline
from truetally_core.prices import PriceFinder

# The `member_id` under which `period_totals` keeps the team's own sums.
WHOLE_TEAM = 0
# No member has this id, so a question about an unknown member finds nothing.
NO_SUCH_MEMBER = -1
_EPOCH = date(1970, 1, 1)
_MAX_CACHED_DAYS = 64
_SETTLEMENTS = msgspec.json.Decoder(dict[date, Settlement])


class Member(msgspec.Struct, frozen=True, gc=False):
    id: int
    # The member's own caps, newest first.
    caps: tuple[MemberCap, ...] = ()
    # This is the member `(other)`, given for a new name that the team had no room for.
    stands_in: bool = False


# Stands for a member that the team has never had. It has no rows, and the plan's cap.
UNKNOWN_MEMBER = Member(NO_SUCH_MEMBER)


class DaySpan(msgspec.Struct, frozen=True):
    """One local day in Unix seconds, with its date and its period's as days since 1970."""

    start: float
    end: float
    day: int
    period: int
    # The first day of its calendar month.
    month: date


@dataclass(eq=False)
class Team:
    """What follows from a team's history is worked out when it is first asked for."""

    id: int
    name: str
    version: int
    calendar: Calendar
    created_at: datetime
    purged_before: date | None
    stripe_customer: str | None
    changes: list[Change]
    # Without those that were cancelled.
    top_ups: list[TopUp]
    # The end of the period of the team's last statement.
    last_statement_end: date | None
    # The stored settlements, by their periods' starts. Read them through `account`.
    settlements_json: str | None
    prices: PriceFinder
    # Whether rows have been grouped under the member `(other)`.
    has_other_member: bool = False
    # Set once the team is found to have its limit of members.
    is_full: bool = False
    # The period of the team's creation. Earlier ones hold imports and are not billed.
    first_period: date = field(init=False)
    # Filled as members are looked up. An anonymous one goes by its shown id.
    members: dict[str, Member] = field(default_factory=dict)
    last_span: DaySpan = field(default_factory=lambda: DaySpan(0, 0, 0, 0, _EPOCH))
    _rules: dict[date, DayRules] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.first_period = self.calendar.period_at(self.created_at.timestamp()).start

    @cached_property
    def timeline(self) -> Timeline:
        """The team's terms on every day, past and scheduled."""
        return Timeline(self.calendar, self.changes)

    @cached_property
    def first_unclosed(self) -> date:
        """The start of the oldest period that is to be billed and has no statement yet."""
        # A team with no rows may change its calendar, so a statement can end inside a period.
        day = max(self.first_period, self.last_statement_end or date.min)
        return self.calendar.period_of(day).start

    @cached_property
    def account(self) -> Account:
        """The team's terms and top-ups, with a settlement for every closed period."""
        stored = _SETTLEMENTS.decode(self.settlements_json or "{}")
        stated, start = {}, self.first_period
        while start < self.first_unclosed:
            stated[start] = stored.get(start) or Settlement()
            start = self.calendar.period_of(start).end
        return Account(self.timeline, self.top_ups, stated, self.first_unclosed)

    def first_open_day(self, today: date) -> date:
        """Return today, or the end of its period if a replica that is ahead has closed that."""
        return max(today, self.last_statement_end or date.min)

    def rules_on(self, day: date) -> DayRules:
        """Return the team's limits on a day. For a period that has ended, pass its last day."""
        rules = self._rules.get(day)
        if rules is None:
            if len(self._rules) >= _MAX_CACHED_DAYS:
                self._rules.clear()
            rules = self._rules[day] = rules_on(self.timeline, day)
        return rules

    def oldest_kept(self, now: float, retention_days: int) -> float:
        """Return the oldest Unix time whose rows are kept. Purged days never come back."""
        oldest = now - retention_days * 86_400
        if self.purged_before is None:
            return oldest
        return max(oldest, self.calendar.midnight(self.purged_before).timestamp())

    def day_at(self, seconds: float) -> date:
        """Return the local date at a Unix time."""
        return date_of(self.span_at(seconds).day)

    def span_at(self, seconds: float) -> DaySpan:
        """Return the local day that contains a Unix time."""
        span = self.last_span
        if not span.start <= seconds < span.end:
            span = self.last_span = _span(self.calendar, seconds // 900)
        return span


@lru_cache(maxsize=4096)
def date_of(days: int) -> date:
    """Return the date that is this many days after 1 January 1970."""
    return _EPOCH + days * ONE_DAY


def days_since_1970(day: date) -> int:
    """Return the number of days from 1 January 1970 to a date."""
    return (day - _EPOCH).days


def shown_member_id(member_id: int) -> str:
    """Return a member's id as users see it."""
    return f"m_{member_id:013x}"


def member_id_in(name: str) -> int | None:
    """Return the id that `shown_member_id` wrote as this text, or None for any other text."""
    return int(name[2:], 16) if re.fullmatch("m_[0-9a-f]{13}", name) else None


@lru_cache(maxsize=65_536)
def _span(calendar: Calendar, quarter_hour: float) -> DaySpan:
    """Every zone's offset is a whole number of quarter hours, so no day begins inside one."""
    day = calendar.day_at(quarter_hour * 900)
    start, end = (calendar.midnight(edge).timestamp() for edge in (day, day + ONE_DAY))
    return DaySpan(
        start,
        end,
        days_since_1970(day),
        days_since_1970(calendar.period_of(day).start),
        day.replace(day=1),
    )
