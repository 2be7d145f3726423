"""Put into words what a stored row cost, or why it has no cost."""

from datetime import datetime
from typing import cast

from truetally_core.money import Rates, decimal_text
from truetally_core.prices import PriceFinder, assumed_cache_lifetime
from truetally_core.receipts.lines import Line
from truetally_core.rows import Row
from truetally_core.units import REQUESTS, SUMMED_TURNS, is_part_of

_LIFETIMES = {"5m": "five minutes", "1h": "one hour"}


def explain_cost(line: Line, prices: PriceFinder) -> list[str]:
    """Return sentences on a row's cost. `prices` only tell why a row has none."""
    # A `Line` has every field of a `Row`.
    row = cast(Row, line)
    if line.rates is None:
        cause = prices.why_unpriced(row, datetime.fromisoformat(line.ts).timestamp())
        why = cause.detail if cause else "It has a price now, which has not yet been applied to it."
        return [f"It has no cost and no saving in dollars. {why}"]
    if line.billed_input_tokens is None:
        words = [f"A reduction costs nothing. Tokens are valued at the input rate of {line.model}."]
    else:
        tier = f"{line.tier} " if line.tier else ""
        model = f"{line.model} on {line.provider}" if line.provider else line.model
        words = [f"At the {tier}rates of {model} for its date and size, it cost ${line.cost_usd}."]
        words += _further_units(line, Rates.from_text(line.rates))
    if lifetime := assumed_cache_lifetime(row, line.rates):
        words.append(
            f"It does not say how long its cache writes last. They were assumed to last "
            f"{_LIFETIMES[lifetime]}, as the team's cache lifetime was set when it was priced."
        )
    if line.saved_usd is not None:
        loss = line.saved_usd.startswith("-")
        words.append(f"It {'lost' if loss else 'saved'} ${line.saved_usd.lstrip('-')}.")
    return words


def _further_units(line: Line, rates: Rates) -> list[str]:
    prices = {
        rate.unit: f"${decimal_text(rate.dollars)} for {rate.per:,}"
        for rate in rates.units
        if rate.dollars is not None
    }
    words = []
    for unit, count in (line.units or {}).items():
        if unit == SUMMED_TURNS:
            words.append("It sums several turns. Even their sum reaches no long-context rate.")
            continue
        wholes = [name for name in prices if is_part_of(unit, name)]
        if unit in prices:
            rate = prices[unit]
        elif wholes:
            rate = f"the rate of {' or '.join(wholes)}"
        else:
            rate = "the rate of the tokens that they are a part of"
        words.append(f"That includes {count:,} {unit}, at {rate}.")
    if REQUESTS in prices and line.state != "unanswered":
        words.append(f"That includes a fee for the request, at {prices[REQUESTS]}.")
    if rates.minimum_seconds:
        words.append(f"Audio is billed for at least {rates.minimum_seconds} seconds.")
    return words
