"""What a plan counts, and where an amount stands against a limit."""

from decimal import Decimal
from typing import Literal

from truetally_core.money import nanos_of, usd
from truetally_core.totals import Tally

Meter = Literal["saved_tokens", "billed_tokens", "requests", "cost_usd", "saved_usd"]
QuotaState = Literal["ok", "warning", "exceeded"]

WARNING_PERCENT = 80
# Each meter is a sum of `Tally` fields, each with a sign. The server builds SQL from this too.
METER_TERMS: dict[Meter, dict[str, int]] = {
    "saved_tokens": {"gross_saved_tokens": 1, "overhead_tokens": -1},
    "billed_tokens": {
        "billed_input_tokens": 1,
        "billed_cache_read_tokens": 1,
        "billed_cache_write_tokens": 1,
        "billed_output_tokens": 1,
    },
    "requests": {"answered_requests": 1},
    "cost_usd": {"cost_nanos": 1},
    "saved_usd": {"saved_nanos": 1},
}
DOLLAR_METERS: frozenset[Meter] = frozenset({"cost_usd", "saved_usd"})
SAVING_METERS: frozenset[Meter] = frozenset({"saved_tokens", "saved_usd"})


def used_units(meter: Meter, tally: Tally) -> int:
    """Return the usage in the meter's own whole units: tokens, requests or nanos."""
    return max(0, signed_units(meter, tally))


def signed_units(meter: Meter, tally: Tally) -> int:
    """Return what a tally adds to a meter, which overhead can make negative."""
    total = 0
    for name, sign in METER_TERMS[meter].items():
        total += sign * getattr(tally, name)
    return total


def is_incomplete(meter: Meter, tally: Tally) -> bool:
    """Return whether `used_units` leaves out rows because they have no price."""
    if meter == "saved_usd":
        return tally.unpriced_saving_rows > 0
    return meter == "cost_usd" and tally.unpriced_requests > 0


def quota_state(used: int, limit: int | None) -> QuotaState:
    """Return where usage stands against a limit. Pass None for no limit."""
    if limit is None or used * 100 < limit * WARNING_PERCENT:
        return "ok"
    return "exceeded" if used >= limit else "warning"


def amount_of(meter: Meter, units: int) -> int | str:
    """Return a meter's units as users see them: money is a decimal string of dollars."""
    return usd(units) if meter in DOLLAR_METERS else units


def units_of(meter: Meter, amount: Decimal) -> int:
    """Return a user's amount in the meter's whole units, or raise ValueError."""
    if meter in DOLLAR_METERS:
        return nanos_of(amount)
    if amount != amount.to_integral_value():
        raise ValueError(f"the meter {meter} counts whole numbers")
    return int(amount)
