"""Numbers as people read them, so that the console and the command line agree."""

from decimal import ROUND_DOWN, Context, Decimal

_THREE_DIGITS = Context(prec=3, rounding=ROUND_DOWN)
_SCALES = ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "k"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short(number: int | Decimal) -> str:
    """Three digits, cut and not rounded, so that 999,999 does not read as a limit of 1M reached."""
    cut = _THREE_DIGITS.create_decimal(number)
    scale, suffix = next((each for each in _SCALES if abs(cut) >= each[0]), (1, ""))
    return f"{(cut / scale).normalize():,f}{suffix}"


def percent(ratio: float) -> str:
    """To a tenth. Only exactly none reads 0%, and only exactly all reads 100%."""
    shown = f"{ratio * 100:,.1f}".removesuffix(".0")
    if ratio != 1 and shown == "100":
        return ">99.9%" if ratio < 1 else ">100%"
    if ratio != 0 and shown in ("0", "-0"):
        return "<0.1%" if ratio > 0 else ">-0.1%"
    return f"{shown}%"
