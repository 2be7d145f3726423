"""Signed documents and their check. Only `signing` needs more than the slim client installs."""
