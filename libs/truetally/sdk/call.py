"""One request's row. It is recorded once, when both the answer and the baseline are in."""

import atexit
import os
import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeAlias

from truetally.background import EXIT_SECONDS
from truetally.compactions import record_compactions
from truetally.counting import TokenCounter, Vocabulary
from truetally.recorder import Recorder
from truetally_core.formats.provider_usage import billed_fields, compactions
from truetally_core.rows import MAX_COUNT, is_identifier

Body: TypeAlias = dict[str, Any]
# An async client may be given an async edit.
Edit: TypeAlias = Callable[[Body], Body | Awaitable[Body]]


@dataclass(frozen=True, slots=True)
class Metering:
    recorder: Recorder
    edit: Edit
    labels: dict[str, object]
    may_probe: bool
    counter: Callable[[Vocabulary], TokenCounter]


@dataclass(frozen=True, slots=True)
class Baseline:
    """The original's size, or else how much larger it is than what was sent. Neither: a hole."""

    method: str = "provider"
    tokens: int | None = None
    extra_tokens: int | None = None


class Call:
    def __init__(self, metering: Metering) -> None:
        self.fields: dict[str, object] = {**metering.labels, "ts": datetime.now(UTC)}
        self.recorder = metering.recorder
        self.recorded = threading.Event()
        # The thread whose event loop runs the probe, and which therefore cannot wait for it.
        self.loop_thread: int | None = None
        self._billed: dict[str, int] | None = None
        self._compactions: list[dict[str, int]] = []
        self._baseline: Baseline | None = None
        self._process = os.getpid()
        self._lock = threading.RLock()

    def fail_open(self, reason: str, cause: str) -> None:
        self.fields |= {"fail_open": True, "fail_open_reason": reason}
        self.recorder.warnings.once(f"the edit {cause}, so the original request was sent")

    def name_model(self, model: object) -> None:
        if is_identifier(model):
            self.fields["model"] = model

    def answered(self, usage: object) -> None:
        """With no usage the row is unanswered, and saves nothing. Only the first word counts."""
        if os.getpid() != self._process:
            return
        with self._lock:
            if self._billed is not None:
                return
            try:
                self._billed = billed_fields(usage)
                self._compactions = compactions(usage)
                if self._compactions:
                    # Nothing tells the provider's cut from the tool's saving.
                    self._baseline = Baseline()
            except ValueError:
                self._billed = self._billed or {"billed_input_tokens": 0}
            _awaiting_baseline.add(self)
            self._record_if_whole()

    def sized(self, baseline: Baseline) -> None:
        with self._lock:
            if self._baseline is None:
                self._baseline = baseline
                self._record_if_whole()

    def _record_if_whole(self) -> None:
        billed, baseline = self._billed, self._baseline
        if billed is None or baseline is None:
            return
        tokens = baseline.tokens
        sent = sum(
            billed.get(f"billed_{b}_tokens", 0) for b in ("input", "cache_read", "cache_write")
        )
        if sent and baseline.extra_tokens is not None:
            tokens = sent + baseline.extra_tokens
        # A nonsensical count must not cost the row its billed usage.
        if type(tokens) is int and 0 < tokens <= MAX_COUNT:
            self.fields["counterfactual_input_tokens"] = tokens
        request_id = self.recorder.record({**self.fields, **billed, "method": baseline.method})
        record_compactions(self.recorder, self._compactions, self.fields, request_id)
        _awaiting_baseline.discard(self)
        self.recorded.set()


_awaiting_baseline: set[Call] = set()


def wait_for_probes(
    recorder: Recorder | None, timeout_seconds: float, *, then_give_up: bool = False
) -> bool:
    """True once each answered call is recorded. Giving up records the rest as holes."""
    deadline = time.monotonic() + timeout_seconds
    calls = [call for call in _awaiting_baseline.copy() if recorder in (None, call.recorder)]
    for call in calls:
        if call.loop_thread != threading.get_ident():
            call.recorded.wait(deadline - time.monotonic())
        if then_give_up:
            call.sized(Baseline())
    return all(call.recorded.is_set() for call in calls)


# Registered after the background thread's own hook, so it runs before that one.
atexit.register(wait_for_probes, None, EXIT_SECONDS, then_give_up=True)
os.register_at_fork(after_in_child=_awaiting_baseline.clear)
