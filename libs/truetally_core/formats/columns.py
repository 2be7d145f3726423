"""The columns of an export, and which of them a file must have."""

from collections.abc import Collection

from truetally_core.rows import FIELDS

DERIVED_FIELDS = (
    "member_id",
    "day",
    "received_at",
    "commit",
    "state",
    "saved_tokens",
    "approximate_saved_tokens",
    "implausible",
    "cap",
    "rates",
    "cost_usd",
    "saved_usd",
    "voided",
)
# One tuple for each release that adds columns to the export, oldest first. They go at the end, so
# that no column moves. The last one is a flag, so that a line cut short never looks whole.
ADDED_COLUMNS: tuple[tuple[str, ...], ...] = (
    ("provider", "tier", "units", "tags", "usage_only", "partial"),
)
_ADDED = tuple(name for added in ADDED_COLUMNS for name in added)
COLUMNS = (*(name for name in (*FIELDS, *DERIVED_FIELDS) if name not in _ADDED), *_ADDED)
# Only in CSV, for spreadsheets to sum. Each repeats a column, but not for estimated or voided rows.
METERED_COLUMNS = {f"metered_{name}": name for name in ("saved_tokens", "cost_usd", "saved_usd")}
# These are objects in JSON, and `pairs_text` in CSV and in Postgres.
PAIRS_COLUMNS = ("units", "tags")
# Without one of these, a row could be booked differently from how it was exported.
BOOKING_COLUMNS = (*FIELDS, "voided")


def missing_columns(present: Collection[str], needed: Collection[str]) -> list[str]:
    """Return the needed columns that a file has lost.

    A file with none of a release's added columns, nor any later one's, was exported before that
    release and has not lost them.
    """
    too_new: set[str] = set()
    for added in reversed(ADDED_COLUMNS):
        if any(name in present for name in added):
            break
        too_new.update(added)
    return [name for name in needed if name not in present and name not in too_new]


def lost_added_columns(present: Collection[str], state: object, rates: object) -> bool:
    """Return whether a row with none of the added columns shows that its export had them."""
    # Release 0.1.0 had no such state, and wrote nothing after the rates of the five buckets.
    is_newer = state == "usage_only" or (isinstance(rates, str) and ";" in rates)
    return is_newer and not any(name in present for name in _ADDED)


def stray_added_columns(present: Collection[str]) -> list[str]:
    """Return the added columns that a file has without most of the others of their release.

    These may be columns that someone put into an older export, under what are now our names.
    """
    stray = []
    for added in ADDED_COLUMNS:
        found = [name for name in added if name in present]
        if len(found) <= len(added) / 2:
            stray += found
    return stray
