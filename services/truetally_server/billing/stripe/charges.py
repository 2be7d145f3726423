"""What a charge is, and how a statement's lines become charges."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal

from truetally_core.bills.settlement import cents_of_usd
from truetally_core.receipts.documents import Document
from truetally_server.platform.settings import Settings
from truetally_server.tenants.team import Team

State = Literal["waiting", "in_review", "failed", "sent", "skipped"]
Mode = Literal["live", "test"]

UNSENT_STATES: tuple[State, ...] = ("waiting", "in_review", "failed")
# How long a request of unknown outcome may still make an item: Stripe can finish one after a 500.
SETTLING_TIME = timedelta(hours=24)

_TITLES = {
    "fee": "Plan fee",
    "seats": "Seats",
    "overage": "Overage",
    "savings_share": "Share of savings",
    "adjustment": "Adjustment",
}


@dataclass(slots=True)
class Charge:
    """One line of a statement on its way to Stripe. The migration describes the fields."""

    team_id: int
    statement: int
    line: int
    reference: str
    description: str
    cents: int
    starts_at: datetime
    ends_at: datetime
    customer: str | None
    mode: Mode | None
    state: State
    reason: str | None
    detail: str | None
    state_since: datetime
    next_attempt_at: datetime
    key_usable_at: datetime
    is_redirected: bool = False
    is_difference_accepted: bool = False
    item_id: str | None = None
    version: int = 0
    key_number: int = 0
    uncertain_at: datetime | None = None

    @property
    def idempotency_key(self) -> str:
        """Return the key under which Stripe runs at most one request."""
        return f"{self.reference}/{self.key_number}"

    def is_for_same_period(self, reference: str) -> bool:
        """Return whether a reference is that of a line for this team and these days."""
        return reference.split("/")[:2] == self.reference.split("/")[:2]

    def move_to(
        self, state: State, now: datetime, reason: str | None = None, detail: str | None = None
    ) -> None:
        """Set the state and its reason."""
        if state != self.state:
            self.state_since = now
        self.state, self.reason, self.detail = state, reason, detail

    def renew_key(self) -> None:
        """Take a new idempotency key, for use once no request under the old one can still land."""
        self.key_number += 1
        if self.uncertain_at:
            self.key_usable_at = self.uncertain_at + SETTLING_TIME


def mode_of(settings: Settings) -> Mode | None:
    """Return whether the Stripe key is a live or a test key, or None if there is no key."""
    if settings.stripe_key is None:
        return None
    return "live" if settings.stripe_key.split("_")[1] == "live" else "test"


def charges_of(team: Team, statement: Document, mode: Mode | None, now: datetime) -> list[Charge]:
    """Return a charge for each of a statement's lines that has an amount."""
    state, reason, detail = _first_state(statement["lines"], team.stripe_customer, mode)
    charges = []
    for position, line in enumerate(statement["lines"], 1):
        if cents := cents_of_usd(line["amount_usd"]):
            start, end = date.fromisoformat(line["from"]), date.fromisoformat(line["to"])
            charges.append(
                Charge(
                    team_id=team.id,
                    statement=statement["number"],
                    line=position,
                    reference=f"{_team_reference(team)}/{start}/{line['kind']}/{statement['from']}",
                    description=f"{_TITLES[line['kind']]}, {start} to {end - timedelta(days=1)}",
                    cents=cents,
                    starts_at=team.calendar.midnight(start),
                    ends_at=team.calendar.midnight(end),
                    customer=team.stripe_customer,
                    mode=mode,
                    state=state,
                    reason=reason,
                    detail=detail,
                    state_since=now,
                    next_attempt_at=now,
                    key_usable_at=now,
                )
            )
    return charges


def _first_state(
    lines: list[dict[str, Any]], customer: str | None, mode: Mode | None
) -> tuple[State, str | None, str | None]:
    is_incomplete = any(line["incomplete"] for line in lines)
    unpriced = "A row with no price could have moved a line."
    also = f" {unpriced}" if is_incomplete else ""
    if customer is None:
        detail = "The team had no Stripe customer when the statement closed."
        return "skipped", "no_customer", detail + also
    if mode is None:
        detail = "The server had no Stripe key when the statement closed."
        return "in_review", "no_key", detail + also
    if is_incomplete:
        next_step = "Release it to send it as it stands. A later price is billed as an adjustment."
        return "in_review", "incomplete", f"{unpriced} {next_step}"
    return "waiting", None, None


def _team_reference(team: Team) -> str:
    """Return a name for the team that survives a restore, and that no other installation has.

    A random id would be lost with a backup older than it. The time of creation is in every backup,
    and its microseconds tell this team from another of the same name.
    """
    identity = f"{team.id} {team.name} {team.created_at.astimezone(UTC).isoformat()}"
    return hashlib.sha256(identity.encode()).hexdigest()[:24]
