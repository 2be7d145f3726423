"""Check a batch that is submitted through a wrapped client against the hard limits."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from truetally.batch_holds import BatchHolds
from truetally.sdk.bodies import plain_copy
from truetally.sdk.call import Metering
from truetally.sdk.readers import json_object, when_read
from truetally_core.formats.usage_names import list_at, part_of

_PATHS = ("/batches", "/v1/messages/batches")


class Submission:
    """Follows one call of an SDK's `post` that submits a batch."""

    def __init__(self, metering: Metering, arguments: dict[str, Any]) -> None:
        labels = metering.labels
        self._holds = BatchHolds(metering.recorder, labels.get("member"), labels.get("provider"))
        # The requests may be a generator, which can be read only once.
        self.arguments = arguments | {"body": plain_copy(arguments["body"])}
        # OpenAI's requests are in a file that was uploaded earlier, and Anthropic's in the body.
        self.file_id = self.arguments["body"].get("input_file_id")
        # An Azure request names a deployment.
        self._model = labels.get("model") if labels.get("provider") == "azure" else None

    @staticmethod
    def is_needed(metering: Metering, path: str, arguments: dict[str, Any]) -> bool:
        """Return whether this call submits a batch to which a hard limit may apply."""
        is_batch = path.partition("?")[0] in _PATHS and isinstance(arguments.get("body"), dict)
        return is_batch and metering.recorder.needs_holds()

    def check_limits(self, file: bytes | None) -> None:
        """Take the holds, or raise `LimitReached`. `file` is None if it could not be fetched."""
        entries: Any = list_at(self.arguments["body"], "requests")
        if self.file_id:
            entries = None if file is None else map(json_object, file.splitlines())
        self._holds.take(entries, lambda model: self._model or model)

    @contextmanager
    def sending(self) -> Iterator[None]:
        """Give the holds back if the block raises."""
        try:
            yield
        except BaseException:
            self._holds.give_back()
            raise

    def observed(self, result: Any) -> Any:
        """Name the holds after the batch that `post` returned. Return it."""
        when_read(result, lambda batch: self._holds.name_after(part_of(batch, "id")))
        return result
