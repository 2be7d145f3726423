"""Gather the rows of a request's decoded records, by the team that each names."""

from typing import NamedTuple

from truetally_core.bodies import MAX_ROWS, UnreadableBody
from truetally_core.otlp.signals import MEMBER_ATTRIBUTES, TEAM_ATTRIBUTE, Signal
from truetally_core.rows import InvalidRow, Rejection, Row, is_member, normalize_member
from truetally_core.senders.calls import Attributes, Record
from truetally_core.senders.spans import has_response_id, origin_of
from truetally_core.senders.twins import SpanOrigin


class TeamCalls(NamedTuple):
    """One team's calls in a request."""

    rows: list[Row | Rejection]
    # By the ids of the rows that are spans.
    spans: dict[str, SpanOrigin]


class Calls:
    """The calls of one request."""

    def __init__(self, signal: Signal, default_team: str | None, reads_members: bool) -> None:
        """`reads_members` is false under a key that is bound to a member."""
        self._read, self._is_traces = signal.read, signal.is_traces
        self._default_team = default_team
        self._reads_members = reads_members
        self._count = 0
        self._by_team: dict[str | None, TeamCalls] = {}

    def add(self, resource: Attributes, record: Record | Rejection) -> None:
        """Keep a record's row or rejection, if it is a call. Raises `UnreadableBody`."""
        outcome = record if isinstance(record, Rejection) else self._row(resource, record)
        if outcome is None:
            return
        self._count += 1
        if self._count > MAX_ROWS:
            raise UnreadableBody("too_many_rows", f"A request takes at most {MAX_ROWS} calls.")
        named = resource.get(TEAM_ATTRIBUTE)
        team = self._default_team if named is None else str(named)
        if (calls := self._by_team.get(team)) is None:
            calls = self._by_team[team] = TeamCalls([], {})
        calls.rows.append(outcome)
        if self._is_traces and isinstance(outcome, Row) and isinstance(record, Record):
            calls.spans.setdefault(outcome.request_id, origin_of(record, resource, outcome))

    def by_team(self) -> dict[str | None, TeamCalls]:
        """Return each team's rows. Of a call's twins the fullest comes first, so it is stored."""
        for rows, spans in self._by_team.values():
            rows[:] = _fullest_first(rows)
            if spans:
                # Instrumentations that give no response id also leave out the cache's lifetimes.
                rows.sort(key=lambda row: not has_response_id(row.request_id))
        return self._by_team

    def _row(self, resource: Attributes, record: Record) -> Row | Rejection | None:
        try:
            row = self._read(record)
        except InvalidRow as error:
            return error.rejection
        if row is not None and self._reads_members:
            row.member = _member(record.attributes, resource)
        return row


def _member(record: Attributes, resource: Attributes) -> str | None:
    for name in MEMBER_ATTRIBUTES:
        if (given := record.get(name, resource.get(name))) is not None:
            member = str(given)
            member = member.lower() if member.isascii() else normalize_member(member)
            if is_member(member):
                return member
    return None


def _fullest_first(rows: list[Row | Rejection]) -> list[Row | Rejection]:
    counted = [row.request_id for row in rows if isinstance(row, Row)]
    ids = set(counted)
    if len(ids) == len(rows):
        return rows
    # A twin without counts misses nothing.
    rows = [row for row in rows if isinstance(row, Row) or row.request_id not in ids]
    return sorted(rows, key=_lack_of_detail) if len(ids) < len(counted) else rows


def _lack_of_detail(row: Row | Rejection) -> tuple[int, ...]:
    if isinstance(row, Rejection):
        return ()
    details = (
        row.model,
        row.tier,
        row.billed_cache_read_tokens,
        row.billed_cache_write_tokens,
        row.billed_cache_write_1h_tokens,
    )
    # Where twins differ by a token of output, the lower count is the provider's.
    return row.partial, sum(not each for each in details), row.billed_output_tokens or 0
