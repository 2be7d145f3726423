import asyncio
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.servers import OPERATOR_TOKEN, Server, eventually, row
from truetally_cli.local.redis import Redis
from truetally_core.plans.holds import HoldRequest
from truetally_server.limits.holds import decision, redis_store
from truetally_server.limits.holds.redis_store import HoldTicket, RedisHoldStore
from truetally_server.limits.holds.snapshots import read_snapshot
from truetally_server.platform.errors import Problem
from truetally_server.platform.settings import Settings
from truetally_server.service import open_service


def hard(included, meter="billed_tokens", **plan):
    return {"meter": meter, "included": included, "enforcement": "hard", **plan}


def spend(tokens, **fields):
    return row(billed_input_tokens=tokens, **fields)


def ask(team, request_id, amount, key=None, via=None, **fields):
    body = {"request_id": request_id, "amount": amount, "ttl_seconds": 600, **fields}
    return team.post(json.dumps(body), key, f"{team.path}/holds", via)


def granted(*arguments, **options):
    return ask(*arguments, **options).raise_for_status().json()["granted"]


def race(callers, call):
    start = threading.Barrier(callers)

    def run(number):
        start.wait(60)
        return call(number)

    with ThreadPoolExecutor(callers) as pool:
        return list(pool.map(run, range(callers)))


def ticket(request_id, member=None, now=None, ttl_seconds=600):
    return HoldTicket(request_id, member, now or time.time(), ttl_seconds)


def tokens(units):
    return HoldRequest({"billed_tokens": units})


async def snapshot_for(service, team, day, units, member=None):
    return await read_snapshot(service.database, team, day, ticket("x", member), tokens(units))


async def take(service, team, asked, snapshot):
    store = RedisHoldStore(service.redis, team)
    return await store.take(asked, snapshot.units, snapshot.needs.claims, snapshot.commit)


def in_process(team, scenario):
    """Runs `scenario(service, the team, today's limits)` beside the team's server."""
    settings = Settings(**{k: team.server.settings[k] for k in ("database_url", "redis_url")})

    async def run():
        async with open_service(settings) as service:
            found = await service.teams.named(team.name)
            await scenario(service, found, found.rules_on(found.day_at(time.time())))

    asyncio.run(run())


@pytest.fixture(scope="module")
def replicas(server):
    with Server(server.database_url, server.settings["redis_url"]) as second:
        yield server, second


@pytest.mark.parametrize(("room", "reports"), [(10, False), (10, True), (40, True), (70, True)])
def test_100_callers_on_two_replicas_get_exactly_what_is_left(replicas, room, reports):
    def hold_then_report(team, number):
        answer = ask(team, f"h{number}", 1, via=replicas[number % 2]).raise_for_status().json()
        if reports and answer["granted"]:
            sent = team.post(spend(1, request_id=f"h{number}"), via=replicas[number // 2 % 2])
            assert sent.json()["accepted"] == 1
        return answer

    def race_with_redis():
        """A starved worker takes Redis to be away, says so, and then promises nothing."""
        team = replicas[0].new_team(hard(990 + room))
        team.send(spend(990))
        answers = race(100, lambda number: hold_then_report(team, number))
        return None if any(answer["degraded"] for answer in answers) else (team, answers)

    team, answers = next(filter(None, (race_with_redis() for _ in range(5))))
    assert sum(answer["granted"] for answer in answers) == room
    assert team.quota()["used"] == 990 + room * reports


def test_a_row_releases_its_hold_whatever_its_size_or_date(server):
    team = server.new_team(hard(100))
    assert granted(team, "a", 80)
    assert ask(team, "b", 21).json() == {
        "granted": False,
        "reason": "team_limit",
        "expires_at": None,
        "degraded": False,
        "blocked_by": ["main"],
        "enforced": True,
    }
    team.send(spend(30, request_id="a"))
    assert not granted(team, "b", 71)
    assert granted(team, "b", 70)
    team.send(spend(70, request_id="b", ts=time.time() - 90 * 86_400))
    assert granted(team, "c", 69)
    assert granted(team, "d", 1)


def test_a_hold_expires_by_itself(server):
    team = server.new_team(hard(100))
    expires_at = ask(team, "gone", 80, ttl_seconds=1).json()["expires_at"]
    assert expires_at is not None
    eventually(lambda: granted(team, "next", 100))


def test_repeating_a_hold_replaces_it(server):
    team = server.new_team(hard(100))
    assert all(race(8, lambda _: granted(team, "a", 60)))
    assert granted(team, "b", 40)
    assert not granted(team, "a", 61)
    assert not granted(team, "c", 1)
    assert granted(team, "a", 50)
    assert granted(team, "c", 10)
    team.send(spend(50, request_id="a"), spend(500))
    assert granted(team, "b", 40), "a retry learns of the hold that it has"
    late = ask(team, "a", 50).json()
    assert (late["granted"], late["expires_at"]) == (True, None)


def test_a_members_cap_and_the_teams_limit_both_hold(server):
    team = server.new_team(hard(100, member_cap=40))
    team.ok("PUT", "/members/dev-2", {"cap": 70})
    key = team.new_key("ingest", member="dev-1")
    team.send(spend(10), key=key)
    assert granted(team, "a", 30, key)
    assert ask(team, "b", 1, member="DEV-1").json()["reason"] == "member_cap"
    assert ask(team, "b", 41, member="not-met-yet").json()["reason"] == "member_cap"
    assert ask(team, "b", 61, member="dev-2").json()["reason"] == "team_limit"
    assert granted(team, "b", 55, member="dev-2")
    assert ask(team, "c", 1, key, member="dev-2").status_code == 403
    assert ask(team, "b", 1, key).json()["code"] == "hold_exists"
    team.send(spend(25, request_id="a"), key=key)
    assert granted(team, "c", 5, key)


def test_dollars_are_held_to_the_nano_and_a_top_up_makes_room(server):
    team = server.new_team(hard("250000.3", "cost_usd"))
    assert granted(team, "a", "250000.1")
    assert granted(team, "b", 0.2)
    assert not granted(team, "c", "0.000000001")
    team.ok("POST", "/top-ups", {"amount": "0.000000001"})
    assert granted(team, "c", "0.000000001")


@pytest.mark.parametrize("plan", [None, {"meter": "requests", "included": 1, "member_cap": 0}])
def test_without_a_hard_limit_everything_is_granted(server, plan):
    team = server.new_team(plan)
    team.send(row(), row())
    assert granted(team, "a", 10**15, member="dev-1")


@pytest.mark.parametrize(
    "bad",
    [
        {"amount": 0},
        {"amount": 1.5},
        {"amount": True},
        {"amount": 1e30},
        {"ttl_seconds": 0},
        {"ttl_seconds": 48 * 3600 + 1},
        {"request_id": "a\x00"},
        {"member": " padded"},
        {"amount": None},
    ],
)
def test_bad_input_names_its_field(server, bad):
    answer = ask(server.new_team(hard(10)), **({"request_id": "a", "amount": 1} | bad))
    assert answer.status_code == 422
    assert next(iter(bad)) in answer.json()["detail"]


def test_only_the_teams_ingest_keys_take_holds(server, team):
    assert ask(team, "a", 1, team.new_key("read", "admin")).status_code == 403
    assert ask(team, "a", 1, OPERATOR_TOKEN).status_code == 403
    assert ask(team, "a", 1, server.new_team().key).status_code == 404


def test_with_redis_away_postgres_answers_and_says_so(start_server, tmp_path):
    with Redis(tmp_path) as redis:
        team = start_server(redis_url=redis.url).new_team(hard(100))
        team.send(spend(60))
        assert granted(team, "a", 40)
    answers = [ask(team, "b", amount).json() for amount in (40, 41)]
    assert [(a["granted"], a["degraded"], a["expires_at"]) for a in answers] == [
        (True, True, None),
        (False, True, None),
    ]
    assert team.quota()["used"] == 60
    with Redis(tmp_path):
        eventually(lambda: not ask(team, "c", 40).json()["degraded"])
        assert not granted(team, "d", 1)


def test_an_old_snapshot_still_counts_a_hold_that_a_newer_one_released(server):
    team = server.new_team(hard(100, member_cap=70))
    assert granted(team, "a", 60, member="dev-1")

    async def scenario(service, found, day):
        asks = [("dev-2", 21), ("dev-1", 11), ("dev-1", 10)]
        old = {each: await snapshot_for(service, found, day, each[1], each[0]) for each in asks}

        async def refusers(member, units):
            result = await take(service, found, ticket("c", member), old[member, units])
            assert result.outcome == ("no_room" if result.refused else "granted")
            return [claim.rule.name for claim in result.refused]

        team.send(spend(60, request_id="a", member="dev-1"))
        assert granted(team, "b", 20), "this finds the row and releases its hold"
        assert await refusers("dev-2", 21) == ["main"]
        assert await refusers("dev-1", 11) == ["member_cap"]
        assert await refusers("dev-1", 10) == []

    in_process(team, scenario)


def test_a_hold_taken_on_an_old_snapshot_is_released_by_a_row_swept_past(server):
    team = server.new_team(hard(100))
    assert granted(team, "a", 50)

    async def scenario(service, found, day):
        old = await snapshot_for(service, found, day, 30)
        team.send(spend(1, request_id="late"))
        assert not granted(team, "b", 50)
        verdict = await take(service, found, ticket("late"), old)
        assert verdict.outcome == "granted"
        assert granted(team, "b", 49)

    in_process(team, scenario)


def test_a_full_book_refuses_and_then_looks_only_at_new_rows(server, monkeypatch):
    team = server.new_team(hard(10**9))
    monkeypatch.setattr(redis_store, "MAX_LIVE_HOLDS", 2500)

    async def scenario(service, found, day):
        async def outcome(request_id):
            question = (found, day, ticket(request_id), tokens(1))
            try:
                answer = await decision.decide(service.database, service.redis, *question)
            except Problem as problem:
                return {"too_many_holds": "full"}[problem.code]
            return answer.verdict.reason or "granted"

        holds = RedisHoldStore(service.redis, found)
        old = await snapshot_for(service, found, day, 1)
        for number in range(2500):
            await take(service, found, ticket(f"h{number}"), old)
        with monkeypatch.context() as patch:
            patch.delattr(RedisHoldStore, "list_ids")
            team.send(spend(1))
            assert await outcome("x") == "full"
            team.send(spend(1, request_id="h0"))
            assert [await outcome("x"), await outcome("y")] == ["granted", "full"]
        team.send(*(spend(1, request_id=f"h{number}") for number in range(1, 4000)))
        assert await outcome("y") == "granted"
        assert sorted((await holds.list_ids())[1]) == ["x", "y"]
        assert (await take(service, found, ticket("first"), old)).outcome == "stale"

    in_process(team, scenario)


def test_holds_that_expire_together_all_make_room(server):
    team = server.new_team(hard(1200))

    async def scenario(service, found, day):
        now = time.time()
        one, whole = [await snapshot_for(service, found, day, units) for units in (1, 1200)]
        for number in range(1200):
            await take(service, found, ticket(f"h{number}", None, now, 60), one)
        early = await take(service, found, ticket("all", None, now + 59, 60), whole)
        late = await take(service, found, ticket("all", None, now + 61, 60), whole)
        assert (early.outcome, late.outcome, late.live_holds) == ("no_room", "granted", 1)

    in_process(team, scenario)


@pytest.mark.parametrize("seed", range(3))
def test_answers_match_a_plain_model(server, seed):
    limit, cap = 400, 170
    team = server.new_team(hard(limit, member_cap=cap))
    chance = random.Random(seed)
    used, held, answers = dict.fromkeys(("dev-1", "dev-2", "dev-3"), 0), {}, set()
    for step in range(120):
        member = chance.choice(list(used))
        if held and chance.random() < 0.35:
            request_id = chance.choice(list(held))
            member, _ = held.pop(request_id)
            rows = [spend(1, request_id=request_id, member=member)]
            rows += [spend(1, member=member) for _ in range(chance.choice([0, 0, 12]))]
            team.send(*rows)
            used[member] += len(rows)
            continue
        amount = chance.randint(1, 60)
        own = used[member] + sum(units for who, units in held.values() if who == member)
        total = sum(used.values()) + sum(units for _, units in held.values())
        fits = total + amount <= limit and own + amount <= cap
        assert granted(team, f"h{step}", amount, member=member) == fits
        answers.add(fits)
        if fits:
            held[f"h{step}"] = (member, amount)
    assert answers == {True, False}


def test_usage_is_priced_with_the_teams_prices_and_fees(server):
    team = server.new_team(hard("1", "cost_usd"))

    def fits(**usage):
        body = {"request_id": "r", "model": "claude-sonnet-4-6", "usage": usage}
        return team.ok("POST", "/holds", body, key=team.key)["granted"]

    # Dollars: 15 for a million tokens of output, and 10 for a thousand searches.
    assert fits(output_tokens=60_000, units={"web_searches": 10})
    assert not fits(output_tokens=60_000, units={"web_searches": 11})
    team.ok("PUT", "/prices/claude-sonnet-4-6", {"input": 6, "output": 30})
    assert not fits(output_tokens=60_000)
    assert fits(output_tokens=30_000)


def test_a_limit_in_dollars_refuses_a_tier_whose_rows_would_have_no_cost(server):
    def reason(team, tier):
        usage = {"output_tokens": 10, "tier": tier}
        body = {"request_id": "r", "model": "claude-sonnet-4-6", "usage": usage}
        return team.ok("POST", "/holds", body, key=team.key)["reason"]

    team = server.new_team(hard("1", "cost_usd"))
    assert reason(team, "us-only") == "model_unpriced"
    assert [reason(team, tier) for tier in (None, "default", "Batch")] == [None] * 3
    assert reason(server.new_team(hard(100)), "us-only") is None


def test_a_hold_takes_over_only_its_own_member_s(server):
    team = server.new_team(hard(100))
    assert granted(team, "first", 100, member="ann")
    assert not granted(team, "second", 100, member="bob", replaces="first")
    assert granted(team, "second", 100, member="ann", replaces="first")
    assert not granted(team, "first", 1, member="ann")
    assert granted(team, "second", 40, member="ann")
    assert granted(team, "third", 60)
