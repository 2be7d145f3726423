"""The Truetally client."""
