"""Recount an export's file, with several processes sharing a large one."""

import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from truetally_cli.ledgers.reader import BLOCK_BYTES, STDIN, LedgerReader
from truetally_core.formats.lines import Parsed
from truetally_core.receipts.digest import CHUNK_BYTES, RowDigest, split_hashes
from truetally_core.receipts.documents import Document
from truetally_core.receipts.recount import Difference, Recount

# Below this, starting more processes costs more than it saves.
SHARE_FROM_ROWS = 10_000
MAX_SHARES = 4


def recount_file(document: Document, file: Path) -> list[Difference]:
    # A pipe can be read only once.
    is_shared = file != STDIN and file.is_file() and document["rows"]["count"] >= SHARE_FROM_ROWS
    shares = min(MAX_SHARES, os.cpu_count() or 1) if is_shared else 1
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="truetally-verify-")))
        each = stack.enter_context(ProcessPoolExecutor(shares)).map if shares > 1 else map
        # Another process has descriptors of its own, so it cannot follow a name like /dev/stdin.
        work = partial(_recount_share, document, file.resolve() if is_shared else file, folder)
        whole, *others = each(work, range(shares), [shares] * shares)
        for other in others:
            whole.merge(other)
        digest = RowDigest(stack.enter_context((folder / "spill").open("w+b")))
        for share in range(shares):
            with (folder / str(share)).open("rb") as hashes:
                while joined := hashes.read(CHUNK_BYTES):
                    digest.add(split_hashes(joined))
        return whole.finish(digest)


def _recount_share(document: Document, file: Path, folder: Path, share: int, of: int) -> Recount:
    recount = Recount(document)
    with (
        (folder / str(share)).open("wb") as hashes,
        _ShareReader(file, recount, hashes, share, of) as reader,
    ):
        for _ in reader.read():
            pass
    return recount


class _ShareReader(LedgerReader):
    """Reads the whole file, and recounts one block in every `of` instead of parsing a ledger."""

    def __init__(self, file: Path, recount: Recount, hashes: IO[bytes], share: int, of: int):
        super().__init__(file, None, BLOCK_BYTES)
        self._recount, self._hashes, self._share, self._of = recount, hashes, share, of
        self._blocks = 0

    def _parse(self, block: bytes) -> Parsed:
        first = self._parser.next_line
        self._parser.next_line += block.count(b"\n")
        if self._blocks == 0 and self._recount.take_header(header := block.partition(b"\n")[0]):
            block = block.removeprefix(header)
        if self._blocks % self._of == self._share:
            self._hashes.write(b"".join(self._recount.add(block.split(b"\n"), first)))
        self._blocks += 1
        return Parsed()
