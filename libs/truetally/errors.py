"""The one error that the library raises, and the logger that takes all others."""

import logging

log = logging.getLogger("truetally")


class ConfigurationError(ValueError):
    """A setting or an argument that can never work. Raised when things are set up, not later."""
