"""Hard limits stop calls: `wrap`, `hold` and `quota` against a real server."""

import asyncio
import inspect
import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from decimal import Decimal
from types import SimpleNamespace

import anthropic
import openai
import pytest
import tiktoken

import truetally
from tests.client.ledgers import PATIENT_SECONDS, rows_in
from tests.client.sdk_calls import APIS, CLAUDE, use
from tests.client.stand_ins import Provider, json_answer, serving, silent_port
from tests.support.servers import eventually, row
from truetally import LimitReached, hold_taker
from truetally.estimates import estimate

HARD = {"meter": "cost_usd", "included": "0.02", "enforcement": "hard"}
ONE_CALL = {"meter": "requests", "included": 1, "enforcement": "hard"}


@pytest.fixture
def world(server):
    """A provider, and a way to the server that notes each hold and can stall or fail."""
    provider, holds, may_answer = Provider(), [], threading.Event()
    may_answer.set()

    def forward(path, headers, body):
        if path.endswith("/holds"):
            holds.append(body)
            may_answer.wait(60)
        if state.is_down:
            return json_answer({}, 503)
        passed = {name: headers[name] for name in ("Authorization", "Content-Type")}
        answer = server.http.request("POST" if body else "GET", path, content=body, headers=passed)
        return json_answer(answer.json(), answer.status_code)

    with ExitStack() as stack:
        provider_url, url = (stack.enter_context(serving(each)) for each in (provider, forward))
        stack.callback(may_answer.set)

        def client(team, **options):
            key = team.new_key("ingest")
            return stack.enter_context(truetally.Client(url, key, **options))

        def wrapped(tally, kind=anthropic.Anthropic, edit=None, **labels):
            sdk = kind(base_url=provider_url, api_key="made-up", max_retries=0)
            return tally.wrap(sdk, edit, **labels)

        state = SimpleNamespace(
            provider=provider, holds=holds, may_answer=may_answer, is_down=False, url=url
        )
        state.client, state.wrapped = client, wrapped
        yield state


def is_made(call):
    try:
        call()
    except LimitReached:
        return False
    return True


def halve(body):
    return body | {"messages": [{"role": "user", "content": " word" * 50}]}


@pytest.mark.parametrize("threads", [1, 12])
def test_a_hard_plan_is_used_up_but_not_overspent(server, world, threads):
    team = server.new_team(HARD)
    tally = world.client(team)
    claude = world.wrapped(tally)
    with ThreadPoolExecutor(threads) as pool:
        made = list(pool.map(is_made, [lambda: claude.messages.create(**CLAUDE)] * 60))
    assert tally.flush()
    assert not all(made)
    assert sum(made) == len(world.provider.calls) == len(rows_in(tally.folder))
    assert Decimal("0.017" if threads == 1 else "0.003") < Decimal(team.quota()["used"]) <= 0.02


def test_racing_tasks_do_not_overspend(server, world):
    team = server.new_team(ONE_CALL | {"included": 5})
    claude = world.wrapped(world.client(team), anthropic.AsyncAnthropic)

    async def race():
        calls = (claude.messages.create(**CLAUDE) for _ in range(20))
        return await asyncio.gather(*calls, return_exceptions=True)

    assert sum(isinstance(each, LimitReached) for each in asyncio.run(race())) == 15
    assert len(world.provider.calls) == 5


@pytest.mark.parametrize("style", ["plain", "stream", "helper"])
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("api", ["messages", "responses", "chat.completions"])
def test_the_row_has_its_holds_id_and_the_next_call_is_refused(server, world, api, is_async, style):
    tally = world.client(server.new_team(ONE_CALL))
    use(world.wrapped(tally, APIS[api][0][is_async]), api, style)
    with pytest.raises(LimitReached, match=r"hard limit \(main\)") as refusal:
        use(world.wrapped(tally, APIS[api][0][is_async]), api, style)
    assert pickle.loads(pickle.dumps(refusal.value)).reason == "team_limit"
    [recorded] = rows_in(tally.folder)
    assert recorded["request_id"].encode() in world.holds[0]
    assert len(world.provider.calls) == 1
    assert b"private" not in b"".join(world.holds)


def test_a_hold_has_the_teams_own_price(server, world):
    team = server.new_team(HARD)
    claude = world.wrapped(world.client(team))
    assert is_made(lambda: claude.messages.create(**CLAUDE))
    team.ok("PUT", f"/prices/{CLAUDE['model']}", {"input": 3000, "output": 15_000})
    assert not is_made(lambda: claude.messages.create(**CLAUDE))


def test_a_failed_call_blocks_no_other(server, world):
    claude = world.wrapped(world.client(server.new_team(ONE_CALL)))
    world.provider.call_status = 500
    with pytest.raises(anthropic.InternalServerError):
        use(claude, "messages")
    world.provider.call_status = 200
    assert use(claude, "messages")


@pytest.mark.parametrize("kind", [anthropic.Anthropic, anthropic.AsyncAnthropic])
def test_at_a_limit_on_savings_the_request_goes_unedited(server, world, kind):
    calls = {"name": "calls", "meter": "requests", "window": "period", "amount": 4}
    team = server.new_team(
        {"included": 500, "enforcement": "hard", "limits": [calls | {"enforcement": "hard"}]}
    )
    tally = world.client(team)
    use(world.wrapped(tally, kind, halve), "messages")
    team.send(row(counterfactual_input_tokens=1100))
    use(world.wrapped(tally, kind, halve), "messages")
    use(world.wrapped(tally, kind), "messages")
    assert [call["messages"] == CLAUDE["messages"] for call in world.provider.calls] == [0, 1, 1]
    assert tally.flush()
    assert [each.get("usage_only") for each in rows_in(tally.folder)] == [None, True, True]
    with pytest.raises(LimitReached) as refusal:
        use(world.wrapped(tally, kind, halve), "messages")
    assert refusal.value.blocked_by == ("calls",)


def test_members_models_and_stops(server, world):
    limit = {"name": "each", "meter": "requests", "window": "day", "per": "member", "amount": 1}
    team = server.new_team(HARD | {"limits": [limit | {"enforcement": "hard"}]})
    tally = world.client(team)
    ann, bob = (world.wrapped(tally, member=name) for name in ("ann", "bob"))
    use(ann, "messages")
    with pytest.raises(LimitReached, match="this member"):
        use(ann, "messages")
    with pytest.raises(LimitReached, match="no price"):
        bob.messages.create(**CLAUDE | {"model": "home-made-1"})
    team.ok("PUT", body={"status": "suspended"})
    with pytest.raises(LimitReached, match="suspended"):
        use(bob, "messages")


def test_no_round_trip_without_a_hard_limit_until_there_is_one(server, world):
    team = server.new_team(ONE_CALL | {"enforcement": "soft"})
    tally = world.client(team)
    claude = world.wrapped(tally)
    for _ in range(5):
        use(claude, "messages")
    assert len(world.holds) == 1
    server.ok("PUT", f"/v1/plans/{team.name}", ONE_CALL)
    use(claude, "messages")
    assert tally.flush()
    with pytest.raises(LimitReached):
        use(claude, "messages")


def test_it_learns_of_a_limit_when_another_process_ships_its_rows(server, world):
    team = server.new_team(ONE_CALL | {"enforcement": "soft"})
    with truetally.Client(world.url, team.key) as one, truetally.Client(world.url, team.key) as two:
        assert not one.hold(1).is_held
        server.ok("PUT", f"/v1/plans/{team.name}", ONE_CALL)
        two.record(billed_input_tokens=1)
        assert two.flush()
        assert one.flush()
        assert not one.hold(1).granted


@pytest.mark.parametrize("fault", ["slow", "down"])
@pytest.mark.parametrize("kind", [openai.OpenAI, openai.AsyncOpenAI])
def test_calls_go_on_without_the_server_which_hears_of_it_later(
    server, world, monkeypatch, fault, kind
):
    monkeypatch.setattr(hold_taker, "PAUSE_SECONDS", PATIENT_SECONDS)
    team, before = server.new_team(ONE_CALL), server.metric("truetally_unchecked_calls_total")
    tally = world.client(team, hold_timeout_seconds=0.2)
    world.is_down = fault == "down"
    if fault == "slow":
        world.may_answer.clear()
    for _ in range(6):
        use(world.wrapped(tally, kind), "chat.completions")
    assert len(world.holds) <= hold_taker.FAILURES_BEFORE_PAUSE + 1
    assert tally.stats().unchecked == 6
    world.is_down = False
    assert tally.flush()
    assert server.metric("truetally_unchecked_calls_total") == before + 6
    [problem] = team.ok("GET", "/problems")["items"]
    assert (problem["code"], problem["count"]) == ("unchecked_calls", 6)
    totals = team.usage()["totals"]
    assert (totals["usage_only_rows"], totals["fail_open_rows"]) == (6, 0)


def test_unchecked_calls_outlive_their_process_and_count_only_under_a_limit(server, world):
    hard, soft = server.new_team(ONE_CALL), server.new_team()
    world.is_down = True
    for team in (hard, soft):
        with truetally.Client(world.url, team.key) as tally:
            assert tally.hold(1).unchecked
    world.is_down = False
    for team in (hard, soft):
        with truetally.Client(world.url, team.key) as tally:
            assert tally.flush()
    assert [len(team.ok("GET", "/problems")["items"]) for team in (hard, soft)] == [1, 0]


def test_a_cancelled_call_gives_back_its_hold(server, world, caplog):
    team = server.new_team(ONE_CALL)
    tally = world.client(team)
    claude = world.wrapped(tally, anthropic.AsyncAnthropic)
    world.may_answer.clear()

    async def cancel():
        task = asyncio.create_task(claude.messages.create(**CLAUDE))
        await asyncio.to_thread(eventually, lambda: world.holds)
        task.cancel()

    asyncio.run(cancel())
    world.may_answer.set()
    eventually(lambda: len(world.holds) == 2)
    eventually(lambda: tally.hold(1).granted, 20)
    assert not world.provider.calls
    assert not caplog.records


def test_hold_and_quota(server):
    team = server.new_team(HARD)
    with truetally.Client(server.url, team.key, model="gpt-4o") as tally:
        hold = tally.hold(Decimal("0.015"))
        assert (hold.granted, hold.is_held, hold.unchecked) == (True, True, False)
        with pytest.raises(LimitReached):
            tally.hold(amounts={"cost_usd": "0.015"}).raise_if_refused()
        tally.record(request_id=hold.request_id, billed_input_tokens=1000, usage_only=True)
        assert tally.hold("0.015").granted
        assert Decimal(tally.quota()["used"]) == Decimal("0.0025")
        with pytest.raises(truetally.ConfigurationError, match="amount"):
            tally.hold(-1)
    with (
        truetally.Client(server.url, team.new_key("ingest")) as tally,
        pytest.raises(truetally.QuotaUnavailable, match="scope read"),
    ):
        tally.quota()


def test_with_no_server_everything_is_granted(tally):
    assert tally.hold(10**9).granted
    with pytest.raises(truetally.QuotaUnavailable):
        tally.quota()
    with silent_port(hanging=False) as url, truetally.Client(url, "key") as away:
        assert away.hold(1).unchecked


def test_the_estimate_is_not_under_a_real_tokenizers_count():
    generator = random.Random(1)
    samples = [
        random.__doc__,
        inspect.getsource(random),
        " ".join(str(generator.randrange(10)) for _ in range(2000)),
        generator.randbytes(2000).hex(),
        "".join(chr(generator.randrange(0x4E00, 0x9FFF)) for _ in range(2000)),
        "".join(chr(generator.randrange(0x1F300, 0x1F600)) for _ in range(2000)),
    ]
    for name in ("cl100k_base", "o200k_base"):
        for text in samples:
            real = len(tiktoken.get_encoding(name).encode(text))
            assert real <= estimate({"input": text}).input_tokens <= 4 * real + 1


def test_the_estimate_allows_for_what_a_request_does_not_show():
    def most(**body):
        return estimate({"input": "hi", "max_output_tokens": 100} | body)

    picture = {"type": "input_image", "image_url": "x" * 10**6}
    assert most(n=3).output_tokens == 300
    assert most(max_output_tokens=None).output_tokens == 16_384
    assert most(input=[picture]).input_tokens == 5000
    assert most(previous_response_id="r").input_tokens > 20_000
    assert most(service_tier="standard_only").tier is None
    assert (most(service_tier="priority").tier, most(service_tier="auto").tier) == (
        "priority",
        None,
    )
    assert most(tools=[{"type": "web_search_20250305", "max_uses": 3}]).units == {"web_searches": 3}
    assert most(tools=[{"type": "file_search"}]).units == {"storage_searches": 10}
    assert most(input=[{"type": "input_audio"}]).units == {"input_audio_tokens": 20_000}
    assert estimate({"prompt": "a cat", "n": 2}, "pictures").output_tokens == 16_000
