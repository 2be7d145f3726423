"""These tests break their Postgres and Redis, so they share them with no other."""

from contextlib import ExitStack

import pytest

from tests.faults.load import Load
from tests.support.servers import Server, create_database
from tests.support.stripe import Stripe
from truetally_cli.local.postgres import Postgres
from truetally_cli.local.redis import Redis


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as running:
        yield running


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as running:
        yield running


@pytest.fixture
def under_load(postgres, redis, tmp_path, monkeypatch):
    """Starts replicas on an empty database, and returns the load that they are serving."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Stripe() as stripe, ExitStack() as stack:

        def start(replicas=1, database_url=None, **options):
            url = database_url or create_database(postgres.url)
            options |= stripe.settings
            servers = [
                stack.enter_context(Server(url, redis.url, **options)) for _ in range(replicas)
            ]
            load = stack.enter_context(Load(servers, stripe, tmp_path / "ledger"))
            load.goes_on()
            return load

        yield start
