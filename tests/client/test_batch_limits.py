"""A provider's batch is held against hard limits until its results are recorded."""

import asyncio
from contextlib import ExitStack

import anthropic
import openai
import pytest

import truetally
from tests.client.batch_provider import ASKED, BatchProvider
from tests.client.stand_ins import serving
from tests.support.servers import eventually, row
from truetally import LimitReached

FIVE_CALLS = {"meter": "requests", "included": 5, "enforcement": "hard"}
SONNET, HAIKU = "claude-sonnet-4-6", "claude-haiku-4-5"


@pytest.fixture
def provider():
    return BatchProvider()


@pytest.fixture
def connect(server, provider):
    """Makes a client, and returns it with the SDK that it wraps."""
    with ExitStack() as stack:
        url = stack.enter_context(serving(provider))

        def wrapped(team, kind):
            tally = stack.enter_context(truetally.Client(server.url, team.new_key("ingest")))
            sdk = kind(base_url=url, api_key="made-up", max_retries=0)
            return tally, tally.wrap(sdk, member="ann")

        yield wrapped


def to_anthropic(batches, *models):
    requests = ({"custom_id": "c", "params": ASKED | {"model": model}} for model in models)
    return batches.create(requests=requests)


def to_openai(client, requests):
    fields = {"endpoint": "/v1/chat/completions", "completion_window": "24h"}
    return client.batches.create(input_file_id=f"in-{requests}", **fields)


@pytest.mark.parametrize("is_beta", [False, True])
def test_anthropic_s_batch_is_held_until_any_client_reads_it(server, provider, connect, is_beta):
    team = server.new_team(FIVE_CALLS)
    _, claude = connect(team, anthropic.Anthropic)
    batches = (claude.beta if is_beta else claude).messages.batches
    batch = to_anthropic(batches, SONNET, HAIKU, HAIKU)
    with pytest.raises(LimitReached):
        to_anthropic(batches, SONNET, HAIKU, HAIKU)
    assert provider.models == {0: [SONNET, HAIKU, HAIKU]}

    tally, other = connect(team, anthropic.Anthropic)
    assert len(list(other.messages.batches.results(batch.id))) == 3
    assert tally.flush()
    assert team.quota()["used"] == 3
    eventually(lambda: tally.hold(2).granted, 20)


def test_reading_a_batch_releases_it_from_a_limit_on_some_models(server, connect):
    limit = {"name": "haiku", "meter": "requests", "window": "day", "amount": 5}
    team = server.new_team({"limits": [limit | {"models": ["*haiku*"], "enforcement": "hard"}]})
    tally, claude = connect(team, anthropic.Anthropic)
    batch = to_anthropic(claude.messages.batches, HAIKU, HAIKU, HAIKU)
    with pytest.raises(LimitReached):
        to_anthropic(claude.messages.batches, HAIKU, HAIKU, HAIKU)
    assert len(list(claude.messages.batches.results(batch.id))) == 3
    assert tally.flush()
    eventually(lambda: tally.hold(amounts={"requests": 2}, model=HAIKU).granted, 10)
    assert not tally.hold(amounts={"requests": 1}, model=HAIKU).granted


def test_reading_a_batch_releases_it_when_a_limit_on_savings_is_reached(server, connect):
    limit = {"name": "saved", "meter": "saved_tokens", "window": "day", "amount": 1}
    team = server.new_team(FIVE_CALLS | {"limits": [limit | {"enforcement": "hard"}]})
    team.send(row(counterfactual_input_tokens=100, billed_input_tokens=10))
    tally, claude = connect(team, anthropic.Anthropic)
    batch = to_anthropic(claude.messages.batches, HAIKU, HAIKU)
    assert len(list(claude.messages.batches.results(batch.id))) == 2
    assert tally.flush()
    eventually(lambda: tally.hold(2, usage_only=True).granted, 10)


def test_openai_s_batch_is_held_for_the_requests_in_its_file(server, provider, connect):
    team = server.new_team(FIVE_CALLS)
    tally, client = connect(team, openai.OpenAI)
    batch = to_openai(client, 3)
    with pytest.raises(LimitReached):
        to_openai(client, 3)
    assert provider.sizes == [3]
    assert client.files.content(client.batches.retrieve(batch.id).output_file_id).text
    assert tally.flush()
    assert team.quota()["used"] == 3
    eventually(lambda: tally.hold(2).granted, 20)


def test_an_async_client_s_batch_must_fit_a_limit_in_dollars(server, provider, connect):
    team = server.new_team({"meter": "cost_usd", "included": "0.01", "enforcement": "hard"})
    _, client = connect(team, openai.AsyncOpenAI)

    async def submit():
        await to_openai(client, 50)
        with pytest.raises(LimitReached):
            await to_openai(client, 50)

    asyncio.run(submit())
    assert provider.sizes == [50]


def test_a_batch_that_the_provider_refuses_holds_nothing(server, provider, connect):
    tally, client = connect(server.new_team(FIVE_CALLS), openai.OpenAI)
    provider.status = 400
    with pytest.raises(openai.BadRequestError):
        to_openai(client, 5)
    eventually(lambda: tally.hold(5).granted, 20)
