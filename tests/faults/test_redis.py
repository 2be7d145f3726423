"""Redis holds nothing that a bill depends on, so losing it refuses no row."""

from contextlib import contextmanager

from redis import Redis

from tests.faults.processes import frozen, killed
from tests.faults.soak import rounds
from tests.faults.traffic import HOLD_FORGOTTEN
from tests.support.servers import eventually


@contextmanager
def stopped(redis):
    redis.stop()
    try:
        yield
    finally:
        redis.start()


def test_redis_is_stopped_killed_frozen_and_flushed(under_load, redis):
    load = under_load()
    (server,) = load.servers

    def degradations():
        return server.metric("truetally_degraded_total", component="redis") or 0

    with Redis.from_url(redis.url) as client:
        for fault in (each for _ in rounds() for each in (stopped, killed, frozen)):
            before = degradations()
            with fault(redis):
                eventually(lambda before=before: degradations() > before)
                load.goes_on()
                eventually(lambda: server.http.get("/readyz").status_code == 200)
                assert load.team.quota()["used"] > 0
            client.connection_pool.disconnect()
            client.flushall()
            client.script_flush()
            # The rate limiter writes to it again, unaided.
            eventually(client.dbsize)
            load.goes_on()
    load.prove(allowed={HOLD_FORGOTTEN})
