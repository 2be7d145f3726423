"""Parse amounts as people type them, and refuse ambiguous ones."""

import re
from dataclasses import dataclass
from decimal import Decimal

from truetally_core.meters import DOLLAR_METERS
from truetally_core.rows import is_ambiguous_number

_SCALES = {"": 0, "k": 3, "m": 6, "b": 9}
_AMOUNT = re.compile(
    r"(?P<sign>\$ ?)?(?P<digits>[0-9.][0-9.,_ ']{0,40}?)"
    r"(e\+?(?P<power>[0-9]{1,2})| ?(?P<scale>[kmb]))?"
    r"(?P<unit> ?(usd|\$))?"
)
_PLAIN = re.compile(r"[0-9]+(\.[0-9]+)?|\.[0-9]+")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([,_ '])[0-9]{3}(\1[0-9]{3})*(\.[0-9]+)?")


@dataclass(frozen=True)
class Amount:
    """An amount as the user typed it."""

    # A decimal string, or None for the word "none".
    text: str | None
    is_dollars: bool = False

    def check_meter(self, meter: str) -> None:
        """Raise ValueError if the amount is in dollars but the meter is not."""
        if self.is_dollars and meter not in DOLLAR_METERS:
            raise ValueError(f"That is an amount of dollars, but the meter is {meter}.")


def read_amount(typed: str, *, is_dollars: bool = False) -> Amount:
    """Parse an amount such as 5M, 1_000 or $12.50. Raises ValueError if it is unclear."""
    match = _AMOUNT.fullmatch(" ".join(typed.lower().split()))
    if match is None:
        raise ValueError(f"{typed!a} is not an amount. Write it like 5M, 1_000_000 or '$12.50'.")
    digits = match["digits"]
    is_dollars = is_dollars or bool(match["sign"] or match["unit"])
    power = int(match["power"] or _SCALES[match["scale"] or ""])
    if not _PLAIN.fullmatch(digits) and (power or not _GROUPED.fullmatch(digits)):
        raise ValueError(f"{typed!a} is ambiguous. Use a point for decimals, _ for thousands.")
    if is_ambiguous_number(digits) and not (is_dollars or power):
        whole = digits.replace(".", "_")
        raise ValueError(f"{typed!a} is ambiguous. Write {whole}, or '${digits}' for dollars.")
    value = Decimal(re.sub(r"[,_ ']", "", digits)).scaleb(power).normalize()
    return Amount(f"{value:f}", is_dollars)


def read_rate(typed: str) -> str | None:
    """Parse a rate in dollars a million tokens. Commas are refused: "1,250" may mean 1.25."""
    if "," in typed:
        raise ValueError(f"{typed!a} is ambiguous. Use a point for decimals.")
    if re.search("[kmb]", typed.lower()):
        raise ValueError(f"{typed!a} is not a rate. Give dollars a million tokens, like 3.75.")
    return read_amount(typed, is_dollars=True).text
