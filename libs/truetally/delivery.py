"""Talk to the server: post rows until each has a final outcome, and ask it questions."""

import copy
import random
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Literal, Self, TypeVar
from urllib.parse import quote, urlencode

import httpx
import msgspec

from truetally.hold import NO_ROOM, Hold
from truetally_core.bodies import MAX_ROWS
from truetally_core.proxies import may_use_proxy

FIRST_BACKOFF_SECONDS = 0.25
MAX_BACKOFF_SECONDS = 30.0
MAX_RETRY_AFTER_SECONDS = 300.0

_JSON, _JSON_LINES = "application/json", "application/x-ndjson"

T = TypeVar("T")
# The shared generator belongs to the host program, which may have seeded it.
_jitter = random.SystemRandom()


class Problem(msgspec.Struct, frozen=True):
    """A line that was not stored. `index` is its place among the lines given to `send`."""

    index: int
    outcome: Literal["conflict", "rejected"]
    request_id: str | None = None
    code: str | None = None
    field: str | None = None
    detail: str | None = None


class Report(msgspec.Struct, frozen=True):
    """The server's outcomes for a batch. Every line that `problems` does not name is stored."""

    accepted: int
    duplicate: int
    conflict: int
    rejected: int
    problems: tuple[Problem, ...] = ()
    # Whether a hard limit or a stop applies to the team. None if the server did not say.
    enforced: bool | None = None

    @property
    def lines(self) -> int:
        return self.accepted + self.duplicate + self.conflict + self.rejected

    def followed_by(self, later: "Report") -> "Report":
        """Return one report for these lines and those that were sent after them."""
        moved = (msgspec.structs.replace(p, index=p.index + self.lines) for p in later.problems)
        return Report(
            self.accepted + later.accepted,
            self.duplicate + later.duplicate,
            self.conflict + later.conflict,
            self.rejected + later.rejected,
            (*self.problems, *moved),
            self.enforced if later.enforced is None else later.enforced,
        )


class HoldAnswer(msgspec.Struct, frozen=True):
    """The server's decision on a hold."""

    granted: bool
    enforced: bool
    reason: str | None = None
    blocked_by: tuple[str, ...] = ()
    expires_at: str | None = None

    @property
    def lacks_room(self) -> bool:
        return self.reason in NO_ROOM

    def as_hold(self, request_id: str) -> Hold:
        """Return the decision as the client's callers get it."""
        is_held = self.expires_at is not None
        return Hold(request_id, self.granted, self.reason, self.blocked_by, is_held)


class Identity(msgspec.Struct, frozen=True):
    """A key's team, member and scopes. The operator's token has no team."""

    team: str | None
    member: str | None = None
    scopes: tuple[str, ...] = ()


class ServerTimes(msgspec.Struct, frozen=True):
    """The server's two clocks, and when the key's team was made, in Unix seconds."""

    now: float
    database_now: float
    team_created_at: float


class Undelivered(Exception):
    """Some lines have no outcome. Sending them all again is safe."""


class Refused(Undelivered):
    """The server refused the request. Retrying cannot help until the key or URL is corrected."""

    def __init__(self, message: str, status: int, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code


class Unavailable(Undelivered):
    """The server gave no usable answer in the time allowed, or `stop` was called."""

    def __init__(
        self, message: str, retry_after_seconds: float = 0, status: int | None = None
    ) -> None:
        super().__init__(message)
        # None if there was no answer at all.
        self.status = status
        self.retry_after_seconds = retry_after_seconds


class _Succession(msgspec.Struct):
    same_holder: bool


class _ErrorDocument(msgspec.Struct):
    code: str
    detail: str = ""


class Sender:
    """Sends rows to a server, with retries. Safe to share between threads.

    A call gives up after `patience_seconds` of failures in a row, or never if that is None.
    By default, waiting out a rate limit is not a failure. `on_retry` gets each cause and wait.
    """

    def __init__(
        self,
        url: str,
        key: str,
        *,
        patience_seconds: float | None = None,
        timeout_seconds: float = 30.0,
        waits_out_rate_limit: bool = True,
        on_retry: Callable[[str, float], None] = lambda cause, wait_seconds: None,
    ) -> None:
        self._url = url
        self._patience_seconds = patience_seconds
        self._on_retry = on_retry
        self._waits_out_rate_limit = waits_out_rate_limit
        self._headers: dict[str, str] = {}
        self._stopped = threading.Event()
        self._http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"},
            timeout=timeout_seconds,
            trust_env=may_use_proxy(url),
        )

    def for_team(self, team: str | None) -> Self:
        """Return a sender that names a team, and shares this one's connections.

        It does not wait out that team's rate limit, which would hold up the other teams.
        """
        if team is None:
            return self
        sender = copy.copy(self)
        sender._headers, sender._waits_out_rate_limit = {"Truetally-Team": team}, False
        return sender

    def hold(self, team: str, fields: Mapping[str, object]) -> HoldAnswer:
        """Ask for a hold."""
        return self._exchange("POST", f"/v1/teams/{team}/holds", fields, HoldAnswer)

    def quota(self, team: str, query: Mapping[str, str]) -> dict[str, Any]:
        """Return a team's quota."""
        path = f"/v1/teams/{team}/quota?{urlencode(query)}"
        return self._exchange("GET", path, None, dict[str, Any])

    def report_unchecked_calls(self, calls: int) -> None:
        """Tell the server how many calls went on with no answer to their holds."""
        self._exchange("POST", "/v1/me/unchecked-calls", {"calls": calls}, dict[str, Any])

    def identify(self) -> Identity:
        """Return the key's team, member and scopes."""
        return self._request("GET", "/v1/me", None, lambda answer: _decode(answer, Identity))

    def times(self) -> ServerTimes | None:
        """Tell the server our time and return its own. None if the server has no such route."""
        path = f"/v1/me/times?clock={time.time():.3f}"
        try:
            return self._request("GET", path, None, lambda answer: _decode(answer, ServerTimes))
        except Refused as error:
            if error.status != 404 or error.code == "team_not_found":
                raise
            return None

    def succeeds(self, key_id: str, named_team: str | None = None) -> bool:
        """Return whether that key has the same team and member as this one."""
        path = f"/v1/me/succeeds/{quote(key_id, safe='')}"
        if named_team:
            path += f"?{urlencode({'team': named_team})}"
        return self._request("GET", path, None, lambda a: _decode(a, _Succession)).same_holder

    def send(self, lines: Sequence[bytes]) -> Report:
        """Send lines and return their outcomes, or raise `Undelivered`.

        Each line is one JSON object, with or without its line ending.
        """
        if not lines:
            return Report(0, 0, 0, 0)
        if len(lines) <= MAX_ROWS:
            body = b"\n".join(lines)
            result = self._request(
                "POST", "/v1/events", body, lambda a: _read_report(a, len(lines))
            )
            if isinstance(result, Report):
                return result
            if len(lines) == 1:
                problem = Problem(0, "rejected", code=result.code, detail=result.detail)
                return Report(0, 0, 0, 1, (problem,))
        half = len(lines) // 2
        return self.send(lines[:half]).followed_by(self.send(lines[half:]))

    def stop(self) -> None:
        """End every wait, in any thread, with `Unavailable`."""
        self._stopped.set()

    def close(self) -> None:
        """Stop, and close the connections."""
        self.stop()
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _exchange(
        self, method: str, path: str, fields: Mapping[str, object] | None, kind: type[T]
    ) -> T:
        body = None if fields is None else msgspec.json.encode(fields)
        return self._request(
            method, path, body, lambda a: _decode(a, kind) if a.is_success else None, _JSON
        )

    def _request(
        self,
        method: str,
        path: str,
        body: bytes | None,
        read: Callable[[httpx.Response], T | None],
        content_type: str = _JSON_LINES,
    ) -> T:
        headers = self._headers | {"Content-Type": content_type}
        failing_since = time.monotonic()
        backoff = backoff_seconds()
        while not self._stopped.is_set():
            wait_seconds, retry_after_seconds = next(backoff), 0.0
            status = None
            try:
                answer = self._http.request(method, path, content=body, headers=headers)
            except httpx.RequestError as error:
                cause = f"{self._url} did not answer ({str(error) or type(error).__name__})"
            else:
                if (result := read(answer)) is not None:
                    return result
                status = answer.status_code
                cause = f"{self._url} answered {_describe(answer)}"
                if 300 <= status < 500 and status not in (408, 429):
                    document = _decode(answer, _ErrorDocument)
                    raise Refused(cause, status, document.code if document else None)
                retry_after_seconds = _retry_after_seconds(answer)
                wait_seconds += retry_after_seconds
                if status == 429 and self._waits_out_rate_limit:
                    failing_since = time.monotonic() + wait_seconds
            if self._patience_seconds is not None:
                left_seconds = failing_since + self._patience_seconds - time.monotonic()
                if left_seconds <= 0:
                    raise Unavailable(cause, retry_after_seconds, status)
                wait_seconds = min(wait_seconds, left_seconds)
            self._on_retry(cause, wait_seconds)
            self._stopped.wait(wait_seconds)
        raise Unavailable("sending was stopped")


def backoff_seconds() -> Iterator[float]:
    """Yield growing random waits, so that clients do not all retry at the same moment."""
    ceiling_seconds = FIRST_BACKOFF_SECONDS
    while True:
        yield _jitter.uniform(0, ceiling_seconds)
        ceiling_seconds = min(2 * ceiling_seconds, MAX_BACKOFF_SECONDS)


def _read_report(answer: httpx.Response, lines: int) -> Report | _ErrorDocument | None:
    """Return a report on every line, or an error that calls for a smaller batch, or None."""
    status = answer.status_code
    if status in (200, 207, 409, 422) and (report := _decode(answer, Report)):
        named = {problem.index for problem in report.problems if 0 <= problem.index < lines}
        if report.lines == lines and len(named) == report.conflict + report.rejected:
            return report
    error = _decode(answer, _ErrorDocument)
    if status == 413 and lines > 1:
        # A proxy's limit can be lower than the server's.
        return error or _ErrorDocument("body_too_large")
    if error and error.code in ("body_too_large", "invalid_json"):
        return error
    return error if error and error.code == "batch_over_rate_limit" and lines > 1 else None


def _decode(answer: httpx.Response, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(answer.content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def _describe(answer: httpx.Response) -> str:
    if error := _decode(answer, _ErrorDocument):
        text = f"{error.code}: {error.detail.rstrip('.')}"
    elif answer.is_redirect:
        text = f"with a redirect to {answer.headers.get('Location')}"
    else:
        text = "but not as a Truetally server does"
    return f"{answer.status_code} {''.join(filter(str.isprintable, text[:300]))}"


def _retry_after_seconds(answer: httpx.Response) -> float:
    value = answer.headers.get("Retry-After", "")
    if value.isdecimal():
        seconds = float(value)
    else:
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(value)) else 0
    return min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS)
