"""The operator's decisions on a statement's charges: release, retry or skip."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from truetally_server.billing.stripe import store
from truetally_server.billing.stripe.charges import UNSENT_STATES, Charge, Mode, State
from truetally_server.billing.stripe.status import StripeCharge, statement_charges
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import Problem
from truetally_server.tenants.audit import Actor, audit_change
from truetally_server.tenants.team import Team

Action = Literal["release", "retry", "skip"]

_APPLIES_TO: dict[Action, tuple[State, ...]] = {
    "release": ("in_review", "skipped"),
    "retry": ("failed", "waiting"),
    "skip": UNSENT_STATES,
}


class StripeDecision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    action: Action = Field(
        description="`release` sends what is in review or skipped, `retry` what has failed or is "
        "waiting, and `skip` gives up on what is not sent."
    )


class StatementCharges(BaseModel):
    charges: list[StripeCharge]


async def decide(
    database: Database, actor: Actor, mode: Mode | None, team: Team, statement: int, action: Action
) -> StatementCharges:
    """Apply a decision to those of a statement's charges that it fits, and return all of them."""
    now = actor.now()
    async with database.transaction() as connection:
        charges = await store.claim_statement(connection, team.id, statement, _APPLIES_TO[action])
        all_charges = await statement_charges(connection, team.id, statement)
        if not all_charges:
            detail = f"The team has no statement {statement} with an amount to charge."
            raise Problem(404, "charge_not_found", detail)
        if not charges:
            states = " or ".join(sorted({charge.state for charge in all_charges}))
            detail = f"There is nothing to {action}: each of the statement's charges is {states}."
            raise Problem(409, "nothing_to_do", detail)
        customer = await store.present_customer(connection, team.id)
        old = _audited(charges)
        for charge in charges:
            if action == "skip":
                _skip(charge, now)
            else:
                _queue(charge, action, customer, mode, now)
            await store.save(connection, charge)
        details = {"statement": statement, "lines": [charge.line for charge in charges]}
        new = _audited(charges)
        await audit_change(
            connection, actor, f"stripe.{action}", team.id, details, old=old, new=new
        )
        return StatementCharges(charges=await statement_charges(connection, team.id, statement))


def _audited(charges: list[Charge]) -> dict[str, object]:
    fields = ("state", "reason", "customer", "next_attempt_at")
    return {
        f"line {charge.line}": {field: getattr(charge, field) for field in fields}
        for charge in charges
    }


def _skip(charge: Charge, now: datetime) -> None:
    detail = "The operator chose not to send it."
    if charge.uncertain_at:
        detail += " An earlier request may have made its item: look in Stripe."
    charge.move_to("skipped", now, "operator", detail)


def _queue(
    charge: Charge, action: Action, customer: str | None, mode: Mode | None, now: datetime
) -> None:
    """Make a charge due, for the team's present customer and the present key."""
    if mode is None:
        raise Problem(409, "stripe_key_missing", "The server has no TRUETALLY_STRIPE_KEY.")
    if customer is None:
        detail = "The team has no Stripe customer. Set its `stripe_customer` first."
        raise Problem(409, "stripe_customer_missing", detail)
    if action == "retry" and charge.mode != mode:
        detail = f"The charge is for Stripe's {charge.mode} mode, but the key is for {mode} mode."
        raise Problem(409, "stripe_mode_differs", detail)
    is_redirected = charge.customer not in (None, customer)
    # Stripe would repeat a refusal under the old key, and takes no other request under it.
    if charge.state == "failed" or is_redirected:
        charge.renew_key()
    charge.is_redirected |= is_redirected
    charge.is_difference_accepted |= charge.reason == "stripe_differs"
    charge.customer, charge.mode = customer, mode
    charge.next_attempt_at = max(now, charge.key_usable_at)
    if charge.next_attempt_at > now:
        detail = "An earlier request may still make its item, so this one waits for a day after it."
        charge.move_to("waiting", now, "settling", detail)
    else:
        charge.move_to("waiting", now)
