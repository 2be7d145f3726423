"""The local ledger. Read it with `find_ledgers`; docs/client.md describes the files."""

from truetally.ledger.folder import Destination, Ledger, Rollup, RollupGroup, find_ledgers

__all__ = ["Destination", "Ledger", "Rollup", "RollupGroup", "find_ledgers"]
