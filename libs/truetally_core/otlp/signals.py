"""What is read of logs and of traces, and the limits that hold in both encodings."""

from collections.abc import Callable
from dataclasses import dataclass

from truetally_core.bodies import UnreadableBody
from truetally_core.rows import Rejection, Row
from truetally_core.senders import claude_code, codex_events, gemini_events, spans
from truetally_core.senders.calls import Attributes, Record

# Of resources, scopes and records together.
MAX_PARTS = 50_000
# A longer value is text, whatever its name.
MAX_VALUE_LENGTH = 1024
MEMBER_ATTRIBUTES = ("user.email", "enduser.id")
TEAM_ATTRIBUTE = "truetally.team"
RESOURCE_ATTRIBUTES = frozenset({TEAM_ATTRIBUTE, *MEMBER_ATTRIBUTES, *spans.PROCESS_ATTRIBUTES})
STATUS_ERROR = 2

UNREADABLE_RECORD = Rejection("invalid_record", None, "a record is damaged, or nested too deeply")
# A record with its resource's attributes. None stands for a part that holds no call, so that a
# caller can pause at any time.
Decoded = tuple[Attributes, Record | Rejection] | None


@dataclass(frozen=True, slots=True)
class Signal:
    """One kind of telemetry."""

    is_traces: bool
    # A record whose bytes hold none of these is no call, and is not decoded.
    markers: tuple[bytes, ...]
    # No other attribute of a record gets past the decoders.
    attributes: frozenset[str]
    read: Callable[[Record], Row | None]

    def markers_in(self, body: bytes) -> list[bytes]:
        """Return the markers that a body holds. Searching each record for all of them is slow."""
        return [marker for marker in self.markers if marker in body]


_SENDERS_OF_EVENTS = (claude_code, codex_events, gemini_events)
_READ_EVENT: dict[object, Callable[[Record], Row | None]] = {
    sender.EVENT: sender.read_event for sender in _SENDERS_OF_EVENTS
}


def _read_event(record: Record) -> Row | None:
    read = _READ_EVENT.get(record.attributes.get("event.name"))
    return read(record) if read else None


LOGS = Signal(
    is_traces=False,
    markers=tuple(sender.EVENT.encode() for sender in _SENDERS_OF_EVENTS),
    attributes=frozenset({"event.name", "event.timestamp", *MEMBER_ATTRIBUTES}).union(
        *(sender.ATTRIBUTES for sender in _SENDERS_OF_EVENTS)
    ),
    read=_read_event,
)
TRACES = Signal(
    is_traces=True,
    markers=tuple(name.encode() for name in spans.CALL_KINDS),
    attributes=frozenset({*spans.ATTRIBUTES, *MEMBER_ATTRIBUTES}),
    read=spans.read_span,
)


def too_many_parts() -> UnreadableBody:
    """Return the error for a body past `MAX_PARTS`."""
    return UnreadableBody("too_many_rows", f"A request takes at most {MAX_PARTS} records.")
