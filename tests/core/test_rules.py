"""A day's limits, the quota's standing and the decision on a hold."""

from datetime import date
from decimal import Decimal

import pytest

from tests.support.plans import FREE, MAY, PRO, UNLIMITED, M, april, plan, saved, team
from truetally_core.limits.period_terms import MemberCap
from truetally_core.limits.scope import Scope
from truetally_core.plans.changes import change_terms
from truetally_core.plans.holds import HoldRequest, hold_claims, hold_units, refusal_by
from truetally_core.plans.plan import NO_PLAN
from truetally_core.plans.rules import quota_standing, rules_on
from truetally_core.plans.validation import InvalidTerms
from truetally_core.totals import Tally

USD = 10**9
OPUS = {"meter": "cost_usd", "window": "day", "per": "member", "amount": 25, "models": ["*Opus*"]}
LIMITS = [
    {"name": "opus", **OPUS, "enforcement": "hard"},
    {"name": "weekly", "meter": "requests", "window": "week", "amount": 10, "enforcement": "hard"},
    {"name": "watch", "meter": "saved_usd", "window": "period", "amount": 0},
]
LIMITED = team(plan(included=100, member_cap=60, enforcement="hard", limits=LIMITS))
DAY = rules_on(LIMITED, april(1))
MAIN, CAP, DAILY, WEEKLY, WATCH = RULES = DAY.applying(caps=())


def test_windows_are_the_day_the_week_from_monday_and_the_period():
    assert DAILY.window == (april(1), april(2))
    assert WEEKLY.window == (date(2026, 3, 30), april(6))
    assert WATCH.window == MAIN.window == (april(1), MAY)


def test_limits_for_members_apply_only_to_a_member_whose_own_cap_comes_first():
    assert [rule.name for rule in DAY.applying()] == ["main", "weekly", "watch"]
    main, cap, *_ = DAY.applying(7, [MemberCap(april(1), "saved_tokens", 5)])
    assert (main.units, cap.units, CAP.units) == (107, 5, 60)


def test_a_scope_is_what_is_counted_whatever_the_name_and_amount():
    (renamed,) = plan(limits=[{**OPUS, "name": "b", "amount": 1, "models": ["*opus*"] * 2}]).limits
    assert {renamed.scope: 1}[DAILY.scope]
    assert len({rule.scope.key for rule in RULES}) == len(RULES)
    # Counters are stored under this, so it must never change.
    assert renamed.scope.key == "8267fceebada5c6f1c7f082c"


def test_a_scope_covers_its_models():
    scope = Scope("requests", models=("*opus*", "a[1m]"))
    models = ["us.Claude-Opus-4", "a[1m]", "a1", "a[1m]x", "sonnet", None]
    assert [each for each in models if scope.covers_model(each)] == models[:2]
    assert Scope("requests").covers_model(None)


def test_every_hard_limit_that_applies_and_is_reached_blocks():
    full = Tally(gross_saved_tokens=100, answered_requests=10, cost_nanos=25 * USD)
    usage = {rule.scope: full for rule in RULES}
    for model in (None, "sonnet"):
        quota = quota_standing(DAY.terms, RULES, usage, model)
        assert (quota.allowed, quota.blocked_by) == (False, ["main", "member_cap", "weekly"])
    assert quota.standings["opus"].state == quota.standings["watch"].state == "exceeded"
    assert quota_standing(DAY.terms, RULES, {DAILY.scope: full}, "opus").blocked_by == ["opus"]
    assert quota_standing(DAY.terms, RULES, {}, "opus").allowed


def test_a_hard_plan_with_only_a_cap_blocks_only_at_the_cap():
    day = rules_on(team(plan(member_cap=10 * M, enforcement="hard")), april(1))
    main, cap = rules = day.applying(caps=())
    usage = {main.scope: saved(99 * M), cap.scope: saved(M)}
    assert quota_standing(day.terms, rules, usage).allowed
    usage[cap.scope] = saved(10 * M)
    assert quota_standing(day.terms, rules, usage).blocked_by == ["member_cap"]


@pytest.mark.parametrize("status", ["suspended", "cancelled"])
def test_a_stopped_team_is_blocked_and_gets_no_hold(status):
    day = rules_on(change_terms(team(PRO), april(9), status=status, effective=april(9)), april(9))
    assert quota_standing(day.terms, day.applying(), {}).blocked_by == [status]
    assert hold_claims(day.terms, day.applying(), {}, HoldRequest({})).reason == status
    assert day.is_enforced


def test_senders_learn_whether_to_take_holds():
    plans = (NO_PLAN, PRO, plan(limits=LIMITS[2:]), FREE, plan(limits=LIMITS[:1]))
    enforced = [rules_on(team(each), april(1)).is_enforced for each in plans]
    assert enforced == [False, False, False, True, True]


def test_a_change_between_budgets_applies_to_the_whole_period():
    timeline = change_terms(team(FREE), april(20), plan=plan("large", per_seat=M), seats=9)
    main = rules_on(timeline, april(20)).main
    assert (main.units, main.scope.is_whole_period) == (9 * M, True)


def test_the_old_terms_govern_until_a_contract_starts():
    timeline = change_terms(team(FREE), april(1), plan=PRO, seats=10, effective=april(16))
    trial, paid = (rules_on(timeline, april(day)).main for day in (15, 16))
    assert (trial.units, trial.enforcement, trial.scope.days) == (M, "hard", None)
    assert (paid.units, paid.enforcement, paid.scope.days) == (5 * M, "soft", ((april(16), MAY),))


def test_a_day_with_no_limit_is_not_blocked_by_earlier_overage():
    timeline = change_terms(team(PRO), april(16), plan=UNLIMITED)
    assert rules_on(timeline, april(16)).applying(5)[0].units is None


def decide(units, model=None, usage=None, held=None, is_unpriced=False):
    request = HoldRequest(units, model, is_unpriced)
    decision, held = hold_claims(DAY.terms, RULES, usage or {}, request), held or {}
    refusing = [each.rule for each in decision.claims if held.get(each.rule.scope, 0) > each.room]
    return refusal_by(refusing) if refusing else decision


def test_a_hold_is_granted_against_every_limit_or_none():
    units = {"saved_tokens": 50, "cost_usd": 5 * USD}
    claims = [(each.rule.name, each.units) for each in decide(units, "opus").claims]
    assert claims == [("main", 50), ("member_cap", 50), ("opus", 5 * USD), ("weekly", 0)]
    held = {DAILY.scope: 20 * USD + 1}
    refusal = decide(units, "opus", held=held)
    assert (refusal.reason, refusal.blocked_by, refusal.claims) == ("member_cap", ("opus",), ())
    assert decide(units, "sonnet", held=held).reason is None
    assert decide(units, usage={MAIN.scope: saved(40)}, held={MAIN.scope: 10}).reason is None
    assert (
        decide(units, usage={MAIN.scope: saved(41)}, held={MAIN.scope: 10}).reason == "team_limit"
    )


def test_a_limit_whose_meter_has_no_amount_refuses_once_it_is_reached():
    for used, blocked_by in [(9, ()), (10, ("weekly",))]:
        usage = {WEEKLY.scope: Tally(answered_requests=used)}
        assert decide({"saved_tokens": 1}, usage=usage).blocked_by == blocked_by


def test_a_model_with_no_price_is_refused_only_under_a_hard_dollar_limit():
    assert decide({}, "opus-9", is_unpriced=True).reason == "model_unpriced"
    assert decide({}, "llama-9", is_unpriced=True).reason is None


def test_a_holds_amount_is_in_the_main_meter():
    units = hold_units("requests", Decimal(2), {"cost_usd": Decimal("0.5")})
    assert units == {"requests": 2, "cost_usd": USD // 2}
    with pytest.raises(InvalidTerms, match=r"amount: differs from amounts\.requests"):
        hold_units("requests", Decimal(2), {"requests": Decimal(3)})
