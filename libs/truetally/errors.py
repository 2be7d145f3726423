"""The errors that the library raises. Every other failure is logged, once."""

import logging

_log = logging.getLogger("truetally")
MAX_DISTINCT_WARNINGS = 100
_REFUSALS = {
    "member_cap": "it does not fit a hard limit of this member",
    "model_unpriced": "its model or tier has no price and a hard limit in dollars applies",
    "suspended": "the team is suspended",
    "cancelled": "the team is cancelled",
}


class ConfigurationError(ValueError):
    """A setting or an argument that can never work. Raised when things are set up, not later."""


class LimitReached(Exception):
    """A hard limit or a stop refused a call, which was therefore not sent to the provider.

    `reason` is that of the refused hold, and `blocked_by` names the limits as a quota does.
    """

    def __init__(self, reason: str | None, blocked_by: tuple[str, ...] = ()) -> None:
        super().__init__(reason, blocked_by)
        self.reason, self.blocked_by = reason, blocked_by

    def __str__(self) -> str:
        cause = _REFUSALS.get(self.reason or "", "it does not fit a hard limit")
        return f"The call was not made, because {cause} ({', '.join(self.blocked_by)})."


class QuotaUnavailable(Exception):
    """The server could not be reached, or would not show this key the quota."""


class Warnings:
    """Logs each distinct message once, so that a repeated fault cannot flood the log."""

    def __init__(self) -> None:
        self.latest: str | None = None
        self._seen: set[str] = set()

    def once(self, message: str, level: int = logging.WARNING) -> None:
        """Log the message unless it was logged before."""
        self.latest = message
        if message not in self._seen and len(self._seen) < MAX_DISTINCT_WARNINGS:
            self._seen.add(message)
            _log.log(level, "Truetally: %s", message)
