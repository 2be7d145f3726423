"""A provider's compaction is a request of its own, with its own price tier."""

from collections.abc import Mapping

from truetally.fields import Labels
from truetally.recorder import Recorder
from truetally_core.formats.provider_usage import compactions

_SHARED_FIELDS = {*Labels.__optional_keys__, "ts", "estimated"}


def record_compactions(recorder: Recorder, usage: object, request: Mapping[str, object]) -> bool:
    """Whether there were any. If so, nothing tells the provider's cut from the tool's saving."""
    steps = compactions(usage)
    shared = {name: value for name, value in request.items() if name in _SHARED_FIELDS}
    parent_id = request.get("request_id")
    for number, billed in enumerate(steps, 1):
        request_id = parent_id and f"{parent_id}/{number}"
        recorder.record({**shared, **billed, "request_id": request_id})
    return bool(steps)
