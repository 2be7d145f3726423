"""Numbers and times as people read them. Each rounded one carries its exact value."""

from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

from markupsafe import Markup

from truetally_core.meters import Meter

METER_NAMES: dict[Meter, str] = {
    "saved_tokens": "saved tokens",
    "billed_tokens": "billed tokens",
    "requests": "requests",
    "cost_usd": "cost",
}
MINUS = "\N{MINUS SIGN}"
_DASH = "\N{EN DASH}"
_THREE_DIGITS = Context(prec=3, rounding=ROUND_HALF_UP)
_SCALES = ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "k"))
_AGES = ((86_400, "d"), (3600, "h"), (60, "min"))


def short(number: int) -> str:
    rounded = _THREE_DIGITS.create_decimal(number)
    for scale, suffix in _SCALES:
        if abs(rounded) >= scale:
            return f"{(rounded / scale).normalize():,f}{suffix}".replace("-", MINUS)
    return exact(number)


def exact(number: int) -> str:
    return f"{number:,}".replace("-", MINUS)


def tokens(number: int | None, null: str = "not measured") -> Markup:
    return _absent(null) if number is None else _figure(short(number), exact(number))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def money(dollars: str | None, null: str = "not priced") -> Markup:
    if dollars is None:
        return _absent(null)
    size, sign = Decimal(dollars).copy_abs(), MINUS if dollars.startswith("-") else ""
    whole, _, fraction = f"{size:,f}".partition(".")
    cents = size.quantize(Decimal("0.01"), context=Context(prec=60, rounding=ROUND_HALF_UP))
    shown = "<$0.01" if size and not cents else f"${cents:,}"
    return _figure(sign + shown, f"{sign}${whole}.{fraction.rstrip('0'):0<2}")


def amount(value: int | str) -> Markup:
    """An amount of a meter: the API gives dollars as strings and all else as whole numbers."""
    return money(value) if isinstance(value, str) else tokens(value)


def percent(ratio: float | None) -> Markup:
    """Only exactly none reads 0%, and only exactly all reads 100%."""
    if ratio is None:
        return _absent(_DASH)
    shown = f"{ratio:,.1%}"
    if ratio in (0, 1):
        shown = f"{ratio:.0%}"
    elif shown in ("0.0%", "100.0%"):
        shown = "<0.1%" if ratio < 0.5 else ">99.9%" if ratio < 1 else ">100%"
    return Markup.escape(shown)


def day(value: date) -> str:
    return f"{value.day} {value:%b}"


def full_day(value: date) -> str:
    return f"{day(value)} {value.year}"


def days(start: date, end: date) -> str:
    """`end` is excluded, as in the API; people read the last day."""
    last = end - timedelta(days=1)
    return f"{day(start) if start.year == last.year else full_day(start)} {_DASH} {full_day(last)}"


def moment(value: datetime) -> Markup:
    utc = value.astimezone(UTC)
    return _figure(f"{full_day(utc)}, {utc:%H:%M} UTC", _to_the_second(value))


def ago(value: datetime | None, now: datetime) -> Markup:
    if value is None:
        return _absent("never")
    seconds = int((now - value).total_seconds())
    ages = (f"{seconds // size} {unit} ago" for size, unit in _AGES if seconds >= size)
    return _figure(next(ages, "just now"), _to_the_second(value))


def _to_the_second(value: datetime) -> str:
    return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def _figure(shown: str, in_full: str) -> Markup:
    if shown == in_full:
        return Markup.escape(shown)
    return Markup('<span class="figure" title="{}"><span>{}</span></span>').format(in_full, shown)


def _absent(text: str) -> Markup:
    return Markup('<span class="absent">{}</span>').format(text)
