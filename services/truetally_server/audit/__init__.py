"""The log of every change that an admin makes."""
