"""Claude Code's transcripts. Each content block of a message is a line that repeats its usage."""

import msgspec

from truetally_core.formats.entries import Skip, kept_identifier
from truetally_core.formats.provider_responses import read_tier
from truetally_core.rows import InvalidRow, Row, is_identifier
from truetally_core.rows.fields import Count
from truetally_core.senders.calls import TRANSCRIPT, Tokens
from truetally_core.senders.claude_code import call_row
from truetally_core.transcripts.calls import (
    MALFORMED,
    Call,
    Calls,
    Timestamp,
    decode,
    kind_of,
    note_undecodable,
)
from truetally_core.units import SUMMED_TURNS

# Early versions interleave the lines of parallel subagents in one file.
_MAX_OPEN_MESSAGES = 32
COMPACTION = Skip("no_counts", "a compaction was billed, but only OTLP reports its tokens")
REFUSED_ATTEMPT = Skip("no_counts", "a refused attempt may have been billed, which is not counted")


class _CacheCreation(msgspec.Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = None


class _ServerTools(msgspec.Struct, gc=False):
    web_search_requests: Count | None = None


class _Counts(msgspec.Struct, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count = 0
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _CacheCreation | None = None

    def tokens(self) -> Tokens:
        return Tokens(
            self.input_tokens or 0,
            self.output_tokens,
            self.cache_read_input_tokens or 0,
            self.cache_creation_input_tokens or 0,
            (self.cache_creation and self.cache_creation.ephemeral_1h_input_tokens) or 0,
        )


class _Iteration(_Counts, gc=False):
    type: str | None = None
    model: str | None = None


class _Usage(_Counts, gc=False):
    iterations: list[_Iteration] | None = None
    server_tool_use: _ServerTools | None = None
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None


class _Message(msgspec.Struct, gc=False):
    usage: _Usage = msgspec.field(default_factory=_Usage)
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None


class AssistantLine(msgspec.Struct, rename="camel", gc=False):
    """All that is read of a line."""

    type: str
    timestamp: Timestamp
    message: _Message
    request_id: str | None = None
    session_id: str | None = None
    is_sidechain: bool | None = None


_decoder = msgspec.json.Decoder(AssistantLine)


def message_row(request_id: str, line: AssistantLine) -> Row | None:
    """Return the row of a message's fullest line. Raises `InvalidRow`.

    A message that Claude Code made up itself, such as an error, has no counts and no row.
    """
    usage = line.message.usage
    row = _row(request_id, line, usage, line.message.model)
    if row and usage.server_tool_use and usage.server_tool_use.web_search_requests:
        row.units = {SUMMED_TURNS: 1, "web_searches": usage.server_tool_use.web_search_requests}
    return row


def _row(request_id: str, line: AssistantLine, counts: _Counts, model: str | None) -> Row | None:
    usage, tokens = line.message.usage, counts.tokens()
    if not (tokens.input or tokens.output or tokens.cache_read or tokens.cache_write):
        return None
    row = call_row(
        request_id,
        tokens,
        source=TRANSCRIPT,
        ts=line.timestamp,
        model=kept_identifier(model),
        session_id=kept_identifier(line.session_id),
        speed=usage.speed,
        service_tier=usage.service_tier,
        partial=not line.message.stop_reason,
    )
    if usage.inference_geo == "us":
        row.tier = read_tier(None, msgspec.structs.asdict(usage))
    return row


class ClaudeCodeParser:
    """Makes one call of the lines of each message. See `Parser`."""

    def __init__(self) -> None:
        # By id, each recent message's fullest line and that line's number.
        self._open: dict[str, tuple[int, AssistantLine]] = {}
        self._latest_main_id: str | None = None

    @staticmethod
    def is_irrelevant(start: bytes) -> bool:
        """Return whether the line is a prompt or a tool's result, which hold most of the bytes."""
        return start.startswith(b'"message":{"role":"user"', start.find(b'"message":', 0, 1024))

    def add(self, number: int, line: bytes, found: Calls) -> None:
        """Read a line."""
        try:
            new = decode(_decoder, line)
        except (ValueError, RecursionError):
            if b'"subtype":"compact_boundary"' in line and kind_of(line):
                found.left_out.append((number, COMPACTION))
            else:
                note_undecodable(number, line, ("assistant",), found)
            return
        if new.type != "assistant":
            return
        request_id = new.request_id or new.message.id or ""
        if not new.is_sidechain:
            self._latest_main_id = request_id
        if earlier := self._open.get(request_id):
            old = earlier[1].message
            has_ended = new.message.stop_reason or old.stop_reason
            if new.message.usage.output_tokens < old.usage.output_tokens:
                old.stop_reason = has_ended
                return
            new.message.stop_reason = has_ended
        self._open[request_id] = number, new
        if len(self._open) > _MAX_OPEN_MESSAGES:
            self._close(next(iter(self._open)), found)

    def flush(self, found: Calls, abandoned_before: float) -> list[int]:
        """Add the messages that are over, and return the lines of the others."""
        for request_id, (number, line) in list(self._open.items()):
            # A subagent's file may start with a copy of a message that its parent is still writing.
            was_left = not line.is_sidechain and request_id != self._latest_main_id
            is_old = line.timestamp.timestamp() < abandoned_before
            if line.message.stop_reason or was_left or is_old:
                self._close(request_id, found)
            elif not line.is_sidechain:
                found.calls.append(Call(number, None, line.message.id))
        return [number for number, _ in self._open.values()]

    def _close(self, request_id: str, found: Calls) -> None:
        number, line = self._open.pop(request_id)
        if not is_identifier(request_id):
            found.left_out.append((number, MALFORMED))
            return
        try:
            row = message_row(request_id, line)
            if row is not None:
                # A side question replays its session's messages under new request ids.
                found.calls.append(Call(number, row, line.message.id, bool(line.is_sidechain)))
            if line.message.usage.iterations:
                _add_other_samplings(request_id, number, line, found)
        except InvalidRow as error:
            found.left_out.append((number, error.rejection))


def _add_other_samplings(request_id: str, number: int, line: AssistantLine, found: Calls) -> None:
    """Add what a message's own counts leave out: advisors, compactions and refused attempts."""
    iterations = line.message.usage.iterations or []
    answering = "message"
    if any(each.type == "fallback_message" for each in iterations):
        answering = "fallback_message"
    others = (each for each in iterations if each.type != answering)
    for place, other in enumerate(others, 1):
        if other.type == "message" and not other.output_tokens:
            found.left_out.append((number, REFUSED_ATTEMPT))
        elif row := _row(f"{request_id}/{place}", line, other, other.model or line.message.model):
            fingerprint = line.message.id and f"{line.message.id}/{place}"
            found.calls.append(Call(number, row, fingerprint, bool(line.is_sidechain)))
