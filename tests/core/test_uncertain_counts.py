"""Usage whose counts could overstate a cost gets the right cost or none."""

from datetime import date
from decimal import Decimal

import pytest

from tests.client.replies import sampling, tokens
from tests.core.pricing import cost, request
from truetally_core.formats.provider_responses import read_response
from truetally_core.prices import Override, OwnRates, price_finder

# $3 a million input tokens, and $6 past 200,000.
SONNET = "claude-sonnet-4-5"
SUMMED, UNCLEAR = ("summed_turns", None), ("unclear_counts", None)
FETCHED = {"server_tool_use": {"web_fetch_requests": 1}}


def costs(reply, model=SONNET, prices=None):
    usages = read_response(reply).usages
    return [cost(request(model, **usage.row_fields()), prices) for usage in usages]


def own(model, **rates):
    return price_finder([Override(model, date(1970, 1, 1), OwnRates(Decimal(1), **rates))])


WITH_TOOLS = {
    "a tool's count": lambda n: tokens(n, 0, **FETCHED),
    "a free tool's count": lambda n: tokens(n, 0, server_tool_use={"code_execution_requests": 1}),
    "a tool's block": lambda n: {"usage": tokens(n, 0), "content": [{"type": "mcp_tool_use"}]},
    "a tool's result": lambda n: {"usage": tokens(n, 0), "output": [{"type": "shell_call_output"}]},
    "xAI": lambda n: {"prompt_tokens": n, "num_server_side_tools_used": 2},
    "Google": lambda n: {"promptTokenCount": n - 500, "toolUsePromptTokenCount": 500},
    "turns that do not add up": lambda n: tokens(n, 0, iterations=[sampling(9, 0)] * 2),
}


@pytest.mark.parametrize("reply", WITH_TOOLS.values(), ids=WITH_TOOLS)
def test_summed_turns_have_a_cost_up_to_the_long_context_threshold(reply):
    assert costs(reply(200_000)) == ["0.6"]
    assert costs(reply(200_001)) == [SUMMED]
    assert costs(reply(1_000_000), "claude-haiku-4-5") == ["1"]
    assert not read_response(reply(200_001)).usages[0].doubts


def test_turns_that_are_listed_or_alone_keep_their_own_rates():
    turns = [sampling(100_000, 0), sampling(300_000, 0)]
    assert costs(tokens(400_000, 0, iterations=turns, **FETCHED)) == ["1.8", "0.3"]
    assert costs(tokens(300_000, 0, iterations=turns[1:], **FETCHED)) == ["1.8"]
    assert costs(tokens(300_000, 0, server_tool_use={"web_search_requests": 0})) == ["1.8"]


def test_summed_turns_go_by_the_threshold_of_an_override():
    prices = own("own", tiers=(OwnRates(Decimal(2), above=1000),))
    assert costs(tokens(1000, 0, **FETCHED), "own", prices) == ["0.001"]
    assert costs(tokens(1001, 0, **FETCHED), "own", prices) == [SUMMED]


@pytest.mark.parametrize(
    "block",
    [
        {"prompt_tokens": 1000, "prompt_cache_hits": 900},
        {"prompt_tokens": 1000, "warm_tokens": 900},
        {"prompt_tokens": 1000, "prompt_tokens_details": {"warm": "900"}},
        {"total_tokens": 1000},
        {"prompt_tokens": 1000, "completion_tokens": 500, "total_tokens": 1200},
        {"prompt_tokens": 1000, "prompt_tokens_details": {"audio_tokens": 1001}},
    ],
)
def test_counts_that_could_cost_less_than_they_seem_have_no_cost_at_any_price(block):
    assert costs(block) == costs(block, "unlisted") == [UNCLEAR]
    assert costs(block, SONNET, own(SONNET)) == [UNCLEAR]
    assert read_response(block).usages[0].row_fields()["partial"]


def test_an_unknown_cache_count_of_a_whole_response_reaches_each_of_its_turns():
    block = tokens(20, 0, warm_tokens=15, iterations=[sampling(10, 0)] * 2)
    assert costs(block) == [UNCLEAR, UNCLEAR]


@pytest.mark.parametrize(
    "unknown",
    [{"server_tool_use": {"maps_requests": 1}}, {"completion_tokens_details": {"new_tokens": 5}}],
)
def test_a_count_that_can_only_add_to_the_cost_leaves_it_as_far_as_it_goes(unknown):
    block = {"prompt_tokens": 1000, **unknown}
    assert (costs(block), read_response(block).usages[0].row_fields()["partial"]) == (
        ["0.003"],
        True,
    )


@pytest.mark.parametrize("flag", ["summed_turns", "unclear_counts"])
def test_a_flag_cannot_be_given_a_rate(flag):
    with pytest.raises(ValueError, match="not a further unit that can have a rate"):
        own(SONNET, units={flag: Decimal(0)})
