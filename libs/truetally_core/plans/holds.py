"""Decide on a hold, which is granted against every limit that applies or against none."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Literal

import msgspec

from truetally_core.limits.scope import Scope
from truetally_core.meters import DOLLAR_METERS, SAVING_METERS, Meter
from truetally_core.plans.rules import Rule
from truetally_core.plans.terms import Terms
from truetally_core.plans.validation import InvalidTerms, checked_units
from truetally_core.totals import Tally

Reason = Literal["suspended", "cancelled", "model_unpriced", "team_limit", "member_cap"]


class HoldRequest(msgspec.Struct, frozen=True):
    """What a sender asks to set aside, in whole units by meter."""

    units: Mapping[Meter, int]
    model: str | None = None
    # True only for a model that is named and has no price at the tier asked for.
    is_unpriced: bool = False
    # No saving is attempted, so limits on savings do not apply.
    usage_only: bool = False


class Claim(msgspec.Struct, frozen=True, gc=False):
    """What a hold needs of one hard limit."""

    rule: Rule
    # What to set aside.
    units: int
    # The hold fits while other holds in this scope come to no more than this. It can be negative.
    room: int


class HoldDecision(msgspec.Struct, frozen=True):
    """A refusal with the names of what refuses, or else the claims to set aside."""

    reason: Reason | None = None
    blocked_by: tuple[str, ...] = ()
    claims: tuple[Claim, ...] = ()


def hold_units(
    main_meter: Meter, amount: Decimal | None, amounts: Mapping[Meter, Decimal]
) -> dict[Meter, int]:
    """Return a hold's `amount` and `amounts` in whole units by meter, or raise `InvalidTerms`."""
    units = {meter: checked_units(f"amounts.{meter}", meter, amounts[meter]) for meter in amounts}
    if amount is not None:
        main = checked_units("amount", main_meter, amount)
        if units.setdefault(main_meter, main) != main:
            raise InvalidTerms("amount", f"differs from amounts.{main_meter}; give one of them")
    return units


def hold_claims(
    terms: Terms, rules: Iterable[Rule], usage: Mapping[Scope, Tally], request: HoldRequest
) -> HoldDecision:
    """Return a hold's claims whether or not they fit, or a refusal that no amount would change."""
    if terms.status != "active":
        return HoldDecision(terms.status, (terms.status,))
    hard = [rule for rule in rules if rule.can_refuse and rule.scope.covers_model(request.model)]
    if request.usage_only:
        hard = [rule for rule in hard if rule.scope.meter not in SAVING_METERS]
    in_dollars = tuple(rule.name for rule in hard if rule.scope.meter in DOLLAR_METERS)
    if request.is_unpriced and in_dollars:
        return HoldDecision("model_unpriced", in_dollars)
    claims = []
    for rule in hard:
        units = request.units.get(rule.scope.meter, 0)
        # With no amount in its meter, a limit refuses once not even one unit is left.
        claims.append(Claim(rule, units, (rule.standing(usage).left or 0) - max(1, units)))
    return HoldDecision(claims=tuple(claims))


def refusal_by(rules: list[Rule]) -> HoldDecision:
    """Return the refusal of a hold that does not fit these limits."""
    is_team_full = any(rule.scope.per == "team" for rule in rules)
    return HoldDecision(
        "team_limit" if is_team_full else "member_cap", tuple(r.name for r in rules)
    )
