"""Trouble and money over all teams, in Chromium."""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.console.reading import card, names_in, text_of
from tests.server.in_process import in_process
from tests.stripe.billing import PLAN
from tests.support.replicas import deployment
from tests.support.servers import Team, row
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.ops.attention.judging import judge_teams
from truetally_server.usage.totals.rollup import roll_up

DAY = 86_400


@pytest.fixture(scope="module")
def fleet(databases, redis_url):
    """A server of its own: 64 teams, of which three have had a period closed."""
    now = time.time()
    with databases.new() as url:
        with in_process(url) as app:
            app.now = now - 40 * DAY
            app.request("PUT", "/v1/plans/contract", PLAN)
            app.request("PUT", "/v1/plans/budget", {"included": 100_000})
            anchor_day = time.gmtime(app.now).tm_mday
            for name, terms in {
                "linked": {"plan": "contract", "seats": 2, "stripe_customer": "cus_1"},
                "unlinked": {"plan": "contract", "seats": 5},
                "free": {"plan": "budget"},
            }.items():
                app.request("PUT", f"/v1/teams/{name}", terms | {"anchor_day": anchor_day})
            linked = app.run(app.service.teams.named("linked"))
            app.ingest(linked, row(ts=app.now, model="gpt-5", counterfactual_input_tokens=2101))
            app.now = now - 2 * DAY
            app.job(close_due_periods)
            app.now = now
            for name, rows in {
                **{f"fuller-{n}": [row(counterfactual_input_tokens=90_000)] for n in range(60)},
                "failing": [
                    *(row(ts=now - (1 + n % 21) * DAY) for n in range(420)),
                    *(row(fail_open=True, fail_open_reason="timeout") for _ in range(20)),
                ],
            }.items():
                terms = {"plan": "budget", "seats": 1}
                app.request("PUT", f"/v1/teams/{name}", {} if name == "failing" else terms)
                app.ingest(app.run(app.service.teams.named(name)), *rows)
            app.job(roll_up)
            app.job(judge_teams)
        with deployment(url, redis_url) as server:
            yield server


@pytest.fixture(scope="module")
def browser(fleet, browser):
    """The fleet is filled before Playwright starts its event loop."""
    return browser


def test_the_fleet_opens_with_what_is_going_wrong_now(fleet, open_page):
    page = open_page(on=fleet)
    assert names_in(page)[:3] == ["failing", "linked", "fuller-0"]
    first = text_of(page.locator("tbody tr").first)
    assert "Failing open 100% of 20 rows failed open in the last hour." in first
    expect(page.locator("tbody tr").first.locator(".badge.good")).to_have_count(0)
    counts = page.get_by_role("navigation", name="Needs attention now")
    counts.get_by_role("link", name="60 Near a limit").click()
    page.get_by_role("link", name="Next").click()
    assert [name[:6] for name in names_in(page)] == ["fuller"] * 10
    counts.get_by_role("link", name="1 Stuck charge").click()
    assert names_in(page) == ["linked"]
    counts.get_by_role("link", name="1 Failing open").click()
    page.get_by_role("link", name="Failing open", exact=True).click()
    assert text_of(page.locator("tbody tr").first).startswith("timeout 20 ")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".notice.bad")).to_contain_text("100% of 20 rows failed open")


def test_the_fleet_sorts(fleet, open_page):
    page = open_page(on=fleet)
    for heading, first in (("Team", "failing"), ("Team", "unlinked"), ("Quota", "fuller-0")):
        page.get_by_role("columnheader").get_by_role("link", name=heading).click()
        assert names_in(page)[0] == first
    page.get_by_role("columnheader").get_by_role("link", name="Fail-open").click()
    assert names_in(page)[0] == "failing"


def test_the_month_shows_each_teams_amount_and_stripe_state(fleet, open_page):
    page = open_page(on=fleet)
    page.get_by_role("link", name="Billing").click()
    assert "$135.01 Amount due 3 statements" in text_of(page.locator(".counts"))
    listed = [text_of(each) for each in page.locator("tbody tr").all()]
    assert re.match(r"unlinked No. 1 \$80.00 .* Not sent The team had no Stripe cus", listed[0])
    assert re.match(r"linked No. 1 \$55.01 .* In review The server had no Stripe key", listed[1])
    assert re.match(r"free No. 1 \$0.00 .* Nothing to charge", listed[2])
    page.get_by_role("link", name="1 In review $55.01").click()
    assert names_in(page) == ["linked"]
    page.get_by_role("link", name="Earlier month").click()
    expect(page.get_by_text("No statements in this month")).to_be_visible()
    page.get_by_role("link", name="Running bills").click()
    page.get_by_label("Find a team").fill("linked")
    page.get_by_role("button", name="Search").click()
    listed = [text_of(each) for each in page.locator("tbody tr").all()]
    assert re.match(r"linked contract .* \$50.00 .* cus_1$", listed[0])
    assert re.match(r"unlinked contract .* \$80.00 .* No customer$", listed[1])


def test_a_team_sees_its_bills_line_by_line_and_can_print_them(fleet, open_page):
    page = open_page(Team(fleet, "linked").key, on=fleet)
    assert "Stuck charge" not in page.content()
    page.get_by_role("link", name="Billing").click()
    assert text_of(card(page, "Running bill").locator(".lines")) == (
        "Plan fee contract plan at $30.00 a period $30.00 "
        "Seats 2 seats at $10.00 a period $20.00 Amount due so far $50.00"
    )
    assert "Stripe" not in page.content()
    page.get_by_role("rowheader", name="No. 1").get_by_role("link").click()
    page.emulate_media(media="print")
    printed = text_of(page.locator("body"))
    assert "Overage 501 saved tokens past the limit $1.00 for each 100 $5.01" in printed
    assert "Amount due $55.01" in printed
    assert not re.search(r"Sign out|Download rows|Problems|\$\d+\.\d{3}", printed)
    assert [page.goto(path).status for path in ("/billing", "/billing/running")] == [403, 403]
