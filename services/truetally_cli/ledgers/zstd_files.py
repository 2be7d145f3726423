"""Read a file that is packed with zstd, as Codex packs its older sessions."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase

from truetally_cli.display import printable
from truetally_cli.errors import Exit, Failure

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


@contextmanager
def unpacked(file: BufferedIOBase, name: str) -> Iterator[BufferedIOBase]:
    """Yield the file's content. Damage is raised as a `Failure` that has `name`."""
    try:
        yield zstd.ZstdFile(file)
    except (EOFError, zstd.ZstdError) as error:
        raise Failure(printable(f"{name} is a damaged zstd file: {error}."), Exit.USAGE) from None
