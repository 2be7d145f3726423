"""Which servers may be reached through a proxy."""

from urllib.parse import urlsplit

_LOOPBACK_HOSTS = frozenset({"127.0.0.1", "localhost", "::1"})


def may_use_proxy(url: str) -> bool:
    """Return False for loopback URLs: a proxy cannot reach them, and must not see their keys."""
    return urlsplit(url).hostname not in _LOOPBACK_HOSTS
