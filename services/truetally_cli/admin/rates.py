"""Read rates as users type them, and print prices."""

from collections.abc import Iterator

from truetally_cli.admin.formatting import Json
from truetally_cli.admin.parsing import ParsedType
from truetally_cli.display import print_table, say
from truetally_core.amounts import read_amount, read_rate
from truetally_core.money import RATE_NAMES
from truetally_core.units import is_token_unit

_HEADERS = ("Input", "Cache read", "Write", "1 h write", "Output")


def _read_tier(typed: str) -> dict[str, str | None]:
    above, _, rest = typed.partition(":")
    pairs = [pair.partition("=") for pair in rest.split(",")]
    rates = {name.strip().replace("-", "_"): rate for name, _, rate in pairs}
    if len(rates) < len(pairs) or not rates.keys() <= set(RATE_NAMES):
        raise ValueError(f"{typed!a} is not a tier like 200k:input=6,cache-read=0.6,output=22.5.")
    return {"above": read_amount(above).text} | {name: read_rate(r) for name, r in rates.items()}


def _read_unit(typed: str) -> tuple[str, str | None]:
    name, _, rate = typed.partition("=")
    if not rate:
        raise ValueError(f"{typed!a} is not a unit's rate like web_searches=0.01.")
    return name.strip(), read_rate(rate)


TIER = ParsedType("tier", _read_tier)
UNIT_RATE = ParsedType("unit=rate", _read_unit)


def scope_of(override: Json) -> str:
    """Return whom an override is for, and since when."""
    return f"{override['team'] or 'every team'} since {override['since']}"


def print_price(price: Json) -> None:
    """Print the price in force, and where it comes from."""
    source = "from the price list" if price["source"] == "list" else f"set for {scope_of(price)}"
    if price["discount_percent"] is not None:
        source = f"{price['discount_percent']}% off the list, {source}"
    say(", ".join(filter(None, (price["model"], price["provider"], price["tier"], source))), "bold")
    print_table(("", *_HEADERS), _rate_rows("Any request", price), right=_HEADERS)
    _print_units("", price)
    say("Dollars a million tokens.", "dim")


def print_overrides(overrides: list[Json]) -> None:
    """Print overrides as they were set, by model."""
    for model in dict.fromkeys(override["model"] for override in overrides):
        own = [override for override in overrides if override["model"] == model]
        with_rates = [each for each in own if each["discount_percent"] is None]
        say(model, "bold")
        if with_rates:
            rows = [row for each in with_rates for row in _rate_rows(scope_of(each), each)]
            print_table(("", *_HEADERS), rows, right=_HEADERS)
        for each in own:
            _print_units(f"{scope_of(each)}: ", each)
            if each["discount_percent"] is not None:
                say(f"{scope_of(each)}: {each['discount_percent']}% off the list")
        say()
    if any(override["discount_percent"] is None for override in overrides):
        say(
            "Dollars a million tokens. A rate shown as - keeps its listed proportion to input.",
            "dim",
        )
        say("If the list has none, rows that need it have no price.", "dim")


def _rate_rows(label: str, price: Json) -> Iterator[list[str]]:
    yield [label, *(price[name] or "-" for name in RATE_NAMES)]
    for tier in price["tiers"]:
        yield [f"  over {tier['above']:,} tokens", *(tier[name] or "-" for name in RATE_NAMES)]


def _print_units(prefix: str, price: Json) -> None:
    for unit, rate in price["units"].items():
        say(f"{prefix}{unit} at ${rate} {'a million' if is_token_unit(unit) else 'each'}")
