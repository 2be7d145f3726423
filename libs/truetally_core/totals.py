"""Totals over rows: `Tally` holds the sums, and `Totals` is what people are shown."""

from dataclasses import dataclass
from operator import add, sub
from typing import Self

import msgspec

from truetally_core.accounting import Booking
from truetally_core.money import usd
from truetally_core.rows import Row


@dataclass(slots=True)
class EstimatedTotals:
    """The totals of estimated rows, which appear in no other figure and never move a quota."""

    rows: int
    saved_tokens: int | None


@dataclass(slots=True)
class Totals:
    """The figures that users see. None means not measured or not priced, which is not 0."""

    rows: int
    measured_rows: int
    hole_rows: int
    unanswered_rows: int
    usage_only_rows: int
    partial_rows: int
    fail_open_rows: int
    implausible_rows: int
    coverage: float | None
    fail_open_rate: float | None
    overhead_tokens: int
    saved_tokens: int | None
    approximate_saved_tokens: int
    billed_input_tokens: int
    billed_cache_read_tokens: int
    billed_cache_write_tokens: int
    billed_output_tokens: int
    cost_usd: str | None
    saved_usd: str | None
    unpriced_rows: int
    estimated: EstimatedTotals

    @property
    def has_savings_figures(self) -> bool:
        """Whether any row tried to save something, with or without success."""
        savings = (self.saved_tokens, self.estimated.saved_tokens)
        return bool(self.hole_rows or self.fail_open_rows) or savings != (None, None)

    @property
    def is_spend_only(self) -> bool:
        """Whether there are usage-only rows, and no row that tried to save anything."""
        return self.usage_only_rows > 0 and not self.has_savings_figures


class Tally(msgspec.Struct, array_like=True, gc=False):
    """Plain sums, so that the tallies of any split of the rows add up to the whole."""

    measured_rows: int = 0
    hole_rows: int = 0
    unanswered_rows: int = 0
    fail_open_rows: int = 0
    implausible_rows: int = 0
    overhead_tokens: int = 0
    gross_saved_tokens: int = 0
    approximate_saved_tokens: int = 0
    billed_input_tokens: int = 0
    billed_cache_read_tokens: int = 0
    billed_cache_write_tokens: int = 0
    billed_output_tokens: int = 0
    answered_requests: int = 0
    unpriced_rows: int = 0
    unpriced_requests: int = 0
    # Rows that have a `saved_nanos`, and estimated rows that have a saving or overhead.
    valued_rows: int = 0
    estimated_valued_rows: int = 0
    estimated_rows: int = 0
    estimated_saved_tokens: int = 0
    cost_nanos: int = 0
    saved_nanos: int = 0
    # New sums go last, because a tally is encoded as an array.
    usage_only_rows: int = 0
    partial_rows: int = 0
    # Unpriced rows that would move `saved_nanos` if they had a price.
    unpriced_saving_rows: int = 0

    def add(self, row: Row, booking: Booking) -> None:
        """Add one row to the sums."""
        state = booking.state
        if state == "estimated":
            self.estimated_rows += 1
            if booking.saving is not None or booking.overhead:
                self.estimated_valued_rows += 1
                self.estimated_saved_tokens += (booking.saving or 0) - booking.overhead
            return
        if state == "measured":
            self.measured_rows += 1
            self.gross_saved_tokens += booking.saving or 0
        elif state == "hole":
            self.hole_rows += 1
        elif state == "usage_only":
            self.usage_only_rows += 1
        else:
            self.unanswered_rows += 1
        if row.partial:
            self.partial_rows += 1
        if row.fail_open:
            self.fail_open_rows += 1
        if booking.implausible:
            self.implausible_rows += 1
        if row.billed_input_tokens is None:
            self.overhead_tokens += booking.overhead
            self.approximate_saved_tokens += booking.approximate
        else:
            self.billed_input_tokens += row.billed_input_tokens
            self.billed_cache_read_tokens += row.billed_cache_read_tokens or 0
            self.billed_cache_write_tokens += row.billed_cache_write_tokens or 0
            self.billed_output_tokens += row.billed_output_tokens or 0
            if state != "unanswered":
                self.answered_requests += 1
                self.unpriced_requests += booking.cost_nanos is None
        if booking.cost_nanos is None:
            self.unpriced_rows += 1
            self.unpriced_saving_rows += (booking.saving or 0) != booking.overhead
        else:
            self.cost_nanos += booking.cost_nanos
        if booking.saved_nanos is not None:
            self.valued_rows += 1
            self.saved_nanos += booking.saved_nanos

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, msgspec.structs.astuple(self), msgspec.structs.astuple(other)))

    def __sub__(self, other: Self) -> Self:
        return type(self)(*map(sub, msgspec.structs.astuple(self), msgspec.structs.astuple(other)))

    @property
    def rows(self) -> int:
        """The number of rows, apart from estimated ones."""
        return self.attempted_rows + self.usage_only_rows

    @property
    def attempted_rows(self) -> int:
        """The number of rows that the fail-open rate is a share of."""
        return self.measured_rows + self.hole_rows + self.unanswered_rows

    def totals(self) -> Totals:
        """Return the figures that these sums give."""
        rows, attempted = self.rows, self.attempted_rows
        probed = self.measured_rows + self.hole_rows
        has_saving = self.measured_rows or self.overhead_tokens
        return Totals(
            rows=rows,
            measured_rows=self.measured_rows,
            hole_rows=self.hole_rows,
            unanswered_rows=self.unanswered_rows,
            usage_only_rows=self.usage_only_rows,
            partial_rows=self.partial_rows,
            fail_open_rows=self.fail_open_rows,
            implausible_rows=self.implausible_rows,
            coverage=self.measured_rows / probed if probed else None,
            fail_open_rate=self.fail_open_rows / attempted if attempted else None,
            overhead_tokens=self.overhead_tokens,
            saved_tokens=self.gross_saved_tokens - self.overhead_tokens if has_saving else None,
            approximate_saved_tokens=self.approximate_saved_tokens,
            billed_input_tokens=self.billed_input_tokens,
            billed_cache_read_tokens=self.billed_cache_read_tokens,
            billed_cache_write_tokens=self.billed_cache_write_tokens,
            billed_output_tokens=self.billed_output_tokens,
            cost_usd=usd(self.cost_nanos) if rows > self.unpriced_rows else None,
            saved_usd=usd(self.saved_nanos) if self.valued_rows else None,
            unpriced_rows=self.unpriced_rows,
            estimated=EstimatedTotals(
                self.estimated_rows,
                self.estimated_saved_tokens if self.estimated_valued_rows else None,
            ),
        )


TALLY_FIELDS: tuple[str, ...] = Tally.__struct_fields__
