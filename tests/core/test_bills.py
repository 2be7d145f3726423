"""Bills, top-ups and adjustments, case by case."""

import json
from datetime import date
from decimal import Decimal

import msgspec
import pytest

from tests.support.plans import (
    FREE,
    JULY,
    JUNE,
    MAY,
    PRICES,
    PRO,
    UNLIMITED,
    M,
    april,
    plan,
    saved,
    team,
)
from truetally_core.bills.account import Account
from truetally_core.bills.document import bill_json, recompute_bill
from truetally_core.bills.settlement import Settlement
from truetally_core.bills.top_ups import TopUp, new_top_up
from truetally_core.plans.changes import change_terms
from truetally_core.plans.plan import NO_PLAN
from truetally_core.plans.rules import rules_on
from truetally_core.plans.validation import InvalidTerms
from truetally_core.receipts.documents import as_signed
from truetally_core.totals import Tally

TEN_SEATS = team(PRO, seats=10)
METERED = team(plan(included=100, charges={"overage_usd": 1, "overage_per": 1}))


def account(timeline, *top_ups):
    return Account(timeline, top_ups, {}, april(1))


def top_up(name, units, expires=None, period=date(2026, 4, 1)):
    return TopUp(name, "saved_tokens", units, period, expires)


def close(books, usage):
    """Return a statement, checked as `verify` checks it, and the account after it."""
    bill, after = books.close(usage)
    document = json.loads(json.dumps(as_signed(bill_json(bill, books.timeline))))
    assert as_signed(recompute_bill(document, usage)).items() <= document.items()
    return document, after


def statement(timeline, usage):
    return close(account(timeline), usage)[0]


def lines(document):
    return {line["kind"]: line["amount_usd"] for line in document["lines"]}


def amounts(entries):
    return {each["id"]: each["amount"] for each in entries}


def test_ten_seats_for_twenty_days_and_then_forty():
    timeline, usage = change_terms(TEN_SEATS, april(21), seats=40), {april(9): saved(25 * M)}
    document = statement(timeline, usage)
    assert (document["limit"], document["amount_due_usd"]) == (20 * M, "240.00")
    assert lines(document) == {"fee": "30.00", "seats": "200.00", "overage": "10.00"}
    changes = [(each["effective"], each["seats"]) for each in document["changes"]]
    assert changes == [("2026-04-01", 10), ("2026-04-21", 40)]
    assert bill_json(account(timeline).open_bill(april(21), usage), timeline) == document


def test_recomputing_shows_other_rows():
    document = statement(TEN_SEATS, {april(9): saved(15 * M)})
    assert document["amount_due_usd"] == "140.00"
    assert recompute_bill(document, {april(9): saved(14 * M)})["amount_due_usd"] == "138.00"


@pytest.mark.parametrize(("seats", "overage"), [(1, 5_300_000), (100, 2 * M)])
def test_seats_changed_on_the_last_day_count_for_that_day(seats, overage):
    timeline = change_terms(TEN_SEATS, april(30), seats=seats)
    assert statement(timeline, {april(9): saved(15 * M)})["overage"] == overage


@pytest.mark.parametrize("effective", [None, april(1), april(30)])
@pytest.mark.parametrize("change", [{"plan": NO_PLAN}, {"status": "cancelled"}])
def test_leaving_or_cancelling_never_erases_overage(change, effective):
    timeline = change_terms(TEN_SEATS, april(30), **change, effective=effective)
    usage = {april(30): saved(15 * M), MAY: saved(99 * M)}
    document, books = close(account(timeline), usage)
    assert lines(document)["overage"] == "10.00"
    assert close(books, usage)[0]["lines"] == []


def test_fees_go_on_under_suspension_and_end_with_cancelling():
    for status, fees in [("suspended", ["30.00", "100.00"]), ("cancelled", ["15.00", "50.00"])]:
        timeline = change_terms(TEN_SEATS, april(16), status=status, effective=april(16))
        assert list(lines(statement(timeline, {})).values()) == fees


def test_days_of_a_trial_add_no_fee_allowance_or_usage():
    timeline = change_terms(team(FREE), april(1), plan=PRO, seats=10, effective=april(16))
    document = statement(timeline, {april(15): saved(99 * M), april(16): saved(6 * M)})
    assert (document["limit"], document["used"]) == (5 * M, 6 * M)
    assert lines(document) == {"fee": "15.00", "seats": "50.00", "overage": "2.00"}


def test_days_with_no_limit_add_only_their_fees():
    timeline = change_terms(TEN_SEATS, april(16), plan=UNLIMITED)
    document = statement(timeline, {april(15): saved(6 * M), april(16): saved(99 * M)})
    assert lines(document) == {"fee": "165.00", "seats": "50.00", "overage": "2.00"}


def test_a_budget_has_overage_but_no_lines():
    document = statement(team(FREE), {april(1): saved(3 * M)})
    assert (document["overage"], document["lines"], document["amount_due_usd"]) == (
        2 * M,
        [],
        "0.00",
    )


def test_the_allowance_and_each_line_are_rounded_once():
    timeline = team(plan(per_seat=1, charges={"fee_usd": "0.005", "seat_fee_usd": "0.0033"}))
    document = statement(change_terms(timeline, april(16), seats=2), {})
    assert (document["allowance"], lines(document)) == (1, {"fee": "0.01"})
    thirds = change_terms(change_terms(timeline, april(11), seats=4), april(21), seats=1)
    assert statement(thirds, {})["allowance"] == 2


def test_overage_is_pro_rata_at_the_mean_rate_of_the_days_that_add_allowance():
    dearer = plan("dearer", per_seat=M, charges={**PRICES, "overage_usd": 8})
    timeline = change_terms(team(PRO, seats=0), april(11), plan=dearer)
    timeline = change_terms(timeline, april(16), plan=UNLIMITED)
    assert lines(statement(timeline, {april(1): saved(M // 2)}))["overage"] == "2.00"


def test_the_share_is_each_days_percent_and_not_under_zero_for_the_period():
    tenth, half = (plan(str(n), charges={"savings_percent": n}) for n in (10, 50))
    timeline = change_terms(team(tenth), april(16), plan=half)
    usage = {april(1): saved(1, 100), april(16): saved(1, -4)}
    assert lines(statement(timeline, usage)) == {"savings_share": "8.00"}
    assert statement(timeline, usage | {april(17): saved(1, -99)})["amount_due_usd"] == "0.00"


def test_a_bill_is_incomplete_when_an_unpriced_row_could_have_moved_it():
    usage = {april(9): Tally(measured_rows=1, unpriced_requests=1, unpriced_saving_rows=1)}
    share = plan(charges={"savings_percent": 20})
    resale = plan(meter="cost_usd", included=5, charges={"overage_usd": "1.2"})
    for each, kind in [(share, "savings_share"), (resale, "overage")]:
        document = statement(team(each), usage)
        assert document["incomplete"]
        assert [(line["kind"], line["incomplete"]) for line in document["lines"]] == [(kind, True)]
        assert not statement(team(each, effective=april(10)), usage)["incomplete"]
        assert close(close(account(team(each)), {})[1], usage)[0]["incomplete"]
    assert not statement(TEN_SEATS, usage)["incomplete"]


def test_a_period_draws_on_its_allowance_and_then_on_what_expires_soonest():
    books = account(METERED, top_up("late", 50, JULY), top_up("soon", 20, JUNE), top_up("now", 10))
    usage = {april(1): saved(115), MAY: saved(120), JUNE: saved(110), JULY: saved(101)}
    found = []
    for _ in range(4):
        document, books = close(books, usage)
        found.append((document["limit"], amounts(document["draws"]), document["overage"]))
    assert found == [
        (180, {"now": 10, "soon": 5}, 0),
        (165, {"soon": 15, "late": 5}, 0),
        (145, {"late": 10}, 0),
        (100, {}, 1),
    ]


def test_a_top_up_counts_through_each_period_that_starts_before_it_expires():
    made = new_top_up(METERED, "a", Decimal(5), date(2026, 5, 20), date(2026, 6, 2))
    assert [start for start in (april(1), MAY, JUNE, JULY) if made.counts_in(start)] == [MAY, JUNE]
    with pytest.raises(InvalidTerms, match="expires: must be later"):
        new_top_up(METERED, "a", Decimal(5), MAY, MAY)


def test_an_open_periods_limit_allows_for_the_period_that_is_not_closed_yet():
    books, usage = account(METERED, top_up("a", 50, JULY)), {april(1): saved(130)}
    main = rules_on(METERED, MAY).main
    assert [each.period.start for each in books.periods_drawing_before(main.window)] == [april(1)]
    assert books.top_up_units(main, usage) == 20
    assert bill_json(books.open_bill(MAY, usage), METERED)["limit"] == 120
    _, books = close(books, usage)
    assert books.top_up_units(main, {}) == 20
    assert books.top_up_units(rules_on(METERED, april(30)).main, {}) == 50


def test_an_adjustment_draws_what_is_left_and_rewrites_no_later_period():
    usage = {april(1): saved(100), MAY: saved(140)}
    _, books = close(close(account(METERED, top_up("a", 50, JULY)), usage)[1], usage)
    document, after = close(books, usage | {april(2): saved(25)})
    (adjustment,) = document["adjustments"]
    assert (amounts(adjustment["draws"]), adjustment["overage"]) == ({"a": 10}, 15)
    assert (lines(document), document["opening_balances"]) == ({"adjustment": "15.00"}, [])
    assert after.stated[MAY] == books.stated[MAY]


def test_a_void_credits_overage_and_then_refunds_to_what_has_not_expired():
    books = account(METERED, top_up("expired", 10, MAY), top_up("live", 20, JULY))
    _, books = close(books, {april(1): saved(135)})
    document, books = close(books, {april(1): saved(100)})
    assert document["amount_due_usd"] == "-5.00"
    assert amounts(document["opening_balances"]) == {"live": 20}
    # The expired top-up was paid for once, and still covers its period.
    (adjustment,) = close(books, {april(1): saved(110)})[0]["adjustments"]
    assert (adjustment["draws"], adjustment["overage"]) == ([], 0)


def test_a_late_row_draws_on_its_periods_own_top_up_but_not_on_an_expired_or_later_one():
    top_ups = top_up("own", 10), top_up("expired", 10, MAY), top_up("later", 10, JULY, MAY)
    _, books = close(account(METERED, *top_ups), {})
    (adjustment,) = close(books, {april(1): saved(125)})[0]["adjustments"]
    assert (amounts(adjustment["draws"]), adjustment["overage"]) == ({"own": 10}, 15)


def test_a_top_up_can_be_cancelled_until_a_closed_period_draws_on_it():
    first, second = top_up("a", 10, JUNE), top_up("b", 5 * M, JULY)
    books = account(METERED, first, second)
    assert books.can_cancel(first)
    _, books = close(books, {april(1): saved(101)})
    assert (books.can_cancel(first), books.can_cancel(second)) == (False, True)


def test_a_change_can_say_which_top_ups_it_stops():
    once, carried = top_up("once", 5), top_up("carried", 5, JULY)
    for first, stopped in [(FREE, [once, carried]), (PRO, [carried])]:
        books = account(team(first), once, carried)
        left = change_terms(books.timeline, april(9), plan=NO_PLAN)
        assert books.top_ups_stopped_by(left, april(9)) == stopped
        more_seats = change_terms(books.timeline, april(9), seats=3)
        assert books.top_ups_stopped_by(more_seats, april(9)) == []


def test_a_contract_is_unbilled_from_its_first_day_until_its_last_period_closes():
    timeline = change_terms(team(PRO, effective=april(9)), april(1), plan=FREE, effective=MAY)
    books = account(timeline)
    assert [books.has_unbilled_contract(day) for day in (april(8), april(9), MAY)] == [0, 1, 1]
    assert not close(books, {})[1].has_unbilled_contract(MAY)


def test_a_period_closed_before_draws_were_recorded_is_adjusted_as_before():
    timeline, top_ups = team(plan(included=100)), [top_up("a", 30)]
    stated = Settlement(used=150, overage=20, draws={"a": 30}, top_up_units=30)
    stored = msgspec.json.decode(msgspec.json.encode(stated), type=Settlement)
    books = Account(timeline, top_ups, {april(1): stored}, MAY)
    assert close(books, {april(1): saved(150)})[0]["adjustments"] == []
    for used, change in [(140, -10), (110, -20), (155, 5)]:
        (adjustment,) = close(books, {april(1): saved(used)})[0]["adjustments"]
        assert (adjustment["limit"], adjustment["overage"]) == (130, change)
