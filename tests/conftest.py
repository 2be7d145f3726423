import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.support.servers import Server, create_database
from truetally_server.local.postgres import Postgres
from truetally_server.local.redis import Redis

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip is a failure: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def postgres_url(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as postgres:
        yield postgres.url


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as redis:
        yield redis.url


@pytest.fixture(scope="session")
def server(postgres_url, redis_url):
    """Shared by every test that keeps to teams of its own and leaves the server running."""
    with Server(create_database(postgres_url), redis_url) as running:
        yield running


@pytest.fixture
def team(server):
    return server.new_team()


@pytest.fixture
def database_url(postgres_url):
    """An empty database."""
    return create_database(postgres_url)


@pytest.fixture
def start_server(database_url, redis_url):
    """Starts servers on this test's own database: several calls make replicas."""
    with ExitStack() as stack:

        def start(**options):
            defaults = {"database_url": database_url, "redis_url": redis_url}
            return stack.enter_context(Server(**(defaults | options)))

        yield start
