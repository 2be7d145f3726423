import json
from dataclasses import asdict
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.strategies import row_fields
from truetally_core.accounting import book
from truetally_core.meters import is_incomplete, used_units
from truetally_core.prices import price_finder
from truetally_core.rows import parse_row
from truetally_core.totals import Tally

CASES = Path(__file__).parents[1].joinpath("data/accounting.jsonl").read_text().splitlines()


def tally_of(rows):
    tally = Tally()
    for row in map(parse_row, rows):
        tally.add(row, book(row, price_finder().for_row(row, 1_797_800_000)))
    return tally


@pytest.mark.parametrize("case", [json.loads(line) for line in CASES], ids=lambda c: c["case"])
def test_worked_example(case):
    totals = asdict(tally_of(case["rows"]).totals())
    assert {name: totals[name] for name in case["totals"]} == case["totals"]


def request(**fields):
    return {"request_id": "r", "model": "gpt-5", "billed_input_tokens": 1000, **fields}


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({"usage_only": True}, "usage_only"),
        ({"usage_only": True, "estimated": True}, "estimated"),
        ({"usage_only": True, "billed_input_tokens": 0}, "unanswered"),
        ({"usage_only": True, "partial": True}, "usage_only"),
        ({"partial": True, "counterfactual_input_tokens": 9000}, "hole"),
        ({"partial": True, "counterfactual_input_tokens": 9000, "estimated": True}, "estimated"),
        ({"partial": True, "billed_input_tokens": 0}, "hole"),
        ({"usage_only": True, "billed_input_tokens": 0, "units": {"pages": 1}}, "usage_only"),
        ({"counterfactual_input_tokens": 9, "billed_input_tokens": 0, "units": {"x": 1}}, "hole"),
    ],
)
def test_states_that_save_nothing(fields, state):
    booking = book(parse_row(request(**fields)))
    assert (booking.state, booking.saving) == (state, None)


def test_usage_only_rows_are_billed_but_outside_coverage_and_the_fail_open_rate():
    spend = request(usage_only=True)
    alone = tally_of([spend]).totals()
    assert (alone.rows, alone.usage_only_rows, alone.cost_usd) == (1, 1, "0.00125")
    assert alone.coverage is alone.fail_open_rate is alone.saved_tokens is alone.saved_usd is None
    failed = request(fail_open=True, counterfactual_input_tokens=1000)
    mixed = tally_of([spend, spend, failed, request(partial=True)])
    totals = mixed.totals()
    assert (totals.rows, totals.coverage, totals.fail_open_rate) == (4, 0.5, 0.5)
    assert (totals.partial_rows, totals.hole_rows, totals.cost_usd) == (1, 1, "0.005")
    assert (used_units("requests", mixed), used_units("billed_tokens", mixed)) == (4, 4000)


def test_a_request_with_an_unpriced_unit_makes_a_dollar_quota_incomplete():
    tally = tally_of([request(usage_only=True, units={"code_executions": 1})])
    assert (tally.totals().cost_usd, is_incomplete("cost_usd", tally)) == (None, True)


@pytest.mark.parametrize(
    ("unpriced", "could_move"),
    [
        ({"counterfactual_input_tokens": 9, "billed_input_tokens": 5}, True),
        ({"counterfactual_input_tokens": 1, "billed_input_tokens": 5}, True),
        ({"tokens_after": 5, "overhead_tokens": 9}, True),
        ({"counterfactual_input_tokens": 5, "billed_input_tokens": 5}, False),
        ({"counterfactual_input_tokens": 9, "billed_input_tokens": 5, "fail_open": True}, False),
        ({"billed_input_tokens": 5}, False),
        ({"billed_input_tokens": 5, "usage_only": True}, False),
        ({"tokens_before": 900, "tokens_after": 5, "estimated": True}, False),
    ],
)
def test_saved_dollars_are_incomplete_only_if_a_price_would_move_them(unpriced, could_move):
    priced = {"model": "gpt-5", "tokens_before": 900, "tokens_after": 5, "overhead_tokens": 9}
    rows = [{"request_id": "r", **fields} for fields in (priced, unpriced)]
    without, with_price = tally_of(rows), tally_of(each | {"model": "gpt-5"} for each in rows)
    assert is_incomplete("saved_usd", without) == could_move
    assert (with_price.saved_nanos != without.saved_nanos) == could_move


@given(st.lists(row_fields(), max_size=12), st.data())
def test_order_and_batching_never_change_a_total(rows, data):
    shuffled = data.draw(st.permutations(rows))
    cut = data.draw(st.integers(0, len(rows)))
    assert tally_of(shuffled[:cut]) + tally_of(shuffled[cut:]) == tally_of(rows)


@given(
    st.lists(row_fields(), max_size=6),
    row_fields(),
    st.sampled_from([{"estimated": True}, {"method": "heuristic", "estimated": False}]),
)
def test_an_estimated_row_moves_nothing_but_the_estimate(rows, extra, mark):
    before = asdict(tally_of(rows).totals())
    after = asdict(tally_of([*rows, extra | mark]).totals())
    assert after.pop("estimated")["rows"] == before.pop("estimated")["rows"] + 1
    assert after == before


@given(row_fields())
def test_a_reduction_is_never_credited_with_more_than_it_removed(fields):
    row = parse_row(fields)
    booking = book(row)
    if row.tokens_before is not None:
        removed = max(0, row.tokens_before - row.tokens_after)
        assert 0 <= booking.saving <= booking.saving + booking.approximate <= removed
