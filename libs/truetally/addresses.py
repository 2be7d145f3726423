"""Validate a server's URL, for both the client and the command line."""

from urllib.parse import urlsplit

import httpx

_DEFAULT_PORTS = {"http": 80, "https": 443}


def server_url(text: str) -> str:
    """Return the URL in normal form, so that ledgers can be matched to servers by it.

    Raises a `ValueError` that does not repeat the text, which may hold a password.
    """
    try:
        parts = urlsplit(text)
        has_default_port = parts.port == _DEFAULT_PORTS[parts.scheme]
        is_address = text.isprintable() and " " not in text and bool(httpx.URL(text).host)
    except (ValueError, KeyError, httpx.InvalidURL):
        is_address = False
    if not is_address:
        raise ValueError("must be an address such as https://meter.example.com")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("must have no user name, password, query or fragment")
    host = parts.netloc.rpartition(":")[0] if has_default_port else parts.netloc
    return f"{parts.scheme}://{host.lower()}{parts.path.rstrip('/')}"
