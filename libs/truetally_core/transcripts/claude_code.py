"""Claude Code's transcripts. Each content block of a message is a line that repeats its usage."""

import msgspec

from truetally_core.formats.entries import kept_identifier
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
    note_undecodable,
)
from truetally_core.units import SUMMED_TURNS

# Early versions interleave the lines of parallel subagents in one file.
_MAX_OPEN_MESSAGES = 32


class _CacheCreation(msgspec.Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = None


class _ServerTools(msgspec.Struct, gc=False):
    web_search_requests: Count | None = None


class _Usage(msgspec.Struct, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count = 0
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _CacheCreation | None = None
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
    tokens = Tokens(
        usage.input_tokens or 0,
        usage.output_tokens,
        usage.cache_read_input_tokens or 0,
        usage.cache_creation_input_tokens or 0,
        (usage.cache_creation and usage.cache_creation.ephemeral_1h_input_tokens) or 0,
    )
    if not (tokens.input or tokens.output or tokens.cache_read or tokens.cache_write):
        return None
    row = call_row(
        request_id,
        tokens,
        source=TRANSCRIPT,
        ts=line.timestamp,
        model=kept_identifier(line.message.model),
        session_id=kept_identifier(line.session_id),
        speed=usage.speed,
        service_tier=usage.service_tier,
        partial=not line.message.stop_reason,
    )
    if usage.server_tool_use and usage.server_tool_use.web_search_requests:
        row.units = {SUMMED_TURNS: 1, "web_searches": usage.server_tool_use.web_search_requests}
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
        except InvalidRow as error:
            found.left_out.append((number, error.rejection))
            return
        if row is not None:
            # A side question replays its session's messages under new request ids.
            found.calls.append(Call(number, row, line.message.id, bool(line.is_sidechain)))
