import random
import time

import pytest

from truetally_core.accounting import book
from truetally_core.expected_usage import ExpectedUsage, expected_units
from truetally_core.prices import SLOT_SECONDS, price_finder
from truetally_core.rows import Row

MODELS = ("claude-sonnet-4-6", "gpt-5", "gemini-2.5-flash", "gemini-2.5-flash-image")


def cost(model, **usage):
    slot = time.time() // SLOT_SECONDS
    return expected_units(ExpectedUsage(**usage), price_finder(), model, None, slot).get("cost_usd")


@pytest.mark.parametrize("model", MODELS)
def test_no_row_within_its_expected_usage_costs_more(model):
    generator, prices, priced = random.Random(1), price_finder(), 0
    for _ in range(200):
        uncached, written, output = (generator.randrange(2, 150_000) for _ in range(3))
        units = generator.choice([{}, {"web_searches": 7}, {"input_audio_tokens": uncached}])
        made = generator.choice([{}, {"output_image_tokens": output}])
        row = Row(
            "r",
            model=model,
            billed_input_tokens=uncached,
            billed_cache_write_tokens=written,
            billed_cache_write_1h_tokens=generator.randrange(written),
            billed_output_tokens=output,
            units=units | made or None,
        )
        if real := book(row, prices.for_row(row, time.time())).cost_nanos:
            priced += 1
            most = cost(model, input_tokens=uncached + written, output_tokens=output, units=units)
            assert real <= most
    assert priced > 20


def test_only_a_batch_is_taken_below_the_standard_price():
    standard = cost("gpt-5", output_tokens=1000)
    assert standard == 10_000_000
    assert cost("gpt-5", output_tokens=1000, tier="priority") > standard
    assert cost("gpt-5", output_tokens=1000, tier="flex") == standard
    assert cost("gpt-5", output_tokens=1000, tier="batch") == standard // 2
    assert cost("home-made-1", output_tokens=1000) is None
