from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetally_cli.admin.formatting import format_amount
from truetally_core.amounts import Amount, read_amount, read_rate
from truetally_core.money import usd


@pytest.mark.parametrize(
    "typed",
    [
        *("1500000", "1.5M", "1.5 m", "1500k", "0.0015B", "1.5e6", " 1500000\n", "1500000.00"),
        *("1_500_000", "1,500,000", "1 500 000", "1\u202f500\u202f000", "1'500'000"),
    ],
)
def test_spellings_of_one_count(typed):
    assert read_amount(typed) == Amount("1500000")


@pytest.mark.parametrize("typed", ["$1250", "$1,250.00", "$1.25k", "1250 USD", "1250$", "$ 1250"])
def test_spellings_of_dollars(typed):
    assert read_amount(typed) == Amount("1250", is_dollars=True)


@pytest.mark.parametrize(
    "typed", ["1,5", "12,50", "1.500", "1.500.000", "1.500,00", "1,500M", "0,500", "1_00", "1.2.3"]
)
def test_an_amount_with_two_readings_is_refused(typed):
    with pytest.raises(ValueError, match="ambiguous"):
        read_amount(typed)


@pytest.mark.parametrize("typed", ["", "-5", "5MB", "€5", "NaN", "inf", "5%", "9" * 99, "\x1b[2J"])
def test_what_is_no_amount_is_refused_in_printable_words(typed):
    with pytest.raises(ValueError, match="not an amount") as refusal:
        read_amount(typed)
    assert str(refusal.value).isprintable()


def test_rates():
    assert [read_rate(typed) for typed in ("3.125", "$.30", "0")] == ["3.125", "0.3", "0"]
    for typed in ("1,250", "3M", "$3/M"):
        with pytest.raises(ValueError, match=r"ambiguous|not a rate"):
            read_rate(typed)


@given(st.integers(0, 10**15), st.integers(0, 10**24))
def test_an_amount_can_be_typed_as_it_is_shown(count, nanos):
    assert read_amount(format_amount(count)) == Amount(str(count))
    assert Decimal(read_amount(format_amount(usd(nanos))).text) == Decimal(usd(nanos))
