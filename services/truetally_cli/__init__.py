"""The `truetally` command."""
