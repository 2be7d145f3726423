"""What commands print. Every value passes through `plain`, so users' text stays text."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import click
import msgspec
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from truetally_core import wording

NOT_MEASURED = "not measured"
NOT_PRICED = "not priced"
ABSENT = "(none)"

# The contract's `totals` object, as JSON gives it.
TotalsJson = Mapping[str, Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")

_BREAKDOWN_HEADERS = ("Rows", "Saved", "Coverage", "Fail-open", "Saved $", "Cost")


def print_json(value: object) -> None:
    """Takes dataclasses and structs too. The output is ASCII, so it cannot steer a terminal."""
    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def plain(value: object) -> str:
    """One line, with anything that a terminal would act on spelled out as an escape."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(line: object = "", style: str = "") -> None:
    """One line on standard output, never wrapped, so that keys and URLs can be copied."""
    console().print(Text(plain(line), style), soft_wrap=True)


def warn(line: object) -> None:
    console(stderr=True).print(Text(plain(line), "yellow"), soft_wrap=True)


def number(value: int | None, null: str = NOT_MEASURED) -> str:
    return null if value is None else f"{value:,}"


def percent(ratio: float | None, null: str = NOT_MEASURED) -> str:
    return null if ratio is None else wording.percent(ratio)


def money(dollars: str | None, null: str = NOT_PRICED) -> str:
    """Cents, or four decimals below a dollar. `--json` has the exact amount."""
    if dollars is None:
        return null
    amount = Decimal(dollars)
    size, sign = abs(amount), "-" if amount < 0 else ""
    if 0 < size < Decimal("0.0001"):
        return f"{sign}<$0.0001"
    step = Decimal("0.0001" if 0 < size < 1 else "0.01")
    return f"{sign}${size.quantize(step, ROUND_HALF_UP):,}"


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], *, right: Collection[str] = ()
) -> None:
    """`right` names the columns of figures. Long text folds and is never cut; None is blank."""
    columns = (
        Column(_cell(name), justify="right", no_wrap=True)
        if name in right
        else Column(_cell(name), overflow="fold")
        for name in headers
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
    console().print(table)


def print_fields(fields: Iterable[tuple[str, object]]) -> None:
    """A record, one `name  value` a line."""
    fields = list(fields)
    width = max((len(name) for name, _ in fields), default=0)
    for name, value in fields:
        line = Text.assemble((plain(name.ljust(width)), "bold"), "  ", _cell(value))
        console().print(line, soft_wrap=True)


def quality(totals: TotalsJson) -> str:
    """What must be shown beside any savings figure."""
    return f"coverage {percent(totals['coverage'])}, fail-open {percent(totals['fail_open_rate'])}"


def print_totals(totals: TotalsJson) -> None:
    estimated = totals["estimated"]
    states = (
        f"{totals['measured_rows']:,} measured, {wording.counted(totals['hole_rows'], 'hole')}, "
        f"{totals['unanswered_rows']:,} unanswered"
    )
    unpriced = totals["unpriced_rows"]
    priced = f"{wording.counted(unpriced, 'row')} with no price left out" if unpriced else ""
    lines = [
        ("Saved tokens", number(totals["saved_tokens"]), quality(totals)),
        ("Overhead", number(totals["overhead_tokens"]), "already taken off saved tokens"),
        ("Approximate", number(totals["approximate_saved_tokens"]), "credit; never metered"),
        (
            "Estimated",
            number(estimated["saved_tokens"], "none"),
            f"{wording.counted(estimated['rows'], 'row')}; never metered",
        ),
        ("Saved money", _saved_money(totals), priced),
        ("Cost", money(totals["cost_usd"]), priced),
        ("Rows", number(totals["rows"]), states),
    ]
    if totals["implausible_rows"]:
        lines.append(("Implausible", number(totals["implausible_rows"]), "rows counted as 0"))
    for bucket in ("input", "cache read", "cache write", "output"):
        if tokens := totals[f"billed_{bucket.replace(' ', '_')}_tokens"]:
            lines.append((f"Billed {bucket}", number(tokens), ""))
    columns = Column(style="bold", no_wrap=True), Column(justify="right", no_wrap=True), Column()
    table = Table.grid(*columns, padding=(0, 2))
    for line in lines:
        table.add_row(*line)
    console().print(table)


def print_breakdown(title: str, groups: Iterable[tuple[object, TotalsJson]]) -> None:
    """One line a group. A label is a value or a group's `key` object; None reads `(none)`."""
    lines: list[tuple[str, Sequence[str], str]] = [(plain(title), _BREAKDOWN_HEADERS, "bold")]
    partly_priced = False
    for key, totals in groups:
        parts = key.values() if isinstance(key, Mapping) else [key]
        label = plain(" ".join(ABSENT if part is None else str(part) for part in parts))
        mark = "*" if 0 < totals["unpriced_rows"] < totals["rows"] else ""
        partly_priced |= bool(mark)
        figures = (
            number(totals["rows"]),
            number(totals["saved_tokens"]),
            percent(totals["coverage"], "-"),
            percent(totals["fail_open_rate"], "-"),
            _saved_money(totals, "-") + mark,
            money(totals["cost_usd"]) + mark,
        )
        lines.append((label, figures if totals["rows"] else (), ""))
        if (estimated := totals["estimated"])["rows"]:
            figures_estimated = (number(estimated["rows"]), number(estimated["saved_tokens"]))
            lines.append(("  estimated", figures_estimated, "dim"))
    _print_aligned(lines)
    if partly_priced:
        say("* Rows with no price are left out.", "dim")


def _print_aligned(lines: Sequence[tuple[str, Sequence[str], str]]) -> None:
    """A label too long for its line gets a line of its own, which reads better than folding."""
    widths = [
        max(len(figures[column]) for _, figures, _ in lines if column < len(figures)) + 2
        for column in range(len(_BREAKDOWN_HEADERS))
    ]
    out = console()
    room = max(0, min(out.width - sum(widths), max(cell_len(label) for label, _, _ in lines)))
    for label, figures, style in lines:
        if figures and cell_len(label) > room:
            out.print(Text(label, style), soft_wrap=True)
            label = ""
        line = label + " " * (room - cell_len(label)) + "".join(map(str.rjust, figures, widths))
        out.print(Text(line.rstrip(), style), soft_wrap=True)


def _saved_money(totals: TotalsJson, unmeasured: str = NOT_MEASURED) -> str:
    return money(totals["saved_usd"], unmeasured if totals["saved_tokens"] is None else NOT_PRICED)


def _cell(value: object) -> Text:
    return Text("" if value is None else plain(value))
