"""Find the server and a credential, call its API, and turn errors into one-line failures."""

import functools
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import click
import httpx

from truetally.addresses import server_url
from truetally_cli.display import printable
from truetally_cli.errors import Exit, Failure
from truetally_cli.local.discovery import find_local_server
from truetally_core.proxies import may_use_proxy
from truetally_server.platform.secret_values import (
    UnusableSecret,
    secret_from_environment,
    split_secrets,
)

DEFAULT_URL = "http://127.0.0.1:8080"
PAGE_ITEMS = 200
TIMEOUT_SECONDS = 120
# The server refuses with these before it does any work, so any request can be sent again.
_BUSY_CODES = ("too_many_readers", "overloaded")
BUSY_PAUSE_SECONDS = 1
_EXITS = {
    400: Exit.USAGE,
    401: Exit.NOT_ALLOWED,
    403: Exit.NOT_ALLOWED,
    404: Exit.NOT_FOUND,
    422: Exit.USAGE,
    429: Exit.UNAVAILABLE,
}

# Entries that are None are left out.
Query = Mapping[str, Any]


class ApiError(Failure):
    """An error response from the server. `code` comes from its problem document, if any."""

    def __init__(self, message: str, status: int, code: str | None) -> None:
        super().__init__(printable(message), _exit_for(status, code))
        self.status = status
        self.code = code


def _exit_for(status: int, code: str | None) -> Exit:
    # The status is 422 because the plan is named in the body, but the plan was still not found.
    if code == "unknown_plan":
        return Exit.NOT_FOUND
    return Exit.UNAVAILABLE if status >= 500 else _EXITS.get(status, Exit.FAILED)


def path(*segments: object) -> str:
    """Build an API path from quoted segments: `path("teams", "a")` is `/v1/teams/a`."""
    quoted = [quote(str(segment), safe="", errors="surrogateescape") for segment in segments]
    if "" in quoted:
        raise Failure("A name or id is empty.", Exit.USAGE)
    # Bare dots would be read as a step up the path.
    return "/v1/" + "/".join(q if q.strip(".") else q.replace(".", "%2E") for q in quoted)


class Api:
    """An HTTP client for the server. Every error is raised as a `Failure`."""

    def __init__(self, url: str, key: str | None, timeout_seconds: float = TIMEOUT_SECONDS) -> None:
        self.url = url
        self.key = key
        self._patience_seconds = min(timeout_seconds, TIMEOUT_SECONDS) / 4
        self._http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout_seconds, connect=min(5, timeout_seconds)),
            trust_env=may_use_proxy(url),
        )

    def close(self) -> None:
        """Close the client's connections."""
        self._http.close()

    def get(self, path: str, query: Query | None = None) -> Any:
        """Send a GET request and return the decoded response."""
        return self.call("GET", path, query=query)

    def put(self, path: str, body: object) -> Any:
        """Send a PUT request and return the decoded response."""
        return self.call("PUT", path, body)

    def post(self, path: str, body: object = None) -> Any:
        """Send a POST request and return the decoded response."""
        return self.call("POST", path, body)

    def delete(self, path: str) -> Any:
        """Send a DELETE request and return the decoded response."""
        return self.call("DELETE", path)

    def call(self, method: str, path: str, body: object = None, query: Query | None = None) -> Any:
        """Send a request and return the decoded response, or None if it has no body."""
        with self.stream(path, query, method=method, body=body) as response:
            if not response.read():
                return None
            try:
                return response.json()
            except ValueError:
                raise Failure(
                    self._wrong_server_message("with no JSON"), Exit.UNAVAILABLE
                ) from None

    def items(self, path: str, query: Query | None = None) -> Iterator[Any]:
        """Yield every item of a paged list, fetching each page when it is reached."""
        cursor = None
        while True:
            page = self.get(path, {"limit": PAGE_ITEMS, **(query or {}), "cursor": cursor})
            yield from page["items"]
            if (cursor := page["next"]) is None:
                return

    @contextmanager
    def stream(
        self, path: str, query: Query | None = None, *, method: str = "GET", body: object = None
    ) -> Iterator[httpx.Response]:
        """Yield a successful response to read from. An error while reading is a `Failure` too.

        While the server is busy, the request is sent again for a part of the timeout.
        """
        params = {name: value for name, value in (query or {}).items() if value is not None}
        sent: dict[str, Any] = {"content" if isinstance(body, bytes) else "json": body}
        gives_up_at = time.monotonic() + self._patience_seconds
        try:
            while True:
                with self._http.stream(method, path, params=params, **sent) as response:
                    if response.is_success:
                        yield response
                        return
                    response.read()
                error = self._api_error(response)
                if error.code not in _BUSY_CODES or time.monotonic() > gives_up_at:
                    raise error
                time.sleep(BUSY_PAUSE_SECONDS)
        except httpx.RequestError as cause:
            raise self._unreachable(cause) from None
        except UnicodeEncodeError:
            raise Failure("An argument is not valid UTF-8.", Exit.USAGE) from None

    @functools.cached_property
    def me(self) -> dict[str, Any]:
        """Return the caller's `{team, member, scopes}`. The operator's team is None."""
        return dict(self.get(path("me")))

    def team(self, given: str | None) -> str:
        """Return the team that the user named, or else the key's own."""
        team = self.me["team"] if given is None else given
        if team is None:
            message = "Name a team: the operator token has none. `truetally team list` shows them."
            raise Failure(message, Exit.USAGE)
        return str(team)

    def _api_error(self, response: httpx.Response) -> ApiError:
        status = response.status_code
        try:
            problem = response.json()
            code, message = str(problem["code"]), str(problem["detail"]).rstrip(".") + "."
        except (ValueError, LookupError, TypeError):
            return ApiError(
                self._wrong_server_message(f"{status} {response.reason_phrase}"), status, None
            )
        if status == 401 and code != "key_expired":
            message += (
                f" Check that --key or TRUETALLY_KEY is a key of {self.url}."
                if self.key
                else " Pass --key, or set TRUETALLY_KEY or TRUETALLY_OPERATOR_TOKEN."
            )
        elif code == "not_found" and b"%2F" in response.url.raw_path.partition(b"?")[0]:
            message = "That name cannot contain a slash."
        elif code == "not_found":
            message = self._wrong_server_message("that it has no such route")
        elif code == "missing_scope":
            message += " Pass it as --key; with no --key or TRUETALLY_KEY, the operator's is used."
        elif wait := response.headers.get("Retry-After"):
            message += f" Try again in {wait} s."
        return ApiError(message, status, code)

    def _wrong_server_message(self, answer: str) -> str:
        return f"{self.url} answered {answer}. Check that --url or TRUETALLY_URL names the server."

    def _unreachable(self, error: httpx.RequestError) -> Failure:
        cause = str(error).rstrip(".") or type(error).__name__
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            remedy = "Start it with `truetally serve`, or set --url or TRUETALLY_URL"
            message = f"Cannot reach the server at {self.url} ({cause}). {remedy}."
        else:
            message = f"The answer from {self.url} broke off ({cause}). Try again."
        return Failure(printable(message), Exit.UNAVAILABLE)


def connect(url: str | None, key: str | None, timeout_seconds: float = TIMEOUT_SECONDS) -> Api:
    """Return a client configured from the flags, else the environment, else the local server."""
    url = _first(url, os.environ.get("TRUETALLY_URL"))
    key = _first(key, os.environ.get("TRUETALLY_KEY")) or _operator_token()
    url = url and _checked_url(url)
    if not (url and key):
        local = find_local_server()
        if local is not None and url in (None, _checked_url(local.url)):
            url, key = _checked_url(local.url), key or local.operator_token
    if key and not (key.isascii() and key.isprintable()):
        raise Failure("The key contains invalid characters. Copy it again.", Exit.USAGE)
    return Api(url or DEFAULT_URL, key, timeout_seconds)


def connection_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--url` and `--key` to a command that calls `connect` itself."""
    key_help = "A team key or an operator's token. [default: TRUETALLY_KEY]"
    url_help = "The server. [default: TRUETALLY_URL, or the local server]"
    command = click.option("--key", metavar="KEY", help=key_help)(command)
    return click.option("--url", metavar="URL", help=url_help)(command)


def pass_api(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--url` and `--key` to a command, and pass it an `Api` as `api`."""

    @functools.wraps(command)
    def connected(*args: Any, url: str | None, key: str | None, **kwargs: Any) -> Any:
        api = connect(url, key)
        click.get_current_context().call_on_close(api.close)
        return command(*args, api=api, **kwargs)

    return connection_options(connected)


def _operator_token() -> str | None:
    """Return the first of the operator tokens that a server would take from this environment."""
    try:
        return _first(*split_secrets(secret_from_environment("TRUETALLY_OPERATOR_TOKEN")))
    except UnusableSecret as error:
        raise Failure(str(error), Exit.USAGE) from None


def _first(*values: str | None) -> str | None:
    return next((value.strip() for value in values if value and value.strip()), None)


def _checked_url(url: str) -> str:
    try:
        return server_url(url)
    except ValueError as error:
        raise Failure(f"--url or TRUETALLY_URL {error}.", Exit.USAGE) from None
