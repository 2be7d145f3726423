import json
from dataclasses import asdict
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.strategies import row_fields
from truetally_core.accounting import book
from truetally_core.prices import SLOT_SECONDS, listed_price
from truetally_core.rows import parse_row
from truetally_core.totals import Tally

CASES = Path(__file__).parents[1].joinpath("data/accounting.jsonl").read_text().splitlines()


def tally_of(rows):
    tally = Tally()
    for row in map(parse_row, rows):
        tally.add(row, book(row, listed_price(row.model, 1_797_800_000 // SLOT_SECONDS)))
    return tally


@pytest.mark.parametrize("case", [json.loads(line) for line in CASES], ids=lambda c: c["case"])
def test_worked_example(case):
    totals = asdict(tally_of(case["rows"]).totals())
    assert {name: totals[name] for name in case["totals"]} == case["totals"]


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
