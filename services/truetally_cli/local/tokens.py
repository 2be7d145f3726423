"""Secrets kept in the data folder, each in a file of mode 600."""

import os
import secrets
import tempfile
from pathlib import Path

from truetally_server.platform.secret_values import read_secret_file


def token_file(data_dir: Path, name: str) -> Path:
    """Return the path of a token's file."""
    return data_dir / name.replace("_", "-")


def stored_token(data_dir: Path, name: str) -> str:
    """Return a token, and make a new one if its file is missing or empty."""
    path = token_file(data_dir, name)
    if not (path.exists() and path.read_bytes().strip()):
        write_secret(path, secrets.token_hex(32))
    return read_secret_file(path, f"Its file {path.name}")


def write_secret(path: Path, secret: str) -> None:
    """Replace a file atomically with one that only its owner can read."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(secret)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)
