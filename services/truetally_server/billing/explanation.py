"""Put into words how a stored row was booked. The figures are the stored ones."""

from truetally_core.accounting import IMPLAUSIBLE_TOKENS, NOISE_PERCENT, NOISE_TOKENS
from truetally_core.prices import PriceFinder
from truetally_core.receipts.lines import Line
from truetally_core.units import UNCLEAR_COUNTS
from truetally_server.billing.cost_explanation import explain_cost


def explain(line: Line, prices: PriceFinder) -> list[str]:
    """Return sentences on a row's state, saving, overhead and cost."""
    counts = [*_state(line), *_partial(line), *_saving(line), *_overhead(line)]
    return counts if line.state == "estimated" else [*counts, *explain_cost(line, prices)]


def _sent(line: Line) -> int:
    cached = (line.billed_cache_read_tokens or 0) + (line.billed_cache_write_tokens or 0)
    return (line.billed_input_tokens or 0) + cached


def _state(line: Line) -> list[str]:
    if line.state != "estimated":
        return []
    cause = "a heuristic counted its tokens" if line.method == "heuristic" else "its sender said so"
    return [f"It is an estimate, because {cause}. It is totalled apart and never moves a quota."]


def _partial(line: Line) -> list[str]:
    if not line.partial:
        return []
    if UNCLEAR_COUNTS in (line.units or ()):
        return ["It is partial: its sender could not read all of its usage. Its tokens count."]
    return ["It is partial: its sender knew that more was billed. It counts as far as it goes."]


def _saving(line: Line) -> list[str]:
    is_request = line.billed_input_tokens is not None
    baseline = "counterfactual_input_tokens" if is_request else "tokens_before"
    before, after = getattr(line, baseline), _sent(line) if is_request else line.tokens_after or 0
    if is_request and not (after or line.units or line.partial):
        return ["No input was billed, so the provider refused the request and nothing was saved."]
    if line.usage_only:
        return ["It is usage-only: no saving was attempted, so it is outside coverage."]
    if line.partial:
        return ["Counts that are too low would overstate a saving, so none is measured: a hole."]
    if is_request and not after:
        return ["It was billed for no input tokens, so its saving is not measured: a hole."]
    if before is None:
        return [f"It has no {baseline}, so its saving is not measured: a hole, not a zero."]
    if line.fail_open:
        reason = f" ({line.fail_open_reason})" if line.fail_open_reason else ""
        return [f"The tool failed open{reason} and passed its input on untouched, so it saves 0."]
    raw = before - after
    change = (
        f"The original request had {before:,} input tokens and {after:,} were billed"
        if is_request
        else f"The payload went from {before:,} tokens to {after:,}"
    )
    if (abs(raw) if is_request else raw) > IMPLAUSIBLE_TOKENS:
        return [f"{change}. A change of over {IMPLAUSIBLE_TOKENS:,} is implausible, so it saves 0."]
    saving = (line.saved_tokens or 0) + _counted_overhead(line)
    if saving == raw:
        return [f"{change}, so it saves {raw:,}." if raw >= 0 else f"{change}: a loss of {-raw:,}."]
    if raw < NOISE_TOKENS or raw * 100 < before * NOISE_PERCENT:
        return [
            f"{change}. That is not at least {NOISE_TOKENS} tokens and {NOISE_PERCENT}% smaller, "
            "so it saves 0."
        ]
    source = "deliverable_tokens" if line.deliverable_tokens is not None else line.channel
    return [
        f"{change}, but the agent would have passed on at most {line.cap:,} ({source}), "
        f"so it saves {saving:,}.",
        f"The extra reading that a cut result causes earns an approximate credit of "
        f"{line.approximate_saved_tokens:,}, which is never metered.",
    ]


def _counted_overhead(line: Line) -> int:
    overhead = line.overhead_tokens or 0
    return overhead if overhead <= IMPLAUSIBLE_TOKENS else 0


def _overhead(line: Line) -> list[str]:
    if not line.overhead_tokens:
        return []
    added = f"The tool added {line.overhead_tokens:,} tokens of its own"
    if not _counted_overhead(line):
        return [f"{added}. Over {IMPLAUSIBLE_TOKENS:,} is implausible, so that counts as 0."]
    return [f"{added}, which are taken off what was saved."]
