"""The jobs, run by hand under a clock that the test moves."""

import asyncio
import time
from datetime import date

import pytest

from tests.support.receiver import Receiver
from truetally_core.periods import Calendar
from truetally_server.platform.db.migrate import migrate
from truetally_server.platform.db.stored_secrets import WEBHOOK_SECRET, WEBHOOK_URL
from truetally_server.platform.settings import Settings
from truetally_server.service import open_service
from truetally_server.tenants.teams import create_team
from truetally_server.webhooks.delivery import (
    RETRY_SECONDS,
    SENDS_PER_ENDPOINT,
    deliver_webhooks,
    resume_postponed_deliveries,
)
from truetally_server.webhooks.dispatch import fan_out_events, prune_webhooks
from truetally_server.webhooks.queue import OPERATOR

ADD_ENDPOINT = "INSERT INTO webhook_endpoints VALUES ($1, 'wh', $2, $3, NULL, now())"
ADD_EVENT = "INSERT INTO events (team_id, key, type, data) VALUES ($1, $2, $3, $4)"


class World:
    """One team, and one of the operator's endpoints."""

    def __init__(self, database_url, receiver):
        self.settings = Settings(database_url=database_url, webhooks_allow_private=True)
        self.receiver = receiver
        self.seconds = time.time()

    def run(self, scenario):
        async def run():
            async with open_service(self.settings, lambda: self.seconds) as service:
                cipher = self.settings.cipher
                await migrate(service.database, cipher)
                url = WEBHOOK_URL.encrypt(cipher, "wh", self.receiver.url)
                secret = WEBHOOK_SECRET.encrypt(cipher, "wh", "c2VjcmV0")
                async with service.database.transaction() as connection:
                    team_id = await create_team(connection, "acme", Calendar(), service.now())
                    await connection.execute(ADD_ENDPOINT, OPERATOR, url, secret)
                await scenario(service, service.database, team_id)

        asyncio.run(run())


def deliver(service):
    cipher = service.settings.cipher
    return deliver_webhooks(service.database, service.teams, cipher, service.clock, True)


@pytest.fixture
def world(database_url):
    with Receiver() as receiver:
        yield World(database_url, receiver)


def test_retries_back_off_for_over_a_day_and_then_stop(world):
    world.receiver.status = 503

    async def scenario(service, database, team_id):
        await database.fetch(ADD_EVENT, team_id, "k", "other", {})
        await fan_out_events(database, service.clock)
        began, waits = world.seconds, []
        for attempts in range(1, len(RETRY_SECONDS) + 2):
            await deliver(service)
            (delivery,) = await database.fetch("SELECT * FROM webhook_deliveries")
            assert delivery["attempts"] == len(world.receiver.received) == attempts
            if delivery["next_attempt_at"]:
                waits.append(delivery["next_attempt_at"].timestamp() - world.seconds)
                world.seconds += waits[-1] + 0.001
        assert (delivery["state"], delivery["last_status"]) == ("failed", 503)
        assert waits == sorted(waits)
        assert 24 < (world.seconds - began) / 3600 < 32

    world.run(scenario)


def test_workers_that_race_send_each_event_once(world):
    async def scenario(service, database, team_id):
        for number in range(40):
            await database.fetch(ADD_EVENT, team_id, str(number), "other", {"number": number})
        await asyncio.gather(*(fan_out_events(database, service.clock) for _ in range(4)))
        await asyncio.gather(*(deliver(service) for _ in range(4)))

    world.run(scenario)
    assert sorted(r.event["data"]["number"] for r in world.receiver.received) == list(range(40))


def test_what_cannot_be_sent_blocks_nothing(world):
    async def scenario(service, database, team_id):
        async with database.transaction() as connection:
            now = service.now()
            erased = await create_team(connection, "erased", Calendar(), now)
            internal = await create_team(connection, "canary", Calendar(), now, internal=True)
        await database.fetch(ADD_EVENT, team_id, "bad", "quota.threshold_crossed", {})
        for sender in (erased, internal, team_id):
            await database.fetch(ADD_EVENT, sender, "good", "other", {})
        await fan_out_events(database, service.clock)
        await database.fetch("DELETE FROM teams WHERE id = $1", erased)
        await deliver(service)
        states = await database.fetch("SELECT state FROM webhook_deliveries ORDER BY state")
        assert [state for (state,) in states] == ["delivered", "pending"]
        await database.fetch("DELETE FROM webhook_endpoints")
        world.seconds += 60
        await deliver(service)
        assert await database.fetchval("SELECT count(*) FROM webhook_deliveries") == 1

    world.run(scenario)
    assert [received.event["data"] for received in world.receiver.received] == [{"team": "acme"}]


def test_pruning_keeps_what_is_pending_or_could_fire_again(world):
    async def scenario(service, database, team_id):
        async def left():
            await prune_webhooks(database, service.clock)
            keys = await database.fetchval("SELECT array_agg(key ORDER BY key) FROM events")
            return keys, await database.fetchval("SELECT count(*) FROM webhook_deliveries")

        async def add_crossing(key, period):
            data = {"period": period}
            await database.fetch(ADD_EVENT, team_id, key, "quota.threshold_crossed", data)

        await add_crossing("january", "2020-01-01")
        await add_crossing("february", "2020-02-01")
        await fan_out_events(database, service.clock)
        await add_crossing("waiting", "2020-01-01")
        await database.fetch(
            "UPDATE webhook_deliveries SET state = 'failed' WHERE data ->> 'period' = '2020-01-01'"
        )
        world.seconds += 29 * 86_400
        assert await left() == (["february", "january", "waiting"], 2)
        world.seconds += 2 * 86_400
        await database.fetch("UPDATE team_state SET purged_before = $1", date(2020, 2, 1))
        assert await left() == (["february", "waiting"], 1)

    world.run(scenario)


def test_one_teams_burst_does_not_hold_up_another_at_the_operators_endpoint(world):
    async def scenario(service, database, team_id):
        async with database.transaction() as connection:
            quiet = await create_team(connection, "quiet", Calendar(), service.now())
        for number in range(60):
            await database.fetch(ADD_EVENT, team_id, str(number), "other", {})
        await fan_out_events(database, service.clock)
        world.seconds += 1
        await database.fetch(ADD_EVENT, quiet, "k", "other", {})
        await fan_out_events(database, service.clock)
        await deliver(service)

    world.run(scenario)
    teams = [received.event["data"]["team"] for received in world.receiver.received]
    assert len(teams) == 61
    assert teams.index("quiet") == SENDS_PER_ENDPOINT


def test_a_delivery_made_under_a_clock_that_was_ahead_is_sent(world):
    async def scenario(service, database, team_id):
        await database.fetch(ADD_EVENT, team_id, "k", "other", {})
        world.seconds += 10 * 86_400
        await fan_out_events(database, service.clock)
        world.seconds -= 10 * 86_400
        await resume_postponed_deliveries(database, service.clock)
        await deliver(service)

    world.run(scenario)
    assert len(world.receiver.received) == 1
