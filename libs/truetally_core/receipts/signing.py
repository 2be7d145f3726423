"""Ed25519 keys, and signatures over a document's canonical JSON (RFC 8785)."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from hashlib import sha256

import rfc8785
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key, load_pem_public_key

from truetally_core.receipts.documents import Document, VerificationError
from truetally_core.receipts.layouts import FORMAT, LAYOUTS

KEY_FORMS = "an Ed25519 key: 32 bytes in base64 or hex, or PEM with no password"


def parse_private_key(text: str) -> Ed25519PrivateKey:
    """Parse a private key, or raise a ValueError that quotes no part of the text."""
    try:
        key = (
            load_pem_private_key(_pem(text), None)
            if "-----" in text
            else Ed25519PrivateKey.from_private_bytes(decode_key_bytes(text))
        )
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise ValueError(f"must be the private half of {KEY_FORMS}")
    return key


def parse_public_key(text: str) -> Ed25519PublicKey:
    """Parse a public key, or raise a ValueError."""
    try:
        key = (
            load_pem_public_key(_pem(text))
            if "-----" in text
            else Ed25519PublicKey.from_public_bytes(decode_key_bytes(text))
        )
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise ValueError(f"must be the public half of {KEY_FORMS}")
    return key


def _pem(text: str) -> bytes:
    # One-line environment files spell a line break as backslash and n.
    return text.replace("\\n", "\n").encode()


def decode_key_bytes(text: str) -> bytes:
    """Return the bytes of a 32-byte key in hex or base64, or raise a ValueError."""
    text = text.strip()
    if len(text) == 64:
        return bytes.fromhex(text)
    return b64decode(text.rstrip("=") + "=", altchars=b"-_", validate=True)


def private_key_text(key: Ed25519PrivateKey) -> str:
    """Return a private key in base64."""
    return b64encode(key.private_bytes_raw()).decode()


def public_key_text(key: Ed25519PublicKey) -> str:
    """Return a public key in base64."""
    return b64encode(key.public_bytes_raw()).decode()


def key_id(key: Ed25519PublicKey) -> str:
    """Return the id by which documents name a key."""
    return f"sig_{sha256(key.public_bytes_raw()).hexdigest()[:16]}"


def canonical(document: Document) -> bytes:
    """Return a document's canonical JSON, which is what gets signed."""
    return rfc8785.dumps(document)


def sign(document: Document, key: Ed25519PrivateKey) -> Document:
    """Return the document with its `key_id` and `signature`."""
    named = document | {"key_id": key_id(key.public_key())}
    return named | {"signature": key.sign(canonical(named)).hex()}


def check_signature(document: Document, trusted: Iterable[Ed25519PublicKey]) -> None:
    """Raise `VerificationError` unless one of these keys signed exactly this document."""
    signed = dict(document)
    signature = signed.pop("signature", None)
    key = next((key for key in trusted if key_id(key) == signed.get("key_id")), None)
    if key is None:
        named = str(signed.get("key_id"))[:64]
        raise VerificationError(f"names the key {named}, which is not a public key that you gave")
    try:
        # Upper case or spaces would decode to the same bytes, and an edit must never pass.
        if not (isinstance(signature, str) and re.fullmatch("[0-9a-f]{128}", signature)):
            raise InvalidSignature
        key.verify(bytes.fromhex(signature), canonical(signed))
    except (InvalidSignature, ValueError, RecursionError):
        raise VerificationError(
            "does not match its signature: it was changed after signing"
        ) from None
    number = signed.get("format")
    if type(number) is not int or number not in LAYOUTS:
        raise VerificationError(
            f"is in format {str(number)[:64]}, and this release reads formats up to {FORMAT}; "
            "upgrade truetally"
        )
