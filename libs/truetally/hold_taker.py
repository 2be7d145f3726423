"""Ask the server for holds within a time limit, and only while a hard limit or a stop applies."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from truetally.delivery import HoldAnswer, Refused, Sender, Undelivered
from truetally.errors import ConfigurationError, QuotaUnavailable
from truetally.hold import Hold
from truetally.recorder import Recorder

MAX_THREADS = 64
# After so many failures in a row, calls stop waiting for the server, except one in each pause.
FAILURES_BEFORE_PAUSE = 3
PAUSE_SECONDS = 2.0
QUOTA_TIMEOUT_SECONDS = 10.0


@dataclass(slots=True)
class _Attempt:
    """One hold on its way. The caller may stop waiting before the thread that asks is done."""

    body: Mapping[str, Any]
    answer: HoldAnswer | None = None
    done: "Future[None]" = field(default_factory=Future)


class HoldTaker:
    """Takes holds for all of a client's teams. It asks in threads, so every wait is bounded."""

    def __init__(self, url: str, key: str, timeout_seconds: float) -> None:
        self._url, self._key, self.timeout_seconds = url, key, timeout_seconds
        self._threads = ThreadPoolExecutor(MAX_THREADS, "truetally-hold")
        # By team, since one team's trouble must not switch off another's limits.
        self._failures: dict[str | None, int] = {}
        self._paused_until: dict[str | None, float] = {}
        self._sender = self._new_sender(self.timeout_seconds)

    def take(self, recorder: Recorder, body: Mapping[str, Any], *, strict: bool = False) -> Hold:
        """Return the server's decision on a hold, or grant it unchecked if none comes in time.

        With `strict`, a hold that the server calls invalid raises `ConfigurationError`.
        """
        attempt = self._start(recorder, body)
        wait([attempt.done], self.timeout_seconds)
        error = attempt.done.exception() if attempt.done.done() else None
        if strict and isinstance(error, Refused) and error.status == 422:
            raise ConfigurationError(str(error))
        return self._conclude(recorder, attempt)

    async def take_async(
        self,
        recorder: Recorder,
        body: Mapping[str, Any],
        seconds_left: float | None = None,
        refusal: HoldAnswer | None = None,
    ) -> Hold:
        """Do as `take` does, without blocking the event loop.

        A caller that has asked once gives its time left, and a refusal to stand if none follows.
        """
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            # The SDKs also run under trio.
            return self.take(recorder, body)
        attempt = self._start(recorder, body, refusal)
        seconds = self.timeout_seconds if seconds_left is None else seconds_left
        done = asyncio.wrap_future(attempt.done)
        done.add_done_callback(lambda _: done.cancelled() or done.exception())
        try:
            await asyncio.wait([done], timeout=seconds)
        except asyncio.CancelledError:
            self._release_when_done(recorder, attempt)
            raise
        finally:
            # So that a late answer does not call into a loop that has closed.
            done.cancel()
        return self._conclude(recorder, attempt)

    def release(self, recorder: Recorder, body: Mapping[str, Any]) -> None:
        """Give back, without waiting, a hold for which no row will come."""
        self.renew(recorder, {**body, "ttl_seconds": 1})

    def renew(self, recorder: Recorder, body: Mapping[str, Any]) -> None:
        """Ask again, without waiting, for a hold that was granted."""
        self._submit(partial(self._ask, recorder, body))

    def release_once_shipped(
        self, recorder: Recorder, bodies: Iterable[Mapping[str, Any]], seconds: float
    ) -> None:
        """Give holds back, without waiting, if the rows so far are shipped within this time."""

        def release() -> None:
            if recorder.flush(seconds):
                for body in bodies:
                    self.release(recorder, body)

        self._submit(release)

    def is_answering(self, recorder: Recorder) -> bool:
        """Return whether the server answered the team's latest hold."""
        return recorder.team not in self._failures

    def without_answer(
        self, recorder: Recorder, body: Mapping[str, Any], error: BaseException | None = None
    ) -> Hold:
        """Count a hold that got no answer, and return it as granted but unchecked."""
        # A refusal of one malformed hold says nothing about the next.
        if not isinstance(error, Refused):
            self._failures[recorder.team] = self._failures.get(recorder.team, 0) + 1
        recorder.note_unchecked_call(str(error or "the server gave no answer in time"))
        return Hold(body["request_id"], unchecked=True)

    def quota(self, recorder: Recorder, query: Mapping[str, str]) -> dict[str, Any]:
        """Return the team's quota, or raise `QuotaUnavailable`."""
        try:
            with self._new_sender(QUOTA_TIMEOUT_SECONDS) as sender:
                return sender.quota(self._team_name(recorder, sender), query)
        except Undelivered as error:
            raise QuotaUnavailable(f"The quota could not be read: {error}.") from None

    def _new_sender(self, timeout_seconds: float) -> Sender:
        return Sender(
            self._url,
            self._key,
            patience_seconds=0,
            timeout_seconds=timeout_seconds,
            waits_out_rate_limit=False,
        )

    def _submit(self, work: Callable[[], Any]) -> "Future[Any]":
        try:
            return self._threads.submit(work)
        except RuntimeError:
            # Python is shutting down and starts no thread, but a call made now still has limits.
            return _run_now(work)

    def _start(
        self, recorder: Recorder, body: Mapping[str, Any], refusal: HoldAnswer | None = None
    ) -> _Attempt:
        attempt, team, now = _Attempt(body, refusal), recorder.team, time.monotonic()
        if self._failures.get(team, 0) >= FAILURES_BEFORE_PAUSE:
            if now < self._paused_until.get(team, 0):
                attempt.done.set_result(None)
                return attempt
            self._paused_until[team] = now + self.timeout_seconds + PAUSE_SECONDS
        attempt.done = self._submit(partial(self._decide, recorder, attempt))
        return attempt

    def _decide(self, recorder: Recorder, attempt: _Attempt) -> None:
        # Holds ask for the most that a call can use. Those of finished calls end with their rows.
        had_rows_waiting = recorder.has_unshipped_rows()
        attempt.answer = self._ask(recorder, attempt.body)
        if attempt.answer.lacks_room and (had_rows_waiting or recorder.has_unshipped_rows()):
            recorder.flush(self.timeout_seconds / 2)
            attempt.answer = self._ask(recorder, attempt.body)

    def _ask(self, recorder: Recorder, body: Mapping[str, Any]) -> HoldAnswer:
        try:
            answer = self._sender.hold(self._team_name(recorder, self._sender), body)
        except Refused as error:
            if error.code != "team_not_found":
                raise
            # A team that does not exist yet has no limit.
            answer = HoldAnswer(granted=True, enforced=False)
        self._failures.pop(recorder.team, None)
        recorder.set_enforced(answer.enforced)
        return answer

    def _team_name(self, recorder: Recorder, sender: Sender) -> str:
        if team := recorder.team_name() or sender.identify().team:
            return team
        raise Refused("the key has no team of its own; name one with for_team", 400)

    def _conclude(self, recorder: Recorder, attempt: _Attempt) -> Hold:
        was_done, answer = attempt.done.done(), attempt.answer
        if answer is not None:
            if not (answer.granted or was_done):
                self._release_when_done(recorder, attempt)
            return answer.as_hold(attempt.body["request_id"])
        attempt.done.cancel()
        error = attempt.done.exception() if was_done else None
        return self.without_answer(recorder, attempt.body, error)

    def _release_when_done(self, recorder: Recorder, attempt: _Attempt) -> None:
        """Give back a hold that is granted after its caller has given up the call."""

        def release(_: object) -> None:
            if attempt.answer and attempt.answer.granted:
                self.release(recorder, attempt.body)

        attempt.done.add_done_callback(release)


def _run_now(work: Callable[[], Any]) -> "Future[Any]":
    future: Future[Any] = Future()
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
    return future
