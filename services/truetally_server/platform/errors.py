"""Errors meant for people."""

_MAX_NAME_CHARACTERS = 128


class StartupError(Exception):
    """The service cannot start. The message says why and holds no secret."""


class Problem(Exception):
    """A refusal, sent as an RFC 9457 document. `code` is stable; `detail` is for people."""

    def __init__(
        self, status: int, code: str, detail: str, retry_after_seconds: int | None = None
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code
        self.detail = detail
        self.retry_after_seconds = retry_after_seconds


class Unavailable(Problem):
    """A 503: the request may succeed if it is sent again."""

    def __init__(
        self,
        code: str = "database_unavailable",
        detail: str = "The database did not answer. Try again; sending a row twice is safe.",
    ) -> None:
        super().__init__(503, code, detail, retry_after_seconds=1)


def not_found(thing: str, name: str | int | None = None) -> Problem:
    """Return a 404. `name` is what was asked for, and is shortened and escaped."""
    named = "" if name is None else f": {str(name)[:_MAX_NAME_CHARACTERS]!r}"
    return Problem(404, f"{thing.replace(' ', '_')}_not_found", f"There is no such {thing}{named}.")


def name_taken(thing: str, other: str) -> Problem:
    """Return a 409 for a new name that differs from another only in case."""
    detail = f"name: the {thing} {other} exists, and names must differ by more than their case"
    return Problem(409, "name_taken", detail)


def invalid(field: str, rule: str) -> Problem:
    """Return a 422 that names a field and the rule that it breaks."""
    return Problem(422, "invalid_request", f"{field}: {rule}")


def internal_error() -> Problem:
    """Return the answer to a request that failed through a fault of the server."""
    return Problem(500, "internal_error", "The server's log has the cause.")
