"""Numbers and times as people read them. Each shortened one carries its exact value."""

from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

from markupsafe import Markup

from truetally_core import wording
from truetally_core.meters import Meter

METER_NAMES: dict[Meter, str] = {
    "saved_tokens": "saved tokens",
    "billed_tokens": "billed tokens",
    "requests": "requests",
    "cost_usd": "cost",
    "saved_usd": "dollars saved",
}
MINUS = "\N{MINUS SIGN}"
_DASH = "\N{EN DASH}"
_AGES = ((86_400, "d"), (3600, "h"), (60, "min"))


def short(number: int) -> str:
    """Return a number shortened, such as 1.2M."""
    return wording.short(number).replace("-", MINUS)


def exact(number: int) -> str:
    """Return a number in full, with thousands separators."""
    return f"{number:,}".replace("-", MINUS)


def tokens(number: int | None, null: str = "not measured") -> Markup:
    """Return a count as a shortened figure, or the text `null` for None."""
    return _absent(null) if number is None else _figure(short(number), exact(number))


def money(dollars: str | None, null: str = "not priced", places: int = 2) -> Markup:
    """Return dollars rounded to cents or to more `places`, or the text `null` for None."""
    if dollars is None:
        return _absent(null)
    size, sign = Decimal(dollars).copy_abs(), MINUS if dollars.startswith("-") else ""
    whole, _, fraction = f"{size:,f}".partition(".")
    least = Decimal(1).scaleb(-places)
    rounded = size.quantize(least, context=Context(prec=60, rounding=ROUND_HALF_UP))
    shown = f"<${least}" if size and not rounded else f"${rounded:,}"
    in_full = f"{sign}${whole}.{fraction.rstrip('0').ljust(places, '0')}"
    return _figure(sign + shown, in_full, "figure money")


def amount(value: int | str) -> Markup:
    """Return a meter's amount as a figure. Dollars come as strings, and counts as integers."""
    return money(value) if isinstance(value, str) else tokens(value)


def as_shown(figure: Markup) -> str:
    """Return a figure's shortened text, for places that take no markup."""
    return figure.partition(Markup("</span><span>"))[0].striptags()


def percent(ratio: float | None) -> Markup:
    """Return a ratio as a percentage, or a dash for None."""
    return _absent(_DASH) if ratio is None else Markup.escape(wording.percent(ratio))


def change(share: float, is_ratio: bool = False) -> str:
    """Return a change in words, such as "up 20%". A ratio's is in points."""
    if share == 0:
        return "no change"
    size = wording.percent(abs(share))
    return f"{'up' if share > 0 else 'down'} {size.replace('%', ' points') if is_ratio else size}"


def dimension(name: str) -> str:
    """Return a dimension's name as words, such as "tag repo"."""
    return "fail-open reason" if name == "fail_open_reason" else name.replace("tag.", "tag ", 1)


def day(value: date) -> str:
    """Return a date without its year, such as 4 Jan."""
    return f"{value.day} {value:%b}"


def full_day(value: date) -> str:
    """Return a date with its year."""
    return f"{day(value)} {value.year}"


def days(start: date, end: date) -> str:
    """Return a range by its first and last day. `end` is the day after the last, as in the API."""
    last = end - timedelta(days=1)
    return f"{day(start) if start.year == last.year else full_day(start)} {_DASH} {full_day(last)}"


def moment(value: datetime) -> Markup:
    """Return a time in UTC, to the minute."""
    utc = value.astimezone(UTC)
    return _figure(f"{full_day(utc)}, {utc:%H:%M} UTC", _to_the_second(value))


def ago(value: datetime | None, now: datetime) -> Markup:
    """Return how long ago a time was, in its largest unit."""
    if value is None:
        return _absent("never")
    seconds = int((now - value).total_seconds())
    ages = (f"{seconds // size} {unit} ago" for size, unit in _AGES if seconds >= size)
    return _figure(next(ages, "just now"), _to_the_second(value))


def second(value: datetime) -> str:
    """Return a time in UTC, to the second and without its year."""
    utc = value.astimezone(UTC)
    return f"{day(utc)}, {utc:%H:%M:%S}"


def _to_the_second(value: datetime) -> str:
    return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def _figure(shown: str, in_full: str, classes: str = "figure") -> Markup:
    if shown == in_full:
        return Markup.escape(shown)
    both = Markup('<span class="{2}" title="{1}"><span>{0}</span><span>{1}</span></span>')
    return both.format(shown, in_full, classes)


def _absent(text: str) -> Markup:
    return Markup('<span class="absent">{}</span>').format(text)
