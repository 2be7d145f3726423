from datetime import UTC, date, datetime
from zoneinfo import available_timezones

from hypothesis import example, given
from hypothesis import strategies as st

from truetally_core.periods import Calendar

calendars = st.builds(Calendar, st.sampled_from(sorted(available_timezones())), st.integers(1, 31))


@given(calendars, st.integers(0, 4_000_000_000))
@example(Calendar("America/St_Johns", 7), 1289098800)  # the clock goes from 00:01 back to 23:01
@example(Calendar("America/Santiago", 6), 1788667200)  # midnight is skipped
@example(Calendar("Pacific/Apia", 30), 1325239200)  # the whole anchor day is skipped
def test_periods_have_no_gaps_or_overlaps(calendar, seconds):
    period = calendar.period_at(seconds)
    start, end = (calendar.midnight(day).timestamp() for day in period)
    assert start <= seconds < end
    assert calendar.period_at(start) == calendar.period_at(end - 1) == period
    assert calendar.period_at(end).start == period.end
    assert calendar.period_at(start - 1).end == period.start


def test_the_anchor_does_not_slip_after_february():
    calendar = Calendar("UTC", 31)
    starts = [calendar.period_of(date(2027, month, 15)).end for month in (2, 3, 4)]
    assert starts == [date(2027, 2, 28), date(2027, 3, 31), date(2027, 4, 30)]
    assert calendar.period_of(date(2028, 2, 15)).end == date(2028, 2, 29)


def test_periods_turn_at_local_midnight():
    turn = datetime(2026, 7, 31, 15, tzinfo=UTC).timestamp()
    tokyo = Calendar("Asia/Tokyo")
    assert [tokyo.period_at(at).start.month for at in (turn - 1, turn)] == [7, 8]
