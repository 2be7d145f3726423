from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetally_server.console import wording
from truetally_server.console.charts import MIN_BAR_HEIGHT, token_axis

COUNTS = st.integers(-(10**18), 10**18)


@pytest.mark.parametrize(
    ("number", "text"),
    [(0, "0"), (999, "999"), (1000, "1k"), (1_200_000, "1.2M"), (999_500, "1M"), (10**11, "100B")],
)
def test_short_numbers(number, text):
    assert wording.short(number) == text


@given(COUNTS)
def test_a_short_number_is_within_half_a_percent(number):
    text = wording.short(number).replace(wording.MINUS, "-").replace(",", "")
    scale = 1000 ** ("kMBT".find(text[-1]) + 1)
    assert abs(Decimal(text.rstrip("kMBT")) * scale - number) * 200 <= abs(number)


@pytest.mark.parametrize(
    ("dollars", "shown", "in_full"),
    [
        ("14.2", "$14.20", "$14.20"),
        ("1234.565000000", "$1,234.57", "$1,234.565"),
        ("0.000000001", "<$0.01", "$0.000000001"),
        ("-3", f"{wording.MINUS}$3.00", f"{wording.MINUS}$3.00"),
        (None, "not priced", "not priced"),
    ],
)
def test_money(dollars, shown, in_full):
    assert wording.money(dollars).striptags() == shown
    assert in_full in wording.money(dollars)


def test_only_none_reads_0_percent_and_only_all_reads_100():
    ratios = (0, 0.0001, 0.9999, 1, 1.0001, 0.125)
    shown = [wording.percent(ratio).striptags() for ratio in ratios]
    assert shown == ["0%", "<0.1%", ">99.9%", "100%", ">100%", "12.5%"]


@given(st.lists(COUNTS, max_size=31))
def test_every_bar_fits_its_axis_and_shows(values):
    axis = token_axis(values)
    assert 2 <= len(axis.ticks) <= 6
    assert 0 in [value for value, _ in axis.ticks]
    for value in values:
        top, height = axis.bar(value)
        assert height >= MIN_BAR_HEIGHT
        assert -MIN_BAR_HEIGHT <= top <= top + height <= axis.height + MIN_BAR_HEIGHT + 0.1
