"""An operator's work in Chromium, behind a proxy that ends TLS and alternates two replicas."""

import re
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.console.conftest import QUIET
from tests.console.steps import follow, press, previews, says, send
from tests.console.visitor import Visitor, hidden_fields
from tests.support.programs import program
from tests.support.receiver import Receiver
from tests.support.servers import Server, assert_no_exception, eventually, row, sql
from tests.support.tls import TlsProxy
from tests.support.wrong_clock import wrong_clock
from truetally_cli.local.postgres import Postgres
from truetally_core.senders.setups import SETUPS, Destination

NONE = "\N{EN DASH}"


def aside(function, *arguments):
    """Playwright's event loop runs in this thread, so another loop needs another."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(function, *arguments).result()


@pytest.fixture(scope="module")
def replicas(databases, redis_url):
    with databases.new() as url, ExitStack() as stack:
        yield [
            stack.enter_context(Server(url, redis_url, webhooks_allow_private=True)) for _ in "12"
        ]


@pytest.fixture(scope="module")
def server(replicas):
    return replicas[0]


@pytest.fixture(scope="module")
def browser(replicas):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture
def page(open_page, replicas, tmp_path):
    with TlsProxy(tmp_path, *replicas) as proxy:
        page = open_page(on=proxy, ignore_https_errors=True)
        yield page
        page.close()
    for replica in replicas:
        assert_no_exception(replica.log)


def test_from_an_empty_server_to_a_billed_team(page, server):
    assert [cookie["name"] for cookie in page.context.cookies()] == ["__Host-truetally"]
    follow(page, "Plans")
    follow(page, "New plan")
    prices = {"Fee": "30", "Seat fee": "$10", "Overage price": "2", "Overage unit": "1M"}
    send(
        page,
        "Review plan",
        {"Name": "pro", "Further for each seat": "1M", "Kind": "contract", **prices},
    )
    previews(page, "Overage", NONE, "$2.00 for each 1,000,000 saved tokens")
    press(page, "Create plan")
    says(page, "The plan is created.")

    follow(page, "Fleet")
    page.get_by_role("link", name="New team").first.click()
    # Its period starts today, so that the fees are whole.
    anchor = {"Day of the month that periods start": str(datetime.now(UTC).day)}
    customer = {"Stripe customer (optional)": "cus_acme"}
    send(page, "Create team", {"Name": "acme", "Plan": "pro", "Seats": "20", **anchor, **customer})
    previews(page, "Amount due so far", NONE, "$230.00")
    press(page, "Create team")
    says(page, "The team is created.")

    follow(page, "Codex")
    press(page, "Make a key and fill it in")
    says(page, "is made")
    shown = page.locator("#snippet-1").inner_text()
    exporter = tomllib.loads(shown)["otel"]["exporter"]["otlp-http"]
    key, url = exporter["headers"]["Authorization"].split()[1], page.url.partition("/teams")[0]
    assert shown == SETUPS["codex"].snippets(Destination(url, "acme", key))[0].text
    rows = [row(counterfactual_input_tokens=1_000_600) for _ in range(25)]
    assert server.ok("POST", "/v1/events", rows, key=key)["accepted"] == 25

    follow(page, "Billing", "Team")
    says(page, "$240.00")
    assert server.ok("GET", "/v1/teams/acme/bill")["amount_due_usd"] == "240.00"
    assert server.ok("GET", "/v1/teams/acme")["stripe_customer"] == "cus_acme"


def test_each_preview_is_the_bill_that_follows(page, server):
    charges = {"seat_fee_usd": 10, "overage_usd": 1, "overage_per": 100}
    team = server.new_team({"per_seat": 100, "charges": charges}, anchor_day=datetime.now(UTC).day)
    team.send(row())
    page.goto(f"/teams/{team.name}/plan")

    def confirm(button, before, after):
        previews(page, "Amount due so far", f"${before}", f"${after}")
        assert team.ok("GET", "/bill")["amount_due_usd"] == before
        press(page, button)
        expect(page.locator(".notice.good")).to_be_visible()
        assert team.ok("GET", "/bill")["amount_due_usd"] == after

    send(page, "Review change", {"Seats": "2"})
    confirm("Save", "13.00", "22.00")
    send(page, "Review top-up", {"Amount": "100", "Expires (optional)": "2999-01-01"})
    confirm("Add top-up", "22.00", "21.00")
    page.get_by_role("button", name="Cancel top_").click()
    confirm("Cancel top-up", "21.00", "22.00")

    send(page, "Review change", {"Seats": "5", "Takes effect": "next_period"})
    previews(page, "Fees", "$20.00", "$50.00")
    confirm("Save", "22.00", "22.00")
    page.get_by_role("button", name="Withdraw").click()
    previews(page, "Fees", "$50.00", "$20.00")
    confirm("Withdraw", "22.00", "22.00")
    send(page, "Review change", {"Seats": "6", "Takes effect": "day", "Day": "2999-01-20"})
    confirm("Save", "22.00", "22.00")
    assert [(x["effective"], x["seats"]) for x in team.ok("GET")["scheduled"]] == [
        ("2999-01-20", 6)
    ]

    send(page, "Review status", {"Status": "suspended"})
    says(page, "blocked because it is suspended")
    confirm("Save", "22.00", "22.00")
    assert team.quota()["blocked_by"] == ["suspended"]
    send(page, "Review status", {"Status": "cancelled"})
    previews(page, "Fees", "$20.00", NONE)
    confirm("Save", "22.00", "22.00")
    assert team.ok("GET")["scheduled"][0]["status"] == "cancelled"


def test_a_plans_limits_reach_all_its_teams(page, server):
    plan = server.new_team({"included": 1000}).name
    teams = [server.new_team() for _ in range(6)]
    for rows, team in enumerate(teams, 2):
        team.ok("PUT", "", {"plan": plan})
        team.send(*(row() for _ in range(rows)))
    page.goto(f"/plans/{plan}")
    page.get_by_text("Add a limit").click()
    limit = {"Name": "calls", "Counts": "requests", "Amount": "2", "When it is reached": "hard"}
    send(page, "Review new limit", limit)
    says(page, f"{teams[-1].name} is now blocked by the limit calls.")
    assert teams[0].name not in page.content()
    assert all(team.quota()["allowed"] for team in teams)
    press(page, "Save")
    says(page, f"{teams[0].name} is now blocked by the limit calls.")
    assert [team.quota()["blocked_by"] for team in teams] == [["calls"]] * 6

    page.locator("summary", has_text="calls").click()
    send(page, "Review limit", {"Amount": "1k"})
    previews(page, "Blocked by", "calls", NONE)
    press(page, "Save")
    page.locator("summary", has_text="1,000 requests a day").click()
    press(page, "Remove calls")
    press(page, "Save")
    says(page, "The plan is saved.")
    assert teams[0].quota()["limits"] == []


def test_a_members_cap(page, server):
    team = server.new_team({"included": 5000, "member_cap": 1000, "enforcement": "hard"})
    team.send(row(member="ana lópez"))
    page.goto(f"/teams/{team.name}/members")
    follow(page, "Set cap for ana lópez")
    send(page, "Review cap", {"Cap": "1,5"})
    says(page, "is ambiguous")
    send(page, "Review cap", {"Cap": "0.3k"})
    says(page, "If you save this: ana lópez is blocked at once.")
    press(page, "Save")
    says(page, "300 their own")
    assert team.quota(member="ana lópez")["blocked_by"] == ["member_cap"]
    press(page, "Use the plan's cap for ana lópez")
    previews(page, "Limit", "300 saved tokens", "1,000 saved tokens")
    press(page, "Save")
    says(page, "The cap is saved.")
    assert team.quota(member="ana lópez")["allowed"]


@pytest.mark.parametrize("owner", ["team", "operator"])
def test_a_webhook_is_added_tested_retried_and_deleted(page, team, owner):
    page.goto(f"/teams/{team.name}/webhooks" if owner == "team" else "/webhooks")
    with Receiver() as receiver:
        receiver.status = 500
        send(page, "Add webhook", {"URL": receiver.url, "Label (optional)": "alerts"})
        secret = page.locator("#new-secret").inner_text()
        press(page, "Send a test to alerts")
        says(page, "A test event is queued.")
        eventually(lambda: page.reload() and "Retry now" in page.content())
        receiver.status = 200
        press(page, "Retry now")
        says(page, "queued again")
        eventually(lambda: page.reload() and "Delivered" in page.content())
    assert secret.startswith("whsec_")
    assert secret not in page.content()
    press(page, "Delete alerts")
    press(page, "Delete webhook")
    says(page, "No webhooks yet")


def test_a_price_for_an_unpriced_model(page, server):
    charges = {"overage_usd": 1, "overage_per": 1}
    team = server.new_team({"meter": "cost_usd", "included": 0, "charges": charges})
    team.send(row(model="Home/Grown-1", billed_input_tokens=2_000_000))
    follow(page, "Prices")
    follow(page, "Set price of Home/Grown-1")
    send(page, "Review price", {"Input": "$1.250"})
    previews(page, "Amount due so far", "$0.00", "$2.50")
    assert server.ok("GET", "/v1/prices")["items"] == []
    assert team.quota()["totals"]["unpriced_rows"] == 1
    press(page, "Save price")
    says(page, "No model lacks a price")
    assert team.ok("GET", "/bill")["amount_due_usd"] == "2.50"
    press(page, "Delete the price of home/grown-1")
    press(page, "Delete price")
    says(page, "The price is deleted.")
    assert server.ok("GET", "/v1/prices")["items"] == []


def test_a_price_that_lacked_a_rate_is_made_good_for_earlier_rows(visit, team):
    earlier = datetime.now(UTC) - timedelta(days=2)
    team.send(row(model="lacks-output", billed_output_tokens=10**6, ts=earlier.timestamp()))
    visitor, price = visit(), {"model": "lacks-output", "team": team.name, "input": "0"}

    def save(**fields):
        form = hidden_fields(visitor.get("/prices"), "/prices") | price | fields
        preview = visitor.post("/prices", data=form)
        visitor.confirm(preview)
        return preview.text

    assert f"The rows of {team.name} still have no price." in save()
    preview = save(output="3", since=str(earlier.date()))
    assert "still have no price" not in preview
    assert team.ok("GET", "/unpriced-models")["items"] == []
    for since in ("1970-01-01", earlier.date()):
        team.ok("DELETE", f"/prices/lacks-output?since={since}")


def test_a_form_sent_to_both_replicas_at_once_makes_one_key_and_stores_no_token(replicas, team):
    path = f"/teams/{team.name}/keys"
    with Visitor(replicas[0].url) as visitor, ThreadPoolExecutor() as pool:
        visitor.sign_in()
        fields = hidden_fields(visitor.get(path), path) | {"scopes": "read"}
        answers = list(pool.map(lambda to: visitor.post(to.url + path, data=fields), replicas * 2))
    assert sorted(answer.status_code for answer in answers) == [200, 303, 303, 303]
    (secret,) = re.findall(r"tt_\w{12}_(\w{40})", "".join(answer.text for answer in answers))
    assert len(team.ok("GET", "/keys")["items"]) == 2
    everything = "SELECT database_to_xml(true, false, '')::text"
    assert secret not in aside(sql, team.server.database_url, everything)[0][0]


def test_a_change_previewed_before_a_periods_end_is_shown_again_after_it(open_page, tmp_path):
    # In this zone it is between 22:00 and 23:00 on the last day of the team's period.
    now = datetime.now(UTC)
    ahead = (22 - now.hour + 12) % 24 - 12
    tomorrow = (now + timedelta(hours=ahead, days=1)).date()
    calendar = {"timezone": f"Etc/GMT{-ahead:+}", "anchor_day": tomorrow.day}
    with ExitStack() as running:
        postgres = aside(running.enter_context, Postgres(tmp_path / "postgres"))
        server = running.enter_context(Server(postgres.url))
        team = server.new_team({"included": 1000}, **calendar)
        page = open_page(on=server)
        page.goto(f"/teams/{team.name}/plan")
        send(page, "Review top-up", {"Amount": "500"})
        previews(page, "Limit", "1,000 saved tokens", "1,500 saved tokens")
        page.wait_for_load_state("networkidle")
        aside(running.close)
        with wrong_clock(days=0.1):
            aside(running.enter_context, Postgres(tmp_path / "postgres"))
            running.enter_context(server)
        press(page, "Add top-up")
        says(page, "the effect is no longer the one that you saw")
        says(page, f"500 saved tokens from {tomorrow.day} {tomorrow:%b %Y}")
        assert team.ok("GET", "/top-ups")["items"] == []
        press(page, "Add top-up")
        says(page, "The top-up is added.")
        assert team.ok("GET", "/top-ups")["items"][0]["period_start"] == str(tomorrow)
        page.close()
        aside(running.close)


def test_the_forms_are_accessible_and_fit_a_phone(page, server):
    markup = "<img/src=x>" + "w" * 60
    limit = {"name": "d", "meter": "requests", "window": "day", "amount": 5, "models": [markup]}
    team = server.new_team({"included": 1000, "charges": {"fee_usd": 1}, "limits": [limit]})
    team.send(row(member=markup, model=markup))
    page.set_viewport_size({"width": 360, "height": 740})

    def check():
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        results = Axe().run(page)
        assert results.violations_count == 0, f"{page.url}\n{results.generate_report()}"
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
        assert page.locator("main img").count() == 0

    tabs = [f"/teams/{team.name}/{tab}" for tab in ("webhooks", "connect/claude-code", "members")]
    for path in ("/plans", f"/plans/{team.name}", "/prices", *tabs):
        assert page.goto(path).status == 200
        check()
    send(page, "Review cap", {"Member": markup, "Cap": "5"})
    says(page, "Nothing is saved yet.")
    check()
