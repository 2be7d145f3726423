"""How one row is booked: its state, its saving and its amounts of money."""

from typing import Literal

import msgspec

from truetally_core.caps import cap_of
from truetally_core.costs import Cost, cost_of
from truetally_core.money import Price, divide_half_up
from truetally_core.rows import Row, is_answered

# Signed into receipts. Raise it when a stored row with its stored rates would book differently.
RULES_VERSION = 1
IMPLAUSIBLE_TOKENS = 2_000_000
NOISE_TOKENS = 10
NOISE_PERCENT = 5
REREAD_PERCENT = 27

State = Literal["measured", "hole", "usage_only", "unanswered", "estimated"]


class Booking(msgspec.Struct, gc=False):
    """What is derived from one row."""

    state: State
    # The tokens saved before overhead, or None where nothing was measured.
    saving: int | None = None
    implausible: bool = False
    # The overhead that counts: 0 when the row's own is implausible.
    overhead: int = 0
    # The credit for rereading that a cap would have caused. It is never metered.
    approximate: int = 0
    cap: int | None = None
    # The three below are None for a row that is estimated or has no price.
    rates: str | None = None
    cost_nanos: int | None = None
    # Also None for a row with neither a saving nor overhead.
    saved_nanos: int | None = None


def book(row: Row, price: Price | None = None) -> Booking:
    """Return the row's state, saving and amounts.

    Pass the price that `PriceFinder.for_row` gives, which is that of the row's provider and tier.
    """
    if row.billed_input_tokens is None:
        return book_reduction(row, price, cap_of(row))
    uncached = row.billed_input_tokens
    read = row.billed_cache_read_tokens or 0
    written = row.billed_cache_write_tokens or 0
    sent = uncached + read + written
    if not sent and not is_answered(row):
        booking = Booking("unanswered")
    elif row.usage_only:
        booking = Booking("usage_only")
    elif row.counterfactual_input_tokens is None or row.partial or not sent:
        booking = Booking("hole")
    else:
        saving = 0 if row.fail_open else row.counterfactual_input_tokens - sent
        plausible = -IMPLAUSIBLE_TOKENS <= saving <= IMPLAUSIBLE_TOKENS
        booking = Booking("measured", saving) if plausible else Booking("measured", 0, True)
    if row.estimated or row.method == "heuristic":
        booking.state = "estimated"
        return booking
    if price is None:
        return booking
    rates = price.rates_for(sent) if price.tiers else price.base
    if row.units is None and rates.prices_plain_rows:
        # This is the usual row. It gets what `cost_of` would give, several times faster.
        one_hour = row.billed_cache_write_1h_tokens or 0
        input_cost = (
            uncached * rates.input
            + read * rates.cache_read
            + (written - one_hour) * rates.cache_write
            + one_hour * rates.cache_write_1h
        )
        total = input_cost + (row.billed_output_tokens or 0) * rates.output
        booking.rates, per_nano = rates.text, rates.per_nano
    elif isinstance(cost := cost_of(row, price), Cost):
        total, input_cost, per_nano, booking.rates = cost
    else:
        return booking
    booking.cost_nanos = divide_half_up(total, per_nano)
    if booking.saving is not None:
        booking.saved_nanos = divide_half_up(booking.saving * input_cost, sent * per_nano)
    return booking


def book_reduction(row: Row, price: Price | None, cap: int | None) -> Booking:
    """Return a reduction's booking under a given cap, such as the one that it was stored with."""
    before, after = row.tokens_before, row.tokens_after or 0
    booking = Booking("hole", cap=cap) if before is None else Booking("measured", 0, cap=cap)
    if before is not None and not row.fail_open:
        raw = before - after
        if raw > IMPLAUSIBLE_TOKENS:
            booking.implausible = True
        elif raw >= NOISE_TOKENS and raw * 100 >= before * NOISE_PERCENT:
            booking.saving = raw
            if cap is not None and before > cap:
                booking.saving = max(0, cap - after)
                reread = divide_half_up(REREAD_PERCENT * (before - cap), 100)
                booking.approximate = min(reread, 2 * cap, raw - booking.saving)
    overhead = row.overhead_tokens or 0
    if overhead > IMPLAUSIBLE_TOKENS:
        booking.implausible = True
    else:
        booking.overhead = overhead
    if row.estimated or row.method == "heuristic":
        booking.state = "estimated"
    elif price is not None and not price.base.needs_units:
        booking.rates = price.base.text
        booking.cost_nanos = 0
        if booking.saving is not None or booking.overhead:
            net = (booking.saving or 0) - booking.overhead
            booking.saved_nanos = divide_half_up(net * price.base.input, price.base.per_nano)
    return booking
