"""Claude Code's calls, which come as OTLP events and from its transcripts.

A transcript's row must be made by `call_row`, with `source=TRANSCRIPT` and these values:

- `request_id`: the line's `requestId`, unchanged. Only without one, `message.id`.
- `tokens`: from `message.usage` of the message's last line, whose buckets do not overlap.
- `model`, `session_id`, `speed`, `service_tier` and `ts` as the line gives them.

Two such rows with one id are a duplicate, in either order, if their input adds up to the same and
their output agrees (`same_call.py`). The other fields may differ, so a transcript's row may add
`units` or `tags`, and the first row stands. A message that never ended must be `partial`.

Behind a gateway that drops the provider's `request-id` header the routes share no id.
"""

from datetime import datetime

from truetally_core.rows import Row, is_identifier
from truetally_core.senders.calls import (
    OTLP,
    Record,
    Tokens,
    count,
    event_id,
    text,
    tier_of,
    time_of,
    usage_row,
)

AGENT = "claude-code"
EVENT = "api_request"
# Its spans repeat its events under another id.
TRACING_SCOPE = "com.anthropic.claude_code.tracing"
ATTRIBUTES = (
    "request_id",
    "session.id",
    "event.sequence",
    "model",
    "speed",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_creation_tokens",
    "cache_creation_1h_tokens",
)


def call_row(
    request_id: str,
    tokens: Tokens,
    *,
    source: str,
    ts: datetime | float | None,
    model: object,
    session_id: object,
    speed: str | None = None,
    service_tier: str | None = None,
    partial: bool = False,
) -> Row:
    """Return the row of one call. The id and counts must be valid. Raises `InvalidRow`.

    It names no provider, as neither route does: the model's id tells Bedrock and Vertex AI apart.
    """
    return usage_row(
        request_id,
        tokens,
        source=source,
        agent=AGENT,
        ts=ts,
        model=model,
        conv_id=session_id,
        tier=tier_of(service_tier, speed),
        partial=partial,
    )


def may_lack_request_id(row: Row) -> bool:
    """Return whether a call's other route may know it by another id than this row's."""
    if row.source == OTLP:
        return row.request_id.startswith(f"{AGENT}-")
    return not row.request_id.startswith("req_")


def read_event(record: Record) -> Row | None:
    """Return the row of an `api_request` event, or None for another program's of that name."""
    given = record.attributes
    session_id, request_id = given.get("session.id"), given.get("request_id")
    if session_id is None and "model" not in given:
        return None
    if not is_identifier(request_id):
        # The sequence restarts when a session is resumed, so the id needs the time as well.
        request_id = event_id(AGENT, record, session_id, given.get("event.sequence"))
    tokens = Tokens(
        count(given, "input_tokens"),
        count(given, "output_tokens"),
        count(given, "cache_read_tokens"),
        count(given, "cache_creation_tokens"),
        count(given, "cache_creation_1h_tokens"),
    )
    return call_row(
        request_id,
        tokens,
        source=OTLP,
        ts=time_of(record),
        model=given.get("model"),
        session_id=session_id,
        speed=text(given, "speed"),
        partial="input_tokens" not in given or "output_tokens" not in given,
    )
