"""The ledgers that the client library keeps on this machine."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from truetally.ledger import Destination, Ledger, Rollup, find_ledgers
from truetally_cli.display import plain
from truetally_cli.errors import Exit, Failure
from truetally_cli.ledgers.files import LedgerFile
from truetally_cli.ledgers.seen import SeenIds


class HomeLedger(NamedTuple):
    ledger: Ledger
    destination: Destination | None
    rollup: Rollup
    files: list[LedgerFile]
    # Shared by the ledgers of one team, within which an id is unique.
    seen: SeenIds


def home() -> Path:
    # pydantic is slow to load, and work on named files has no use for it.
    from truetally.settings import load_settings

    with _explained():
        # Only the folder is wanted: a bad URL or key must not stop local work.
        return load_settings(url="", key="").home


def home_ledgers() -> list[HomeLedger]:
    seen: defaultdict[object, SeenIds] = defaultdict(SeenIds)
    found = []
    with _explained():
        for ledger in find_ledgers(home()):
            destination = ledger.destination()
            files = [LedgerFile.at(path) for path in ledger.files()]
            ids = seen[destination and (destination.url, destination.team)]
            found.append(HomeLedger(ledger, destination, ledger.rollup(), files, ids))
    return found


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise Failure(plain(error), Exit.USAGE) from None
