"""The levels at which a team is in trouble. The alert rules and the console share them."""

from collections.abc import Iterable
from typing import NamedTuple


class Level(NamedTuple):
    """Over this share of some rows are bad, and enough of them to rule out chance."""

    share: float
    at_least: int

    def is_passed(self, bad: int, rows: int) -> bool:
        """Return whether `bad` out of `rows` is past this level."""
        return bad >= self.at_least and bad > self.share * rows


class Levels(NamedTuple):
    """One level for busy teams, and one that a team with few rows can reach too."""

    high: Level
    severe: Level


class Sample(NamedTuple):
    """The bad rows among all those of a span of time."""

    span: str
    bad: int
    rows: int


FAIL_OPENS = Levels(Level(0.05, at_least=10), Level(0.5, at_least=5))
HOLES = Levels(Level(0.2, at_least=20), Level(0.5, at_least=10))
# Silence is trouble where the same time of the week before had this many rows.
USUAL_ROWS = 50
# How long a charge to Stripe may stay in each unsent state.
STUCK_AFTER_SECONDS = {"failed": 0, "waiting": 6 * 3600, "in_review": 86_400}


def bad_sample(levels: Levels, samples: Iterable[Sample]) -> Sample | None:
    """Return the sample that shows trouble now, if any. Pass the shortest and latest first.

    The first one with enough rows decides, so older rows neither hide trouble nor prolong it.
    """
    for sample in samples:
        if any(level.is_passed(sample.bad, sample.rows) for level in levels):
            return sample
        if sample.rows * levels.high.share >= levels.high.at_least:
            break
    return None
