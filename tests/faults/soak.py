"""`make soak` repeats each fault for a set time, so a slow machine makes the run no longer."""

import os
import time

SOAK = os.environ.get("TRUETALLY_TEST_SOAK") == "1"
SECONDS_FOR_EACH_FAULT = 60 if SOAK else 0


def rounds():
    """One round, and more until the time is up."""
    deadline = time.monotonic() + SECONDS_FOR_EACH_FAULT
    yield
    while time.monotonic() < deadline:
        yield
