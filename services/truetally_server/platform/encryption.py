"""Encrypt the secrets that are stored in the database, with AES-256-GCM."""

import secrets
from base64 import b64decode, b64encode
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from truetally_core.receipts.signing import decode_key_bytes
from truetally_server.platform.errors import StartupError, Unavailable
from truetally_server.platform.secret_values import split_secrets

# A stored value without it is in the clear, as release 0.1.0 left it.
PREFIX = "aes256gcm:"
HOW_TO_MAKE = "`openssl rand -hex 32` makes one"
_KEY_BYTES = 32
_NONCE_BYTES = 12


class WrongSecretKey(Unavailable):
    """None of this replica's keys decrypts a value. Another replica may have the key already."""

    def __init__(self) -> None:
        detail = "This replica's TRUETALLY_SECRET_KEY cannot decrypt a stored secret."
        super().__init__("wrong_secret_key", detail)


class Cipher:
    """Encrypts with the first key of `TRUETALLY_SECRET_KEY`, and decrypts with any of them.

    A value's `place` names its column and row. It decrypts only in that place, so a secret cannot
    be copied into a column that the API shows.
    """

    def __init__(self, secret_key: str | None) -> None:
        self._keys = [AESGCM(_parse_key(text)) for text in split_secrets(secret_key)]
        if not self._keys:
            raise StartupError(f"TRUETALLY_SECRET_KEY is not set; {HOW_TO_MAKE}.")

    def encrypt(self, text: str, place: str) -> str:
        """Return a text as it is stored."""
        nonce = secrets.token_bytes(_NONCE_BYTES)
        encrypted = self._keys[0].encrypt(nonce, text.encode(), place.encode())
        return PREFIX + b64encode(nonce + encrypted).decode()

    def decrypt(self, stored: str, place: str) -> str:
        """Return the text of a stored value, or raise `WrongSecretKey`."""
        for key in self._keys:
            if (text := _decrypt(key, stored, place)) is not None:
                return text
        raise WrongSecretKey

    def is_current(self, stored: str, place: str) -> bool:
        """Return whether a stored value is encrypted with the first key."""
        return _decrypt(self._keys[0], stored, place) is not None


def _decrypt(key: AESGCM, stored: str, place: str) -> str | None:
    with suppress(InvalidTag, ValueError):
        content = b64decode(stored.removeprefix(PREFIX))
        return key.decrypt(content[:_NONCE_BYTES], content[_NONCE_BYTES:], place.encode()).decode()
    return None


def _parse_key(text: str) -> bytes:
    with suppress(ValueError):
        if len(key := decode_key_bytes(text)) == _KEY_BYTES:
            return key
    raise StartupError(
        "TRUETALLY_SECRET_KEY must be 32 bytes in base64 or hex, or several such keys with commas "
        f"between them; {HOW_TO_MAKE}."
    )
