"""The figures that pages show, sort by and compare."""

from dataclasses import dataclass, fields
from decimal import Decimal
from operator import attrgetter
from typing import Literal, get_args

from truetally_core.meters import METER_TERMS, used_units
from truetally_core.totals import Tally, Totals

FigureName = Literal[
    "saved_tokens",
    "billed_tokens",
    "requests",
    "cost_usd",
    "saved_usd",
    "coverage",
    "fail_open_rate",
    "cache_read_share",
    "estimated_tokens",
    "rows",
    "fail_open_rows",
    "unpriced_rows",
]
FIGURE_NAMES: tuple[FigureName, ...] = get_args(FigureName)
RATIOS = frozenset({"coverage", "fail_open_rate", "cache_read_share"})

_ATTEMPTED = "measured_rows + hole_rows + unanswered_rows"
_INPUT = "billed_input_tokens + billed_cache_read_tokens + billed_cache_write_tokens"
# Over a row that has a tally's columns. Each sorts as the figure does, and is null where that is.
SORT_KEYS: dict[FigureName, str] = {
    "saved_tokens": """CASE WHEN measured_rows > 0 OR overhead_tokens > 0
                            THEN gross_saved_tokens - overhead_tokens END""",
    "billed_tokens": " + ".join(METER_TERMS["billed_tokens"]),
    "requests": "answered_requests",
    "cost_usd": f"CASE WHEN {_ATTEMPTED} + usage_only_rows > unpriced_rows THEN cost_nanos END",
    "saved_usd": "CASE WHEN valued_rows > 0 THEN saved_nanos END",
    "coverage": "measured_rows::float8 / nullif(measured_rows + hole_rows, 0)",
    "fail_open_rate": f"fail_open_rows::float8 / nullif({_ATTEMPTED}, 0)",
    "cache_read_share": f"billed_cache_read_tokens::float8 / nullif({_INPUT}, 0)",
    "estimated_tokens": "CASE WHEN estimated_valued_rows > 0 THEN estimated_saved_tokens END",
    "rows": f"{_ATTEMPTED} + usage_only_rows",
    "fail_open_rows": "fail_open_rows",
    "unpriced_rows": "unpriced_rows",
}

_values_of = attrgetter(*(field.name for field in fields(Totals)))


@dataclass(slots=True)
class Figures(Totals):
    """`Totals`, with the figures that make it have one for every `FigureName`."""

    billed_tokens: int
    requests: int
    # Of the input-side tokens.
    cache_read_share: float | None
    estimated_tokens: int | None


def figures_of(tally: Tally) -> Figures:
    """Return the figures that these sums give."""
    totals, billed = tally.totals(), used_units("billed_tokens", tally)
    input_side = billed - tally.billed_output_tokens
    return Figures(  # type: ignore[misc]
        *_values_of(totals),
        billed_tokens=billed,
        requests=tally.answered_requests,
        cache_read_share=tally.billed_cache_read_tokens / input_side if input_side else None,
        estimated_tokens=totals.estimated.saved_tokens,
    )


def change_in(name: FigureName, before: Figures, after: Figures) -> float | None:
    """Return how a figure changed: a ratio by its difference, any other by a share of itself.

    It is None where either side has no such figure, or an amount did not start above 0.
    """
    old, new = getattr(before, name), getattr(after, name)
    if old is None or new is None:
        return None
    if name in RATIOS:
        return float(new - old)
    return float(Decimal(new) / Decimal(old) - 1) if Decimal(old) > 0 else None


def sql_order(key: str, is_ascending: bool) -> str:
    """Return an ORDER BY item that puts the rows with no such figure last."""
    return f"{key} {'ASC' if is_ascending else 'DESC'} NULLS LAST"
