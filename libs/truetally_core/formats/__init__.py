"""Ledger formats of other tools, turned into rows."""
