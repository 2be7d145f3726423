import os
import signal
import time
from contextlib import ExitStack, closing

import pytest
from hypothesis import HealthCheck, settings

from tests.support.databases import Databases
from tests.support.pgbouncer import pgbouncer
from tests.support.replicas import REPLICATED, deployment
from tests.support.servers import SECRET_KEY
from truetally_cli.local.postgres import Postgres
from truetally_cli.local.redis import Redis

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

DAY_SECONDS = 86_400
MIDNIGHT_MARGIN_SECONDS = 90


def pytest_configure():
    """Let the programs that tests start hear the signals that this process was told to ignore.

    nohup ignores SIGHUP, and a script's background job ignores SIGINT. A child inherits an
    ignored signal, but not a handler that does nothing.
    """
    for number in (signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session", autouse=True)
def secret_key():
    """`Settings` made in this process get the same key as the servers that tests start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRUETALLY_SECRET_KEY", SECRET_KEY)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_real_transcripts(tmp_path_factory):
    """`gain` would otherwise read the transcripts of whoever runs the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp("agent")))
        yield


def pytest_runtest_setup():
    """A row sent just before midnight, UTC, would be looked for in the next day or period."""
    left_seconds = -time.time() % DAY_SECONDS
    if left_seconds < MIDNIGHT_MARGIN_SECONDS:
        time.sleep(left_seconds + 1)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI a skip is a failure: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def postgres_url(tmp_path_factory):
    """docs/scaling.md lists the variables that choose the server."""
    with ExitStack() as stack:
        if not (url := os.environ.get("TRUETALLY_TEST_DATABASE_URL")):
            major = int(os.environ.get("TRUETALLY_TEST_POSTGRES_MAJOR") or 0) or None
            url = stack.enter_context(Postgres(tmp_path_factory.mktemp("postgres"), major)).url
        yield stack.enter_context(pgbouncer(url)) if REPLICATED else url


@pytest.fixture(scope="session")
def databases(postgres_url):
    with closing(Databases(postgres_url)) as source:
        yield source


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as redis:
        yield redis.url


@pytest.fixture(scope="session")
def server(databases, redis_url):
    """Shared by every test that keeps to teams of its own and leaves the server running."""
    with databases.new() as url, deployment(url, redis_url) as running:
        yield running


@pytest.fixture
def team(server):
    return server.new_team()


@pytest.fixture
def database_url(databases):
    """A database with no data."""
    with databases.new() as url:
        yield url


@pytest.fixture
def start_server(database_url, redis_url):
    """Starts servers on this test's own database: several calls make replicas."""
    with ExitStack() as stack:

        def start(**options):
            defaults = {"database_url": database_url, "redis_url": redis_url}
            return stack.enter_context(deployment(**(defaults | options)))

        yield start
