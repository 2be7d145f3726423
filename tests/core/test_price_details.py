"""Providers, tiers, further units and cache lifetimes."""

from decimal import Decimal

import pytest

from tests.core.pricing import NOW, cost, request
from truetally_core.accounting import book
from truetally_core.formats.parsec import parse_parsec
from truetally_core.money import stored_price, usd
from truetally_core.prices import Override, OwnRates, assumed_cache_lifetime, price_finder
from truetally_core.rows import parse_row

SONNET = "claude-sonnet-4-6"
IMAGE = request("gemini-3-pro-image-preview", 1000, 1120, units={"output_image_tokens": 1120})


def booked(row, prices=None):
    return book(row, (prices or price_finder()).for_row(row, NOW.timestamp()))


@pytest.mark.parametrize(
    ("row", "dollars"),
    [
        (request("claude-opus-4-8", 100_000, 1000, tier="fast"), "1.05"),
        (request(SONNET, 100_000, 1000, tier="batch"), "0.1575"),
        (request(SONNET, 100_000, 1000, tier="standard"), "0.315"),
        (request(SONNET, 100_000, 1000, units={"web_searches": 2}), "0.335"),
        (request(SONNET, 100_000, 1000, units={"output_reasoning_tokens": 900}), "0.315"),
        (request(SONNET, 100_000, 1000, units={"input_image_tokens": 900}), "0.315"),
        (request(SONNET, 100_000, 1000, units={"code_executions": 0}), "0.315"),
        (request(SONNET, 100_000, 2000, provider="aws"), "0.363"),
        (request(f"global.anthropic.{SONNET}", 100_000, 2000, provider="bedrock"), "0.33"),
        (request(f"anthropic/{SONNET}", 100_000, 2000, provider="anthropic"), "0.33"),
        (IMAGE, "0.1364"),
        (request("gemini-3-pro-preview", 1000, units={"input_audio_tokens": 900}), "0.002"),
        (request("gemini-2.5-pro", 300_000, 10_000), "0.2625"),
        (request("vertex_ai/gemini-2.5-pro", 300_000, 10_000), "0.9"),
        (request("vertex_ai/gemini-2.5-pro", 300_000, 10_000, provider="google"), "0.9"),
        (request("gemini-2.5-pro", 300_000, 10_000, provider="vertex_ai"), "0.9"),
        (request("text-embedding-3-small", 1_000_000), "0.02"),
        (request("gpt-35-turbo-1106", 1_000_000), "1"),
        (request("gpt-35-turbo-1106", 1_000_000, provider="azure"), "1"),
        (request("deepseek/deepseek-r1:free", 1000, 10), "0"),
        (request("openrouter/deepseek/deepseek-r1:free", 1000, 10), "0"),
        (request("perplexity/sonar", 1000), "0.013"),
        (request("perplexity/sonar"), "0"),
        (request("whisper-1", units={"input_audio_seconds": 90.5}), "0.00905"),
    ],
)
def test_costs(row, dollars):
    assert cost(row) == dollars


@pytest.mark.parametrize(
    ("row", "why"),
    [
        (request(None, 1), ("no_model", None)),
        (request("new-model-x", 1), ("unknown_model", "new-model-x")),
        (request(SONNET, 1, provider="groq"), ("unknown_model", SONNET)),
        (request("cerebras/qwen-3-coder-480b", 1), ("unknown_model", "cerebras/qwen-3-coder-480b")),
        (request("gpt-5", 1, provider="not-openai"), ("unknown_provider", "not-openai")),
        (request(SONNET, 1, tier="priority"), ("unknown_tier", "priority")),
        (request("gpt-5", 1, provider="azure", tier="batch"), ("unknown_tier", "batch")),
        (request("whisper-1", 9), ("missing_unit", "audio_seconds")),
        (
            request("gemini-2.0-flash", 10, read=90, units={"input_audio_tokens": 50}),
            ("unclear_units", "input_tokens"),
        ),
    ],
)
def test_rows_with_no_price_say_why(row, why):
    assert cost(row) == why


@pytest.mark.parametrize(
    ("model", "unit"),
    [
        (SONNET, "code_executions"),
        (SONNET, "made_up_tokens"),
        ("gpt-4o-audio-preview", "input_audio_tokens"),
        ("gpt-4o-audio-preview", "output_audio_tokens"),
        ("gpt-5-image", "output_image_tokens"),
        ("gpt-6.2-sol", "cache_write_12h_tokens"),
    ],
)
def test_a_unit_that_is_billed_apart_needs_a_listed_rate(model, unit):
    assert cost(request(model, 9, 9, written=9, units={unit: 5})) == ("unknown_unit", unit)


def test_a_tier_has_no_price_before_its_rate_was_listed():
    row = request(SONNET, 1, tier="batch")
    assert cost(row, at=NOW.replace(month=9)) == ("unknown_tier", "batch")


def test_a_reduction_has_no_price_at_a_model_that_is_not_billed_by_tokens():
    row = parse_row({"request_id": "r", "model": "tts-1", "tokens_before": 900, "tokens_after": 1})
    assert cost(row) == ("missing_unit", "input_characters")


@pytest.mark.parametrize(
    ("units", "further"),
    [
        (None, ""),
        ({"output_reasoning_tokens": 1}, ""),
        ({"web_searches": 1}, ";web_searches=10/1000"),
    ],
)
def test_the_stored_rates_name_only_the_units_that_the_row_is_billed_for(units, further):
    assert booked(request(SONNET, 9, 9, units=units)).rates == f"3/0.3/3.75/6/15{further}"


@pytest.mark.parametrize(
    "text", ["", "x", "-1/1", "1e9/1", "1/1/1/1/1/1", "1;x", "1;x=1/0", "1;input_tokens=1/1"]
)
def test_unreadable_rates_price_nothing(text):
    assert stored_price(text) is None


def test_fees_do_not_raise_the_value_of_a_saving():
    row = request(SONNET, 1000, counterfactual_input_tokens=2000, units={"web_searches": 5})
    assert usd(booked(row).saved_nanos) == "0.003"


def parsec_row(model=SONNET):
    counts = {"billed_input_tokens": 0, "billed_cache_write_tokens": 20_000}
    return parse_parsec({"request_id": "r", "model": model, **counts})


@pytest.mark.parametrize(("lifetime", "dollars"), [("5m", "0.075"), ("1h", "0.12")])
def test_parsecs_cache_writes_take_the_teams_lifetime(lifetime, dollars):
    row, prices = parsec_row(), price_finder(cache_lifetime=lifetime)
    assert cost(row, prices) == dollars
    assert assumed_cache_lifetime(row, booked(row, prices).rates) == lifetime


@pytest.mark.parametrize(
    "fields",
    [
        {"source": "sdk"},
        {"source": "proxy", "one_hour": 1},
        {"source": "proxy", "provider": "anthropic"},
        {"source": "proxy", "units": {"cache_write_5m_tokens": 20_000}},
    ],
)
def test_nothing_is_assumed_of_a_row_that_can_state_its_lifetime(fields):
    row, prices = request(SONNET, written=20_000, **fields), price_finder(cache_lifetime="1h")
    assert cost(row, prices) == cost(row)
    assert assumed_cache_lifetime(row, booked(row, prices).rates) is None


def test_an_assumed_hour_needs_a_rate_for_it():
    own = Override("new-x", NOW.date(), OwnRates(Decimal(1), cache_write=Decimal(2)))
    row = parsec_row("new-x")
    assert cost(row, price_finder([own])) == "0.04"
    assert cost(row, price_finder([own], cache_lifetime="1h"))[0] == "unknown_unit"


@pytest.mark.parametrize(
    ("model", "cached", "unit"),
    [
        ("mistral-large-latest", {"read": 900}, "cache_read_tokens"),
        ("openrouter/anthropic/claude-3.7-sonnet", {"read": 900}, "cache_read_tokens"),
        ("openrouter/anthropic/claude-3.7-sonnet", {"written": 900}, "cache_write_tokens"),
    ],
)
def test_a_cache_that_is_billed_apart_at_an_unlisted_rate_gives_no_cost(model, cached, unit):
    assert cost(request(model, 100, **cached)) == ("unknown_unit", unit)
    assert float(cost(request(model, 1000))) > 0


def test_a_provider_with_no_cache_rates_bills_cache_reads_as_input():
    model = "cerebras/gpt-oss-120b"
    assert float(cost(request(model, 100, read=900))) == float(cost(request(model, 1000))) > 0
