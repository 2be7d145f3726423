"""What a change would do, as the tables of a preview."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from truetally_core.bills.bill import Bill, LineKind
from truetally_core.meters import DOLLAR_METERS, Meter
from truetally_core.money import usd
from truetally_core.periods import Period
from truetally_server.api.permissions import Caller
from truetally_server.billing.outlook import Outlook, read_outlook
from truetally_server.console import wording
from truetally_server.console.forms import Form

NONE = "\N{EN DASH}"
_NANOS_PER_CENT = 10**7
_FEES: dict[LineKind, str] = {"fee": "Fee", "seats": "Seat fees"}
_FROM_USAGE: dict[LineKind, str] = {
    "overage": "Overage so far",
    "savings_share": "Share of savings so far",
    "adjustment": "Adjustments",
}


class Difference(NamedTuple):
    label: str
    before: str
    after: str
    # Such a figure moves with every row, so it need not be the same when the change is confirmed.
    follows_usage: bool = False


@dataclass(frozen=True, slots=True)
class Effect:
    title: str
    # The words on the button that confirms it.
    button: str
    # By heading. An empty one is not shown.
    tables: Mapping[str, Sequence[Difference]]
    warnings: Sequence[str] = ()
    note: str = ""

    @property
    def digest(self) -> str:
        """A value that changes with the effect, but not with further usage alone."""
        fixed = [
            (heading, row)
            for heading, rows in self.tables.items()
            for row in rows
            if not row.follows_usage
        ]
        return hashlib.sha256(repr((self.title, fixed, self.warnings)).encode()).hexdigest()[:32]

    def is_confirmed_by(self, form: Form) -> bool:
        """Return whether a form was sent from the preview of this very effect."""
        return form.text("confirmed") == self.digest


def differences(
    before: Mapping[str, str], after: Mapping[str, str], *, follows_usage: bool = False
) -> list[Difference]:
    """Return a row for each label whose value changes."""
    rows = (
        Difference(label, before.get(label, NONE), after.get(label, NONE), follows_usage)
        for label in {**before, **after}
    )
    return [row for row in rows if row.before != row.after]


async def outlook_of(caller: Caller, team: str, member: str | None = None) -> Outlook:
    """Return a team's limits and bill as they stand."""
    service = caller.service
    return await read_outlook(
        service.database, service.teams, caller.credential, team, service.clock(), member
    )


def team_tables(before: Outlook | None, after: Outlook) -> dict[str, list[Difference]]:
    """Return how a team's terms, limits and bills change. Pass None for a new team."""
    current = after.bill.schedule.period
    tables = {
        "Terms": differences(_terms(before), _terms(after)),
        f"This period, {wording.days(current.start, current.end)}": [
            *quota_rows(before, after),
            *bill_rows(before.bill if before else None, after.bill),
        ],
    }
    for period in sorted(after.later_periods() | (before.later_periods() if before else set())):
        heading = wording.days(period.start, period.end)
        tables[heading] = differences(_later(before, period), _later(after, period))
    return tables


def tables_by_team(pairs: Iterable[tuple[Outlook, Outlook]]) -> dict[str, list[Difference]]:
    """Return the tables of several teams, each before and after, without those that stay alike."""
    return {
        f"{after.team.name}: {heading[0].lower()}{heading[1:]}": rows
        for before, after in pairs
        for heading, rows in team_tables(before, after).items()
        if any(row.before != row.after for row in rows)
    }


def quota_rows(before: Outlook | None, after: Outlook) -> list[Difference]:
    """Return the limit and the usage, and the further limits and the blocks if they change."""
    old, new = before.quota if before else None, after.quota
    limits = [_limit_text(each.limit, each.meter) if each else NONE for each in (old, new)]
    used = [usage_text(each.used, each.meter) if each else NONE for each in (old, new)]
    return [
        Difference("Limit", limits[0], limits[1]),
        Difference("Used so far", used[0], used[1], follows_usage=True),
        *differences(_further(before), _further(after)),
    ]


def bill_rows(before: Bill | None, after: Bill) -> list[Difference]:
    """Return the lines that change, and the sum, unless there is no bill."""
    if not (after.lines or (before and before.lines)):
        return []
    old, new = (_cents(bill.amount_due_cents) if bill else NONE for bill in (before, after))
    return [
        *differences(_lines(before, _FEES), _lines(after, _FEES)),
        *differences(_lines(before, _FROM_USAGE), _lines(after, _FROM_USAGE), follows_usage=True),
        Difference("Amount due so far", old, new, follows_usage=True),
    ]


def with_unit(amount: int | str | None, meter: Meter, null: str = "no limit") -> str:
    """Return an amount in full, with what it counts."""
    if amount is None:
        return null
    if meter in DOLLAR_METERS:
        return dollars(str(amount)) + (" saved" if meter == "saved_usd" else "")
    return f"{wording.exact(int(amount))} {wording.METER_NAMES[meter]}"


def usage_text(amount: int | str, meter: Meter) -> str:
    """Return what is used of a meter. Dollars are rounded to cents, as on the other pages."""
    return wording.money(str(amount)) if meter in DOLLAR_METERS else with_unit(amount, meter)


def dollars(amount: str) -> str:
    """Return dollars in full, with at least two decimals."""
    whole, _, fraction = amount.removeprefix("-").partition(".")
    sign = wording.MINUS if amount.startswith("-") else ""
    return f"{sign}${int(whole):,}.{fraction.rstrip('0'):0<2}"


def describe_change(change: Mapping[str, object]) -> str:
    """Return a scheduled change of terms in words, with its day."""
    parts = []
    if change["plan_edited"]:
        parts.append("the edited plan")
    elif "plan" in change:
        parts.append(f"the plan {change['plan']}" if change["plan"] else "no plan")
    if "seats" in change:
        parts.append(f"seats {change['seats']:,}")
    if "status" in change:
        parts.append(str(change["status"]))
    day = wording.full_day(date.fromisoformat(str(change["effective"])))
    return f"From {day}: {', '.join(parts)}"


def _limit_text(amount: int | str | None, meter: Meter) -> str:
    """Return a period's limit. A part of a period makes long fractions, so dollars are rounded."""
    if amount is None or meter not in DOLLAR_METERS:
        return with_unit(amount, meter)
    return wording.money(str(amount)) + (" saved" if meter == "saved_usd" else "")


def _cents(cents: int) -> str:
    return dollars(usd(cents * _NANOS_PER_CENT))


def _terms(outlook: Outlook | None) -> dict[str, str]:
    if outlook is None:
        return {}
    settings = outlook.settings
    return {
        "Plan": settings.plan or "none",
        "Seats": wording.exact(settings.seats),
        "Status": settings.status,
        "Scheduled": "; ".join(map(describe_change, settings.scheduled)) or NONE,
        "Periods start": f"day {settings.anchor_day}, {settings.timezone}",
        "Stripe customer": settings.stripe_customer or NONE,
    }


def _further(outlook: Outlook | None) -> dict[str, str]:
    if outlook is None:
        return {}
    quota = outlook.quota
    return {
        "Enforcement": NONE if quota.limit is None else quota.enforcement,
        **{
            f"Limit {each.name}": f"{with_unit(each.limit, each.meter)} ({each.enforcement})"
            for each in quota.limits
        },
        "Blocked by": ", ".join(quota.blocked_by) or NONE,
    }


def _lines(bill: Bill | None, names: Mapping[LineKind, str]) -> dict[str, str]:
    if bill is None:
        return {}
    return {
        label: _cents(cents)
        for kind, label in names.items()
        if (cents := sum(line.cents for line in bill.lines if line.kind == kind))
    }


def _later(outlook: Outlook | None, period: Period) -> dict[str, str]:
    if outlook is None:
        return {}
    later = outlook.in_period(period)
    fees = _cents(later.fee_cents) if later.fee_cents else NONE
    return {"Allowance": _limit_text(later.allowance, later.meter), "Fees": fees}
