import asyncio
import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import sync_playwright

from tests.console.visitor import Visitor
from tests.support.programs import program
from tests.support.servers import OPERATOR_TOKEN, row, sql
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.platform.settings import Settings
from truetally_server.service import open_service

# These keep Chromium from calling its maker's hosts.
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture
def visit(server):
    """Makes visitors, signed in unless the key is None."""
    with ExitStack() as stack:

        def new(key=OPERATOR_TOKEN, on=server, **options):
            visitor = stack.enter_context(Visitor(on.url, **options))
            if key is not None:
                assert visitor.sign_in(key).status_code == 303
            return visitor

        yield new


@pytest.fixture(scope="session")
def billed(server):
    """A team with two closed periods, and a row that came after the first had closed."""
    today, day = time.time(), 86_400
    team = server.new_team({"included": 500}, anchor_day=time.gmtime(today - 10 * day).tm_mday)

    async def close(days_ago):
        settings = Settings(database_url=server.database_url)
        async with open_service(settings, lambda: today - days_ago * day) as service:
            await close_due_periods(service.database, service.settings, service.clock)

    team.send(row(ts=today - 55 * day), row(ts=today - 25 * day, model="gpt-5"))
    backdate = """
        WITH t AS (UPDATE teams SET created_at = to_timestamp($2) WHERE name = $1 RETURNING id)
        UPDATE team_state SET version = version + 1 FROM t WHERE team_id = t.id"""
    sql(server.database_url, backdate, team.name, today - 55 * day)
    asyncio.run(close(days_ago=25))
    team.send(row(ts=today - 55 * day))
    asyncio.run(close(days_ago=0))
    return team


# Playwright keeps an event loop running, which breaks `asyncio.run`: hence this scope, and
# setting up the fixtures that use it first.
@pytest.fixture(scope="module")
def browser(server, billed):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture
def open_page(browser, server):
    """Makes pages, signed in unless the key is None. A script error or a breach of the content
    security policy fails the test, as does a request to any other host."""
    faults = []

    def note_message(message):
        if message.type == "error" and "responded with a status of 4" not in message.text:
            faults.append(message.text)

    with ExitStack() as stack:

        def new(key=OPERATOR_TOKEN, on=server, **options):
            page = stack.enter_context(browser.new_context(base_url=on.url, **options)).new_page()
            page.on("console", note_message)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("request", lambda sent: sent.url.startswith(on.url) or faults.append(sent))
            page.goto("/sign-in")
            if key is not None:
                page.get_by_label("Key or operator token").fill(key)
                page.get_by_role("button", name="Sign in").click()
                page.get_by_role("button", name="Sign out").wait_for()
            return page

        yield new
    assert not faults
