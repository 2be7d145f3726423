import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetally_server.console import wording
from truetally_server.console.charts import MIN_BAR_HEIGHT, token_axis

COUNTS = st.integers(-(10**18), 10**18)


def test_tokens_are_cut_as_the_command_line_cuts_them_and_carry_their_exact_value():
    shown = wording.tokens(-19_780)
    assert wording.as_shown(shown) == f"{wording.MINUS}19.7k"
    assert f'title="{wording.MINUS}19,780"' in shown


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
    assert wording.as_shown(wording.money(dollars)) == shown
    assert in_full in wording.money(dollars)


def test_a_percentage_is_escaped():
    assert wording.percent(0.0001) == "&lt;0.1%"


@given(st.lists(COUNTS, max_size=31))
def test_every_bar_fits_its_axis_and_shows(values):
    axis = token_axis(values)
    assert 2 <= len(axis.ticks) <= 6
    assert 0 in [value for value, _ in axis.ticks]
    for value in values:
        top, height = axis.bar(value)
        assert height >= MIN_BAR_HEIGHT
        assert -MIN_BAR_HEIGHT <= top <= top + height <= axis.height + MIN_BAR_HEIGHT + 0.1
