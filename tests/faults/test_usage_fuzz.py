"""Providers' responses, senders' attributes and price lists, each with an odd value somewhere."""

import json
import re

import pytest
from genai_prices.data_units import unit_data

from tests.client import replies
from tests.core.pricing import cost, request
from tests.core.test_otlp import read_body
from tests.faults.damage import assert_each_is_handled
from tests.support import otlp
from truetally_core.bodies import UnreadableBody
from truetally_core.formats.provider_responses import read_response
from truetally_core.otlp.signals import LOGS, TRACES
from truetally_core.prices import price_finder
from truetally_core.prices.list_file import InvalidPriceList, parse_price_list
from truetally_core.rows import FIELDS, Row, parse_row, unix_seconds
from truetally_core.senders import spans

_SAMPLINGS = [
    replies.sampling(50, 0, model="claude-fable-5"),
    replies.sampling(100, 7, "fallback_message", model="claude-opus-4-8"),
    replies.sampling(30, 3, "compaction"),
]
_CACHE = {
    "cache_read_input_tokens": 20,
    "cache_creation_input_tokens": 10,
    "cache_creation": {"ephemeral_1h_input_tokens": 4, "ephemeral_5m_input_tokens": 6},
    "server_tool_use": {"web_search_requests": 2, "web_fetch_requests": 0},
}
RESPONSES = {
    "cached": replies.message(replies.tokens(100, 7, **_CACHE, speed="fast", inference_geo="us")),
    "fallback": replies.message(
        replies.tokens(100, 7, iterations=_SAMPLINGS), content=[replies.handover("bio")]
    ),
    "refusal": replies.refusal("cyber"),
    "tools": replies.response(service_tier="flex", background=True)
    | {
        "output": [{"type": "web_search_call", "action": {"type": "search"}}],
        "tools": [{"type": "image_generation", "model": "gpt-image-1"}],
        "tool_usage": {
            "web_search": {"num_requests": 2},
            "image_gen": replies.tokens(9, 200, total_tokens=209),
        },
    },
    "batch": {"id": "b", "custom_id": "c", "response": {"body": replies.completion()}},
    "gemini": {
        "modelVersion": "gemini-2.5-pro",
        "candidates": [{"groundingMetadata": {"webSearchQueries": ["a"]}}],
        "usageMetadata": {
            "promptTokenCount": 100,
            "candidatesTokenCount": 7,
            "thoughtsTokenCount": 5,
            "totalTokenCount": 112,
            "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 40}],
        },
    },
    "audio": {"usage": {"type": "duration", "seconds": 2.5}},
}


@pytest.mark.parametrize("name", RESPONSES)
def test_a_response_gives_rows_that_can_be_priced_or_a_refusal(name):
    def check(response):
        try:
            billed = read_response(response)
        except ValueError as error:
            if re.search("must be a whole number|expected a provider's usage block", str(error)):
                return False
            raise
        labels = {"request_id": "r", "model": billed.model, "tier": billed.tier}
        for usage in billed.usages:
            row = parse_row(labels | usage.row_fields())
            if isinstance(row, Row):
                cost(row)
            else:
                assert row.field == "units", row
        return True

    assert_each_is_handled(check, RESPONSES[name], 400)


def _attributes(record, **more):
    return {pair["key"]: next(iter(pair["value"].values())) for pair in record["attributes"]} | more


_OF_SPAN = dict.fromkeys(spans.ATTRIBUTES) | {"server.address": "api.openai.com"}
CALLS = {
    "claude": (LOGS, _attributes(otlp.claude_call())),
    "codex": (LOGS, _attributes(otlp.codex_call(), service_tier="flex")),
    "gemini": (LOGS, _attributes(otlp.gemini_call(), auth_type="vertex-ai")),
    "span": (TRACES, _OF_SPAN | _attributes(otlp.chat_span())),
}


@pytest.mark.parametrize("sender", CALLS)
def test_both_encodings_of_a_call_give_the_same_valid_row_or_a_rejection(sender):
    signal, sound = CALLS[sender]

    def check(attributes):
        record = {"attributes": otlp.pairs(attributes)}
        body = otlp.traces(otlp.span({}) | record) if signal.is_traces else otlp.logs(record)
        read = []
        for media_type in (otlp.JSON, otlp.PROTOBUF):
            try:
                encoded = otlp.encode(body, media_type)
            except Exception:
                return False  # Protobuf cannot hold this value.
            try:
                found = read_body(encoded, media_type, signal)
            except UnreadableBody:
                return False
            read.append([row for row in found if isinstance(row, Row)])
        assert read[0] == read[1]
        for row in read[0]:
            fields = {name: getattr(row, name) for name in FIELDS}
            assert isinstance(parse_row(fields | {"ts": None}), Row)
            assert row.ts is None or isinstance(unix_seconds(row.ts), float)
            cost(row)
        return read[0]

    assert assert_each_is_handled(check, sound | {"user.email": "a@b.c"}, 400) == {True, False}


_RATES = {"input_mtok": 1, "output_mtok": {"base": 2, "tiers": [{"start": 500, "price": 4}]}}
_MODEL = {
    "id": "new-1",
    "match": {"or": [{"equals": "new-1"}, {"regex": "^new-1-\\d+$"}, {"starts_with": "new-1:"}]},
    "price_comments": "From 2026-12-01 the Gemini API routes it elsewhere.",
    "prices": [
        {"prices": _RATES | {"cache_read_mtok": 0.1, "web_searches_kcount": 10}},
        {"constraint": {"start_date": "2027-01-01"}, "prices": {"input_mtok": 3}},
        {"constraint": {"start_time": "01:00:00Z", "end_time": "02:00:00Z"}, "prices": _RATES},
    ],
    "price_variants": [{"when": {"service_tier": "flex"}, "prices": {"input_mtok": 0.5}}],
}
_PROVIDER = {"name": "n", "api_pattern": "", "model_match": {"starts_with": "new-"}}
PRICE_LIST = {
    "units": {name: unit_data[name] for name in ("input_tokens", "output_tokens", "web_searches")},
    "providers": [
        {"id": "google", **_PROVIDER, "models": [_MODEL]},
        {"id": "azure", **_PROVIDER, "models": [], "fallback_model_providers": ["google"]},
    ],
}
ROWS = [
    request("new-1", 1000, 50, read=10),
    request("new-1", 100, 5, tier="flex", units={"web_searches": 2}),
    request("new-1", 100, 5, provider="vertex_ai"),
    request("new-1", 100, 5, provider="azure"),
]


def test_a_price_list_is_refused_or_prices_every_row_without_failing():
    def check(document):
        try:
            prices = price_finder(price_list=parse_price_list(json.dumps(document).encode()))
        except InvalidPriceList:
            return False
        amounts = [cost(row, prices) for row in ROWS]
        assert not any(str(amount).startswith("-") for amount in amounts)
        return True

    assert assert_each_is_handled(check, PRICE_LIST, 1000) == {True, False}
