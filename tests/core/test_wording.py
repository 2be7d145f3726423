from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetally_core.wording import counted, percent, short


def test_counted():
    assert [counted(count, "row") for count in (0, 1, 1200)] == ["0 rows", "1 row", "1,200 rows"]


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (0, "0"),
        (100, "100"),
        (1000, "1k"),
        (19_799, "19.7k"),
        (-19_799, "-19.7k"),
        (999_999, "999k"),
        (1_200_000, "1.2M"),
        (10**11, "100B"),
        (10**15, "1,000T"),
        (Decimal("1250.75"), "1.25k"),
    ],
)
def test_short(number, text):
    assert short(number) == text


@given(st.integers(0, 10**18))
def test_a_short_number_never_overstates_and_is_within_one_percent(number):
    text = short(number).replace(",", "")
    read = Decimal(text.rstrip("kMBT")) * 1000 ** ("kMBT".find(text[-1]) + 1)
    assert 0 <= (number - read) * 100 <= number


@pytest.mark.parametrize(
    ("ratio", "text"),
    [
        (0, "0%"),
        (1, "100%"),
        (0.5, "50%"),
        (1 / 6, "16.7%"),
        (0.0001, "<0.1%"),
        (-0.0001, ">-0.1%"),
        (0.9999, ">99.9%"),
        (1.0001, ">100%"),
    ],
)
def test_percent_never_rounds_to_none_or_all(ratio, text):
    assert percent(ratio) == text
