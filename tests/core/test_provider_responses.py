from decimal import Decimal

import pytest
from anthropic.types.beta import BetaMessage

from tests.client.replies import (
    CHAT_USAGE,
    completion,
    handover,
    message,
    refusal,
    response,
    response_usage,
    sampling,
    tokens,
)
from tests.core.pricing import cost, request
from truetally_core.formats.provider_responses import read_response


def rows(reply):
    """Return each row's other model, input and output."""
    usages = read_response(reply).usages
    return [(u.model, u.counts["input_tokens"], u.counts["output_tokens"]) for u in usages]


@pytest.mark.parametrize(
    ("reply", "tier"),
    [
        (message(tokens(9, 1, service_tier="standard", speed="standard")), None),
        (message(tokens(9, 1, service_tier="standard", speed="fast")), "fast"),
        (message(tokens(9, 1, service_tier="batch")), "batch"),
        (message(tokens(9, 1, service_tier="priority", speed="fast")), "priority.fast"),
        (message(tokens(9, 1, inference_geo="us")), "us-only"),
        (message(tokens(9, 1, inference_geo="global")), None),
        (completion(service_tier="default"), None),
        (response(service_tier="flex"), "flex"),
        ({"usage": CHAT_USAGE, "service_tier": "on_demand"}, None),
        ({"usage": CHAT_USAGE, "service_tier": "no label"}, "unknown"),
        ({"usage": {"inputTokens": 9}, "serviceTier": {"type": "flex"}}, "flex"),
        ({"usageMetadata": {"promptTokenCount": 9, "trafficType": "ON_DEMAND"}}, None),
        ({"promptTokenCount": 9, "trafficType": "ON_DEMAND_PRIORITY"}, "priority"),
    ],
)
def test_the_tier_is_read_wherever_a_provider_puts_it(reply, tier):
    assert read_response(reply).tier == tier


@pytest.mark.parametrize(
    "reply",
    [
        {"x_groq": {"usage": CHAT_USAGE}},
        {"result": {"usage": CHAT_USAGE}},
        {"type": "response.completed", "response": response()},
        {"metadata": {"usage": {"inputTokens": 100, "outputTokens": 7}}},
        {"amazon-bedrock-invocationMetrics": {"inputTokenCount": 100, "outputTokenCount": 7}},
        {"meta": {"billed_units": tokens(100, 7)}},
        {"usage_metadata": tokens(100, 7)},
    ],
)
def test_the_block_is_found_wherever_a_provider_puts_it(reply):
    assert rows(reply) == [(None, 100, 7)]


@pytest.mark.parametrize("form", [dict, BetaMessage.model_validate])
def test_each_sampling_is_a_row_with_its_own_model_and_context_length(form):
    advice = sampling(158_000, 900, "advisor_message", model="claude-fable-5")
    iterations = [sampling(120_000, 10), advice, sampling(130_000, 20)]
    searches = {"web_search_requests": 2, "web_fetch_requests": 0}
    reply = form(message(tokens(250_000, 30, iterations=iterations, server_tool_use=searches)))
    assert rows(reply) == [
        (None, 130_000, 20),
        (None, 120_000, 10),
        ("claude-fable-5", 158_000, 900),
    ]
    billed = read_response(reply)
    assert [usage.counts["web_searches"] for usage in billed.usages] == [2, 0, 0]
    assert not billed.input_is_the_request


def test_samplings_that_do_not_add_up_leave_the_top_level_as_it_is():
    iterations = [sampling(10, 1), sampling(20, 1)]
    assert rows(message(tokens(100, 7, iterations=iterations))) == [(None, 100, 7)]


@pytest.mark.parametrize(
    ("category", "received", "is_billed"),
    [("cyber", 0, False), (None, 0, False), ("bio", 0, True), ("cyber", 5, True)],
)
def test_a_refusal_is_billed_by_its_category_and_output(category, received, is_billed):
    assert rows(refusal(category, received)) == [(None, 16_000 * is_billed, received)]

    served = sampling(412, 264, "fallback_message", model="claude-opus-4-8")
    usage = tokens(412, 264, iterations=[sampling(535, received, model="claude-fable-5"), served])
    refused = [("claude-fable-5", 535, received)] * is_billed
    reply = message(usage, content=[handover(category)])
    assert rows(reply) == [("claude-opus-4-8", 412, 264), *refused]
    assert not read_response(reply).usages[0].doubts
    # The bare block has no category.
    assert bool(read_response(usage).usages[0].doubts) == (not received)


def test_openai_s_hosted_tools_are_counted_from_the_response():
    search = {"id": "s", "type": "web_search_call", "status": "completed"}
    output = [search | {"action": {"type": kind}} for kind in ("search", "search", "open_page")]
    output.append({"id": "f", "type": "file_search_call", "status": "completed", "queries": []})
    [usage] = read_response(response(output=output)).usages
    assert usage.row_fields()["units"] == {
        "web_searches": 2,
        "storage_searches": 1,
        "summed_turns": 1,
    }

    image = tokens(50, 272, total_tokens=322)
    image["input_tokens_details"] = {"text_tokens": 50, "image_tokens": 0}
    reply = response(
        output=output,
        tools=[{"type": "image_generation", "model": "gpt-image-1"}],
        tool_usage={"image_gen": image, "web_search": {"num_requests": 1}},
    )
    assert rows(reply) == [(None, 100, 7), ("gpt-image-1", 50, 272)]
    assert read_response(reply).usages[0].counts["web_searches"] == 1


def test_an_image_with_no_usage_makes_the_row_partial():
    image = {"id": "i", "type": "image_generation_call", "status": "completed"}
    assert read_response(response(output=[image])).usages[0].row_fields()["partial"]


@pytest.mark.parametrize(("model", "searches"), [("gemini-2.5-pro", 1), ("gemini-3.5-flash", 2)])
def test_google_s_grounding_is_counted_as_each_model_bills_it(model, searches):
    candidates = [{"groundingMetadata": {"webSearchQueries": ["one", "two", "two", ""]}}]
    reply = {
        "modelVersion": model,
        "candidates": candidates,
        "usageMetadata": {"promptTokenCount": 9},
    }
    assert read_response(reply).usages[0].counts["web_searches"] == searches


IMAGE_OUTPUT = {"promptTokenCount": 1000, "candidatesTokenCount": 1120}
IMAGE_OUTPUT["candidatesTokensDetails"] = [{"modality": "IMAGE", "tokenCount": 1120}]
LONG_WRITES = response_usage(100, 7)
LONG_WRITES["input_tokens_details"] |= {
    "cache_write_tokens": 50,
    "cache_write_tokens_details": {"ttl_12h_tokens": 50, "ttl_30m_tokens": 0},
}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (message(tokens(100_000, 1000, speed="fast")), "1.05"),
        (message(tokens(100_000, 1000, service_tier="batch"), "claude-sonnet-4-6"), "0.1575"),
        ({"modelVersion": "gemini-3-pro-image-preview", "usageMetadata": IMAGE_OUTPUT}, "0.1364"),
        (message(tokens(9, 1, inference_geo="us")), ("unknown_tier", "us-only")),
        (response(usage=LONG_WRITES), ("unknown_unit", "cache_write_12h_tokens")),
    ],
)
def test_what_is_read_gets_the_right_cost_or_none(reply, expected):
    billed = read_response(reply)
    found = cost(request(billed.model, tier=billed.tier, **billed.usages[0].row_fields()))
    assert found == expected if isinstance(expected, tuple) else Decimal(found) == Decimal(expected)
