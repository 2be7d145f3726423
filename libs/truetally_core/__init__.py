"""Rows, accounting, periods and prices. Pure functions: no I/O and no clock."""
