"""Book a request's rows for one team, as records ready to be stored."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from truetally_core.accounting import Booking, book
from truetally_core.rows import Rejection, Row, normalize_member, pairs_text, unix_seconds
from truetally_server.platform.db.columns import Columns
from truetally_server.tenants.team import DaySpan, Member, Team
from truetally_server.usage.rows.label_sets import LabelSet

MAX_CLOCK_ERROR_SECONDS = 24 * 3600
# A row that arrives this long after its time is late, and alerts leave it out.
LATE_SECONDS = 15 * 60
NEW_ROWS = Columns(
    team_id="int",
    request_id="text",
    member_id="bigint",
    label_set_id="bigint",
    unix_seconds="float8",
    unix_day="int",
    state="row_state",
    conv_id="text",
    units="text",
    fail_open="bool",
    implausible="bool",
    partial="bool",
    counterfactual_input_tokens="int",
    billed_input_tokens="int",
    billed_cache_read_tokens="int",
    billed_cache_write_tokens="int",
    billed_cache_write_1h_tokens="int",
    billed_output_tokens="int",
    tokens_before="int",
    tokens_after="int",
    deliverable_tokens="int",
    overhead_tokens="int",
    saving="int",
    overhead="int",
    approximate="int",
    cap="int",
    cost_nanos="bigint",
    saved_nanos="bigint",
)


class Record(msgspec.Struct, gc=False):
    """One row, booked."""

    row: Row
    booking: Booking
    member: Member | None
    span: DaySpan
    is_late: bool
    # As in `NEW_ROWS`. A tuple is the cheapest to build and to encode.
    values: tuple[Any, ...]

    @property
    def key(self) -> tuple[int, str]:
        """The team's id and the request's."""
        return self.values[0], self.values[1]


class Batch(msgspec.Struct, gc=False):
    team: Team
    records: list[Record]
    # By the row's index in the request. The other rows are in `records`, in order.
    rejections: dict[int, Rejection]

    def extend(self, later: "Batch") -> None:
        first_index = len(self.records) + len(self.rejections)
        self.records += later.records
        self.rejections |= {first_index + n: why for n, why in later.rejections.items()}


class IdsNeeded(Exception):
    """These members and label sets need ids before the rows can be booked."""

    def __init__(self, members: Collection[str], label_sets: Collection[LabelSet]) -> None:
        self.members = members
        self.label_sets = label_sets


def book_batch(
    team: Team,
    key_member: str | None,
    label_ids: Mapping[LabelSet, int],
    rows: list[Row] | list[Row | Rejection],
    now: float,
    retention_days: int,
) -> Batch:
    """Book rows, rejecting those whose time or member is not allowed. Raises `IdsNeeded`."""
    oldest, late_before = team.oldest_kept(now, retention_days), now - LATE_SECONDS
    team_id, members, price_for = team.id, team.members, team.prices.for_row
    if key_member and (bound := members.get(key_member)) and bound.stands_in:
        raise IdsNeeded([key_member], [])
    records: list[Record] = []
    rejections: dict[int, Rejection] = {}
    # Dictionaries keep the order of arrival, which decides what is within a limit.
    # A key from 0.1.0 may be bound to a name in another normal form than rows now have.
    key_spellings = (None, key_member and normalize_member(key_member))
    new_members: dict[str, None] = {}
    new_label_sets: dict[LabelSet, None] = {}
    span = team.last_span
    for index, row in enumerate(rows):
        if isinstance(row, Rejection):
            rejections[index] = row
            continue
        seconds = now if row.ts is None else unix_seconds(row.ts)
        name = key_member if row.member in key_spellings else row.member
        if not oldest <= seconds <= now + MAX_CLOCK_ERROR_SECONDS or (
            key_member and name != key_member
        ):
            rejections[index] = _rejection(row, seconds, oldest, now)
            continue
        member = None
        if name is not None and (member := members.get(name)) is None:
            new_members[name] = None
        if seconds > now:
            seconds = now
        if not span.start <= seconds < span.end:
            span = team.span_at(seconds)
        booking = book(row, price_for(row, seconds))
        labels = (
            team_id,
            span.month,
            row.model,
            row.tags and pairs_text(row.tags),
            row.agent,
            row.source,
            row.op,
            row.method or ("tokenizer" if row.billed_input_tokens is None else "provider"),
            row.fail_open_reason,
            row.channel,
            row.provider,
            row.tier,
            booking.rates,
            row.usage_only,
        )
        if (label_set_id := label_ids.get(labels)) is None:
            new_label_sets[labels] = None
        values = (
            team_id,
            row.request_id,
            member and member.id,
            label_set_id,
            seconds,
            span.day,
            booking.state,
            row.conv_id,
            row.units and pairs_text(row.units),
            row.fail_open or None,
            booking.implausible or None,
            row.partial or None,
            row.counterfactual_input_tokens,
            row.billed_input_tokens,
            row.billed_cache_read_tokens or None,
            row.billed_cache_write_tokens or None,
            row.billed_cache_write_1h_tokens or None,
            row.billed_output_tokens or None,
            row.tokens_before,
            row.tokens_after,
            row.deliverable_tokens,
            row.overhead_tokens or None,
            booking.saving,
            booking.overhead or None,
            booking.approximate or None,
            booking.cap,
            booking.cost_nanos,
            booking.saved_nanos,
        )
        records.append(Record(row, booking, member, span, seconds < late_before, values))
    if new_members or new_label_sets:
        raise IdsNeeded(new_members, new_label_sets)
    return Batch(team, records, rejections)


def _rejection(row: Row, seconds: float, oldest: float, now: float) -> Rejection:
    if seconds < oldest:
        cause = ("too_old", "ts", "is older than the server keeps rows")
    elif seconds > now + MAX_CLOCK_ERROR_SECONDS:
        cause = ("in_the_future", "ts", "is over 24 hours ahead; check the sender's clock")
    else:
        cause = ("other_member", "member", "is not the member that this key is bound to")
    return Rejection(*cause, row.request_id)
