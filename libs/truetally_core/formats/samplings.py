"""Split an Anthropic response into the samplings that were billed.

One response can hold several runs of a model: the turns of a server-side tool loop, a compaction,
an advisor's answer, or the attempts of a fallback. Each has its own model and context length.
"""

from collections.abc import Sequence
from itertools import groupby

from truetally_core.formats.provider_usage import UNKNOWN_MODEL, BilledUsage, read_usage_block
from truetally_core.formats.usage_names import list_at, part_of
from truetally_core.rows import is_identifier
from truetally_core.units import BUCKET_UNITS, SUMMED_TURNS, TOKEN_UNITS, UNCLEAR_COUNTS

# A refusal in these categories reports usage, but is not billed if it comes before any output.
_FREE_REFUSALS = (None, "cyber", "cryptanalysis", "general_harms")
_ANSWER_TYPES = ("message", "fallback_message")


def billed_samplings(
    response: object, block: object, whole: BilledUsage, ran_tools: bool
) -> list[BilledUsage]:
    """Return the usage of each billed sampling. The one that ended the response comes first.

    `whole` is the block's top level, which sums the samplings of the model that answered. If it
    cannot be split, and is of several because the provider `ran_tools` or lists them, it says so.
    """
    iterations = list_at(block, "iterations")
    answers = [each for each in iterations if part_of(each, "type") in _ANSWER_TYPES]
    attempts = _attempts(answers)
    last_attempt = attempts.pop() if attempts else []
    samplings = _split(whole, [read_usage_block(each) for each in last_attempt])
    if not samplings:
        samplings = [whole]
        if (ran_tools or len(last_attempt) > 1) and whole.counts["input_tokens"]:
            whole.counts[SUMMED_TURNS] = 1
    if attempts or any(part_of(each, "type") == "fallback_message" for each in answers):
        for sampling in samplings:
            sampling.model = _model_of(last_attempt[-1]) or _model_of(response)
    if part_of(response, "stop_reason") == "refusal":
        category = part_of(response, "stop_details", "category")
        if category in _FREE_REFUSALS and not whole.counts["output_tokens"]:
            samplings = [BilledUsage(model=samplings[0].model)]
    for iteration in iterations:
        if part_of(iteration, "type") not in _ANSWER_TYPES:
            samplings.append(_with_model(iteration, _model_of(iteration)))
    return samplings + _billed_refusals(response, attempts, samplings[0])


def _attempts(answers: list[object]) -> list[list[object]]:
    """Group the samplings by the model that ran them. All groups but the last were refused."""
    served = any(part_of(each, "type") == "fallback_message" for each in answers)
    # Without a fallback, a sampling that names no model is of the same model as the others.
    if not served and len({_model_of(each) for each in answers} - {None}) < 2:
        return [answers] if answers else []
    return [list(group) for _, group in groupby(answers, _model_of)]


def _split(whole: BilledUsage, samplings: list[BilledUsage]) -> list[BilledUsage]:
    """Return the samplings, last first, if they add up to the whole. Otherwise return none."""
    surplus = {
        unit: sum(sampling.counts[unit] for sampling in samplings) - whole.counts[unit]
        for unit in BUCKET_UNITS
    }
    # A stream's top level gives the cache lifetimes of its first sampling only.
    further_one_hour = surplus.pop("cache_write_1h_tokens")
    if not samplings or any(surplus.values()) or further_one_hour < 0:
        return []
    if len(samplings) < 2:
        whole.counts["cache_write_1h_tokens"] += further_one_hour
        return [whole]
    last = samplings.pop()
    last.counts.update({unit: n for unit, n in whole.counts.items() if unit not in TOKEN_UNITS})
    last.doubts += whole.doubts
    if whole.counts[UNCLEAR_COUNTS]:
        for sampling in samplings:
            sampling.counts[UNCLEAR_COUNTS] = 1
    return [last, *samplings]


def _billed_refusals(
    response: object, attempts: Sequence[list[object]], answer: BilledUsage
) -> list[BilledUsage]:
    """Return the refused attempts that are billed. A `fallback` block gives each one's category."""
    handovers = [b for b in list_at(response, "content") if part_of(b, "type") == "fallback"]
    billed = []
    for number, attempt in enumerate(attempts):
        samplings = [_with_model(each, _model_of(each) or UNKNOWN_MODEL) for each in attempt]
        if any(sampling.counts["output_tokens"] for sampling in samplings):
            billed += samplings
        elif len(handovers) != len(attempts):
            answer.doubts.append("it does not say whether a refused attempt was billed")
        elif part_of(handovers[number], "trigger", "category") not in _FREE_REFUSALS:
            billed += samplings
    return billed


def _with_model(iteration: object, model: str | None) -> BilledUsage:
    usage = read_usage_block(iteration)
    usage.model = model
    return usage


def _model_of(value: object) -> str | None:
    model = part_of(value, "model")
    return model if is_identifier(model) else None
