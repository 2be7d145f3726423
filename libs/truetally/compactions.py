"""A provider's compaction is a request of its own, with its own price tier."""

from collections.abc import Iterable, Mapping
from hashlib import sha256

from truetally.fields import Labels
from truetally.recorder import Recorder
from truetally_core.rows import MAX_IDENTIFIER_LENGTH

_SHARED_FIELDS = {*Labels.__optional_keys__, "ts", "estimated"}


def record_compactions(
    recorder: Recorder,
    steps: Iterable[Mapping[str, int]],
    request: Mapping[str, object],
    request_id: str | None,
) -> None:
    """With no id the request was refused, and a second try at it will bring these again."""
    if request_id is None:
        return
    for number, billed in enumerate(steps, 1):
        shared = {name: value for name, value in request.items() if name in _SHARED_FIELDS}
        recorder.record({**shared, **billed, "request_id": _step_id(request_id, number)})


def _step_id(request_id: str, number: int) -> str:
    if len(f"{request_id}/{number}") > MAX_IDENTIFIER_LENGTH:
        request_id = sha256(request_id.encode()).hexdigest()
    return f"{request_id}/{number}"
