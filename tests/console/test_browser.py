"""The console in Chromium."""

import json
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.servers import OPERATOR_TOKEN, TRUETALLY, row

# With no whitespace, so that it is a valid identifier; and long, so that it strains the layout.
MARKUP = "\"'></script></title><img/src=x/onerror=alert(1)/class=injected>{{7*7}}&amp;" + "w" * 40
PHONE = {"width": 360, "height": 740}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def marked(server):
    """A team with markup wherever users' text can go, and the pages that show that text."""
    team = server.new_team({"included": 1000, "member_cap": 900})
    named = dict.fromkeys(("member", "model", "conv_id"), MARKUP)
    team.send(
        row(request_id=MARKUP, **named),
        row(**named, op="o" * 64, source="s" * 64),
        row(**named, estimated=True),
        row(model="gpt-5", fail_open=True),
        row(counterfactual_input_tokens=None),
    )
    team.post([row(request_id=MARKUP), row(**{MARKUP: 1}), {"request_id": MARKUP + "2"}])
    team.ok("POST", "/voids", {"request_ids": [MARKUP], "reason": MARKUP})
    team.ok("POST", "/top-ups", {"amount": 1, "note": MARKUP})
    team.ok("POST", "/keys", {"member": MARKUP, "label": MARKUP})
    tails = ["", "/by/member", "/by/model", "/rows", "/problems", "/plan", "/keys", "/audit"]
    paths = [f"/teams/{team.name}{tail}" for tail in (*tails, f"/row?id={quote(MARKUP)}")]
    return team, [*paths, "/audit"]


def test_markup_stays_text(open_page, marked):
    team, paths = marked
    operator, member = open_page(), open_page(team.new_key("read", member=MARKUP))
    for page, path in [*((operator, path) for path in paths), (member, paths[0])]:
        assert page.goto(path).status == 200
        assert MARKUP in page.locator("main").inner_text(), path
        assert page.locator("main img, main script").count() == 0
    for path, label in (
        ("/?search=", "Find a team"),
        (f"/teams/{team.name}/row?id=", "Request id"),
    ):
        operator.goto(path + quote(MARKUP[:64]))
        expect(operator.get_by_label(label)).to_have_value(MARKUP[:64])


@pytest.mark.parametrize(
    "options",
    [{"color_scheme": "light"}, {"color_scheme": "dark"}, {"viewport": PHONE}],
    ids=["light", "dark", "phone"],
)
def test_every_page_is_accessible_and_fits(open_page, server, marked, billed, options):
    team, paths = marked
    page = open_page(**options)
    others = [
        f"/?search={team.name}",
        f"/teams/{server.new_team().name}",
        f"/teams/{billed.name}/billing",
        f"/teams/{billed.name}/statements/2",
        "/billing",
        "/billing/running",
        "/new-team",
        "/sign-in",
    ]
    for path in [*paths, *others, "/teams/missing"]:
        assert page.goto(path).status == (404 if "missing" in path else 200)
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        results = Axe().run(page)
        assert results.violations_count == 0, f"{path}\n{results.generate_report()}"
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path


def test_the_daily_work_needs_no_script(open_page, server):
    server.ok("PUT", "/v1/plans/daily", {"included": 10_000, "per_seat": 1000})
    page = open_page(java_script_enabled=False)
    page.get_by_role("link", name="New team").click()
    page.get_by_label("Name").fill("daily-work")
    page.get_by_label("Time zone").fill("Paris")
    page.get_by_role("button", name="Create team").click()
    expect(page.get_by_role("alert")).to_contain_text("IANA time zone")
    page.get_by_label("Time zone").fill("europe/paris")
    page.get_by_role("button", name="Create team").click()
    command = page.locator("#command").inner_text()

    page.get_by_role("link", name="Create a key").click()
    page.get_by_role("button", name="Create key").click()
    key = page.locator("#new-key").inner_text()
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("nothing was done again")
    assert key not in page.content()
    assert len(server.ok("GET", "/v1/teams/daily-work/keys")["items"]) == 1
    subprocess.run(command, shell=True, check=True, env={"PATH": os.environ["PATH"], "KEY": key})
    page.get_by_text("Revoke", exact=True).click()
    page.get_by_role("button", name="Revoke for good").click()
    expect(page.get_by_role("status")).to_contain_text("revoked")
    assert server.call("GET", "/v1/me", key=key).status_code == 401

    page.get_by_role("link", name="Plan", exact=True).click()
    # The field is a list or, on a server with many plans, a text box. Typing works in both.
    page.get_by_label("Plan", exact=True).press_sequentially("daily")
    page.get_by_label("Seats").fill("4")
    page.get_by_role("button", name="Review change").click()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("saved")
    page.get_by_label("Amount").fill("6,000")
    page.get_by_role("button", name="Review top-up").click()
    page.get_by_role("button", name="Add top-up").click()
    expect(page.get_by_role("status")).to_contain_text("top-up is added")
    page.reload()
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".headline")).to_contain_text(
        "3.8k of 20k saved tokens", use_inner_text=True
    )


def test_by_keyboard_alone(open_page, team):
    team.send(row(ts="2026-03-02T12:00:00Z", counterfactual_input_tokens=1_235_167))
    page = open_page(None)

    def tab_to(name):
        for _ in range(40):
            page.keyboard.press("Tab")
            focused = page.locator(":focus")
            if focused.count() and re.search(name, focused.evaluate("e => e.outerHTML")):
                assert focused.evaluate("e => getComputedStyle(e).outlineStyle") == "solid"
                return
        pytest.fail(f"Tab never reached {name}")

    page.goto(f"/teams/{team.name}?at=2026-04-01")
    expect(page.get_by_label("Key or operator token")).to_be_focused()
    page.keyboard.type(OPERATOR_TOKEN + "\n")
    expect(page.get_by_text("No rows in this period")).to_be_visible()
    tab_to("Earlier period")
    page.keyboard.press("Enter")
    page.wait_for_url("**at=2026-03-01")
    tab_to("Daily figures")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name="2026-03-02 1,234,567")).to_be_visible()
    tab_to('id="exact"')
    expect(page.locator(".stats").get_by_text("1.23M")).to_be_visible()
    page.keyboard.press("Space")
    expect(page.locator(".stats").get_by_text("1.23M")).to_be_hidden()
    assert "1,234,567" in page.locator(".stats").inner_text()


def test_a_days_figures_show_on_hover(open_page, team):
    team.send(row(ts="2026-03-02T12:00:00Z"))
    page = open_page()
    page.goto(f"/teams/{team.name}?at=2026-03-01")
    expect(page.locator(".tip")).to_be_hidden()
    page.locator(".days > div").nth(1).hover()
    expect(page.locator(".tip")).to_be_visible()
    expect(page.locator(".tip")).to_contain_text("Mon 2 Mar")


def test_a_double_click_still_shows_the_key(open_page, team):
    page = open_page(team.new_key("admin"), permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("link", name="Keys").click()
    page.get_by_role("button", name="Create key").dblclick()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    key = page.evaluate("navigator.clipboard.readText()")
    assert team.server.ok("GET", "/v1/me", key=key)["team"] == team.name


def test_what_is_downloaded_can_be_verified(open_page, billed, tmp_path):
    page = open_page(billed.key)

    def download(role, name):
        with page.expect_download() as started:
            page.get_by_role(role, name=name).click()
        file = tmp_path / started.value.suggested_filename
        started.value.save_as(file)
        return file

    def run(command):
        path = f"{Path(TRUETALLY).parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(command, shell=True, check=True, cwd=tmp_path, env={"PATH": path})

    page.get_by_role("link", name="Billing").click()
    page.get_by_role("rowheader", name="No. 1").get_by_role("link").click()
    statement = json.loads(download("link", "Download statement").read_text())
    download("link", "Download rows")
    run(page.locator("#command").inner_text())
    key = billed.server.ok("GET", "/v1/signing-keys")[0]["public_key"]

    page.get_by_role("link", name="Billing").click()
    for field in page.get_by_label("First day").all():
        field.fill(statement["from"])
    receipt = download("button", "Download receipt")
    rows = download("button", "Download CSV")
    assert len(rows.read_text().splitlines()) == 1 + 3
    run(f"truetally verify {receipt.name} --rows {rows.name} --public-key {key}")
