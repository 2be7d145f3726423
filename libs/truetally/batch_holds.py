"""Hold what a provider's batch can use, from its submission until its results are recorded.

The rows of a batch have the provider's ids, so they do not release its holds. There is one hold
for each model, named after the batch, so that whichever process reads the results can release it.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from truetally.estimates import estimate, hold_fields
from truetally.hold import hold_body, new_request_id
from truetally.recorder import Recorder
from truetally.sdk.endpoints import output_of
from truetally_core.expected_usage import BATCH, ExpectedUsage
from truetally_core.formats.usage_names import part_of
from truetally_core.rows import is_identifier

# A provider takes up to a day, and the results are read some time after that.
TTL_SECONDS = 48 * 3600
# Until a batch has its id, nobody else could release its holds if this process died.
_SUBMITTING_SECONDS = 1800
ENDED_STATUSES = ("completed", "failed", "expired", "cancelled")
_SHIPPING_SECONDS = 30.0


class BatchHolds:
    """The holds of one batch that is about to be submitted. Taking them blocks."""

    def __init__(self, recorder: Recorder, member: object, provider: object) -> None:
        self._recorder, self._member, self._provider = recorder, member, provider
        self._taker = recorder.runtime.hold_taker()
        self._taken: list[dict[str, Any]] = []

    def take(
        self, entries: Iterable[object] | None, model_of: Callable[[object], object] = lambda m: m
    ) -> None:
        """Hold what the requests can use, or raise `LimitReached` and hold nothing.

        With None, for requests that could not be read, it is refused only once a limit is reached.
        """
        if entries is None:
            self._recorder.note_unchecked_call("the file of a batch's requests could not be read")
        by_model = _usage_by_model(entries or (), model_of) or {None: ExpectedUsage()}
        for model, usage in by_model.items():
            fields = hold_fields(usage, model, self._provider) | {
                "ttl_seconds": _SUBMITTING_SECONDS
            }
            body = hold_body(new_request_id(), member=self._member, **fields)
            hold = self._taker.take(self._recorder, body)
            if not hold.granted:
                self.give_back()
                hold.raise_if_refused()
            self._taken.append(body)

    def name_after(self, batch_id: object) -> None:
        """Move the holds to the id that the provider gave the batch."""
        if is_identifier(batch_id):
            for number, body in enumerate(self._taken):
                moved = {"request_id": _hold_id(batch_id, number), "replaces": body["request_id"]}
                self._taker.renew(self._recorder, body | moved | {"ttl_seconds": TTL_SECONDS})
        self._taken.clear()

    def give_back(self) -> None:
        """Release the holds of a batch that was not submitted."""
        while self._taken:
            self._taker.release(self._recorder, self._taken.pop())


def release_batch(recorder: Recorder, batch_id: str, member: object, models: int = 1) -> None:
    """Release, without waiting, the holds of a batch once its recorded rows are shipped."""
    if recorder.needs_holds():
        nothing = {"member": member, "amounts": {"requests": 0}, "usage_only": True}
        holds = [hold_body(_hold_id(batch_id, n), **nothing) for n in range(max(1, models))]
        recorder.runtime.hold_taker().release_once_shipped(recorder, holds, _SHIPPING_SECONDS)


def _hold_id(batch_id: object, number: int) -> str:
    return f"{str(batch_id)[-120:]}/{number}"


def _usage_by_model(
    entries: Iterable[object], model_of: Callable[[object], object]
) -> dict[object, ExpectedUsage]:
    sums: dict[object, tuple[Counter[str], Counter[str]]] = {}
    for entry in entries:
        body = part_of(entry, "params") or part_of(entry, "body")
        if isinstance(body, dict):
            path = str(part_of(entry, "url") or "/responses").removeprefix("/v1")
            most = estimate(body, "text" if path == "/messages" else output_of(path))
            model = model_of(body.get("model"))
            counts, units = sums.setdefault(
                model if is_identifier(model) else None, (Counter(), Counter())
            )
            counts.update(requests=1, sent=most.input_tokens, written=most.output_tokens)
            units.update(most.units)
    return {
        model: ExpectedUsage(
            counts["sent"], counts["written"], 0, counts["requests"], BATCH, dict(units)
        )
        for model, (counts, units) in sums.items()
    }
