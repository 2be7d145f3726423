"""Read a secret from its variable or its file. The CLI imports this, so keep its imports light."""

import json
import os
import re
from pathlib import Path

MAX_FILE_BYTES = 65_536


class UnusableSecret(Exception):
    """A secret cannot be read. The message says why and holds no secret."""


def secret_from_environment(variable: str) -> str | None:
    """Return a variable's value, or the text of the file that `<variable>_FILE` names."""
    value, path = os.environ.get(variable), os.environ.get(f"{variable}_FILE")
    if not path:
        return value or None
    if value:
        raise UnusableSecret(f"Both {variable} and {variable}_FILE are set. Unset one of them.")
    # The path is left out of the message, since it may be the secret, put in the wrong variable.
    return read_secret_file(Path(path), f"The file that {variable}_FILE names")


def read_secret_file(path: Path, description: str) -> str:
    """Return a file's text without the space around it. `description` starts any error message."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise UnusableSecret(f"{description} is over {MAX_FILE_BYTES:,} bytes long.")
        # Windows editors add a byte order mark, and PowerShell writes UTF-16.
        text = content.decode(json.detect_encoding(content)).strip()
    except OSError as error:
        raise UnusableSecret(f"{description} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise UnusableSecret(f"{description} is not text in UTF-8 or UTF-16.") from None
    if not text:
        raise UnusableSecret(f"{description} is empty.")
    return text


def split_secrets(text: str | None) -> list[str]:
    """Return the secrets in a list that is separated by commas or line breaks."""
    return [part.strip() for part in re.split(r"[,\r\n]", text or "") if part.strip()]
