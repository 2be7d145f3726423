"""Back, a double press, a stale tab and an ended sign-in, in Chromium with its page cache on."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.conftest import QUIET
from tests.console.steps import follow, form_with, press, previews, says, send
from tests.console.visitor import hidden_fields
from tests.support.programs import program
from tests.support.servers import OPERATOR_TOKEN, row

# Chromium is bringing in this cache for pages that say no-store, as the console's do.
PAGE_CACHE = (
    "--enable-features=CacheControlNoStoreEnterBackForwardCache:level/restore-unless-cookie-change"
)
NOTE_RESTORING = "addEventListener('pageshow', (event) => window.isRestored = event.persisted)"


@pytest.fixture(scope="module")
def browser(server):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program("chromium"),
            args=[*QUIET, PAGE_CACHE],
            ignore_default_args=["--disable-back-forward-cache"],
        )


def opened(open_page, team, tab, key=OPERATOR_TOKEN, **options):
    page = open_page(key, **options)
    page.goto(f"/teams/{team.name}/{tab}")
    return page


def go_back(page):
    page.evaluate("history.back()")


def actions(team):
    return [entry["action"] for entry in team.ok("GET", "/audit", only="changes")["items"]]


def labels(team):
    return sorted(key["label"] for key in team.ok("GET", "/keys")["items"] if key["label"])


def test_a_form_from_the_page_cache_is_not_saved_twice(open_page, team):
    # Chromium caches a page only if its form leads to another address.
    page = opened(open_page, team, "keys?search=")
    page.evaluate(NOTE_RESTORING)
    send(page, "Create key", {"Label (optional)": "one"})
    key = page.locator("#new-key").inner_text()
    go_back(page)
    page.wait_for_function("() => window.isRestored")
    send(page, "Create key", {"Label (optional)": "one"})
    says(page, "nothing was done again")
    assert key not in page.content()
    assert labels(team) == ["one"]


def test_after_back_what_is_said_of_a_top_up_is_what_happened(open_page, server):
    team = server.new_team({"included": 1000})
    page = opened(open_page, team, "plan")
    send(page, "Review top-up", {"Amount": "500", "Note (optional)": "first"})
    previews(page, "Limit", "1,000 saved tokens", "1,500 saved tokens")
    assert team.quota()["limit"] == 1000
    go_back(page)
    expect(page.get_by_label("Note (optional)")).to_have_value("first")
    press(page, "Review top-up")
    press(page, "Add top-up")
    says(page, "The top-up is added.")
    go_back(page)
    send(page, "Review top-up", {"Amount": "500", "Note (optional)": "second"})
    previews(page, "Limit", "1,500 saved tokens", "2,000 saved tokens")
    press(page, "Add top-up")
    says(page, "The top-up is added.")
    assert [each["note"] for each in team.ok("GET", "/top-ups")["items"]] == ["second", "first"]


def test_a_form_that_is_used_again_with_other_values_says_so(visit, server):
    team = server.new_team({"included": 1000})
    visitor, path = visit(), f"/teams/{team.name}/top-ups"
    fields = hidden_fields(visitor.get(f"/teams/{team.name}/plan"), path) | {"amount": "5"}
    visitor.confirm(visitor.post(path, data=fields))
    assert "saved before, with other" in visitor.post(path, data=fields | {"note": "x"}).text
    assert "repeated=" in visitor.post(path, data=fields).headers["location"]
    week_old = {"form_id": re.sub(r"^\d+", "1", fields["form_id"])}
    refused = visitor.post(path, data=fields | week_old)
    assert "over a week ago" in refused.text
    assert visitor.confirm(visitor.post(path, data=fields | hidden_fields(refused, path)))
    assert team.quota()["limit"] == 1010


def test_only_what_was_edited_is_saved(open_page, server):
    team, other = server.new_team({"included": 1000}), server.new_team({"included": 5})
    page = opened(open_page, team, "plan")
    team.ok("PUT", "", {"plan": other.name})
    send(page, "Review change", {"Seats": "7"})
    press(page, "Save")
    says(page, "The change is saved.")
    assert [team.ok("GET")[name] for name in ("plan", "seats")] == [other.name, 7]

    team.ok("PUT", "", {"seats": 9})
    send(page, "Review change", {"Seats": "8"})
    says(page, "seats: it was changed to 9 since you opened the form")
    press(page, "Review change")
    previews(page, "Seats", "9", "8")


def test_a_stale_plan_form_keeps_another_persons_charges_and_limits(open_page, server):
    team = server.new_team({"included": 1000, "charges": {"fee_usd": 30}})
    page, path = open_page(), f"/v1/plans/{team.name}"
    page.goto(f"/plans/{team.name}")
    limit = {"name": "daily", "meter": "requests", "window": "day", "amount": 5}
    theirs = server.ok("PUT", path, {"included": 7, "charges": {"fee_usd": 40}, "limits": [limit]})
    send(page, "Review plan", {"Seat fee": "$1.125"})
    press(page, "Save")
    says(page, "The plan is saved.")
    theirs["charges"]["seat_fee_usd"] = "1.125"
    del theirs["warnings"]
    assert server.ok("GET", path) == theirs

    server.ok("PUT", path, {"meter": "cost_usd", "included": 7})
    send(page, "Review plan", {"Included": "5M"})
    says(page, "meter: it was changed to cost_usd")


def test_an_effect_that_has_changed_is_shown_again_but_usage_may_move(open_page, server):
    team = server.new_team({"per_seat": 1000})
    page = opened(open_page, team, "plan")
    send(page, "Review change", {"Seats": "3"})
    previews(page, "Limit", "1,000 saved tokens", "3,000 saved tokens")
    server.ok("PUT", f"/v1/plans/{team.name}", {"per_seat": 2000})
    press(page, "Save")
    says(page, "the effect is no longer the one that you saw")
    previews(page, "Limit", "2,000 saved tokens", "6,000 saved tokens")
    assert team.quota()["limit"] == 2000
    team.send(row())
    press(page, "Save")
    says(page, "The change is saved.")
    assert team.quota()["limit"] == 6000


def test_a_preview_leaves_no_trace(open_page, server):
    team = server.new_team({"per_seat": 1000, "enforcement": "hard"})
    team.send(row())
    before = actions(team)
    page = opened(open_page, team, "plan")
    send(page, "Review change", {"Seats": "0"})
    says(page, f"{team.name} is now blocked by its main limit.")
    follow(page, "Go back")
    expect(page.get_by_label("Seats")).to_have_value("0")
    assert (actions(team), team.quota()["allowed"]) == (before, True)


@pytest.mark.parametrize("has_script", [True, False])
def test_a_double_press_makes_one_change_and_one_entry(open_page, server, has_script):
    team = server.new_team({"included": 1000})
    page = opened(open_page, team, "plan", java_script_enabled=has_script)
    before = actions(team)
    send(page, "Review change", {"Seats": "2"})
    page.get_by_role("button", name="Save").dblclick()
    says(page, "The change is saved.")
    follow(page, "Keys")
    page.get_by_text("Revoke", exact=True).click()
    page.get_by_role("button", name="Revoke for good").dblclick()
    says(page, "is revoked.")
    assert actions(team) == ["key.revoked", "team.changed", *before]
    page.goto("/new-team")
    page.get_by_label("Name").fill(f"{team.name}-2")
    page.get_by_role("button", name="Create team").dblclick()
    says(page, "The team is created.")


def test_an_ended_sign_in_loses_nothing_and_saves_nothing(open_page, team):
    page = opened(open_page, team, "keys")
    page.context.clear_cookies()
    page.get_by_label("read see usage").check()
    send(page, "Create key", {"Label (optional)": "Zoë's <laptop>"})
    says(page, "Your sign-in had ended, so the form was not saved.")
    send(page, "Sign in", {"Key or operator token": OPERATOR_TOKEN})
    says(page, "Your form is not saved.")
    expect(page.get_by_label("read see usage")).to_be_checked()
    assert labels(team) == []
    press(page, "Create key")
    says(page, "is made")
    assert labels(team) == ["Zoë's <laptop>"]
    follow(page, "Keys")
    expect(page.get_by_label("Label (optional)")).to_have_value("")


def test_signing_in_and_out_works_from_stale_tabs(open_page, team):
    first = open_page(None)
    second, third = first.context.new_page(), first.context.new_page()
    second.goto("/sign-in")
    send(first, "Sign in", {"Key or operator token": OPERATOR_TOKEN})
    first.goto(f"/teams/{team.name}/keys")
    third.goto("/")
    send(second, "Sign in", {"Key or operator token": OPERATOR_TOKEN})
    expect(second.get_by_role("button", name="Sign out")).to_be_visible()
    press(first, "Create key")
    says(first, "is made")
    for page in (third, second):
        press(page, "Sign out")
        expect(page.get_by_role("button", name="Sign in")).to_be_visible()
    first.goto("/")
    expect(first.get_by_role("button", name="Sign in")).to_be_visible()


@pytest.mark.parametrize(
    "path", ["/?search=a", "/teams/{}/row?id=a:b,c@d(e)", "/teams/{}/plan#main"]
)
def test_sign_in_leads_to_the_link_that_was_followed(open_page, server, team, path):
    page, path = open_page(None), path.format(team.name)
    page.goto(path)
    send(page, "Sign in", {"Key or operator token": OPERATOR_TOKEN})
    expect(page).to_have_url(server.url + path)


def test_amounts_are_read_as_the_command_line_reads_them(open_page, server):
    tokens = server.new_team({"included": 0})
    dollars = server.new_team({"meter": "cost_usd", "included": 0})
    page = open_page()
    for team, typed, said in [
        (tokens, "5M", "5,000,000 saved tokens"),
        (tokens, "500 000", "500,000 saved tokens"),
        (tokens, "$25.50", "That is an amount of dollars, but the meter is saved_tokens."),
        (tokens, "500.000", "is ambiguous"),
        (dollars, "$25.50", "$25.50"),
    ]:
        page.goto(f"/teams/{team.name}/plan")
        send(page, "Review top-up", {"Amount": typed})
        expect(page.locator(".preview, #refusal")).to_contain_text(said)


def test_bad_days_are_refused_by_the_form_which_keeps_them(open_page, team):
    page = opened(open_page, team, "billing")
    for button, last, said in [
        ("Download CSV", "2026-02-01", "must not be before the first day"),
        ("Download receipt", "20266-02-03", "must be a date like"),
    ]:
        send(page, button, {"First day": "2026-02-02", "Last day": last})
        expect(page.get_by_role("alert")).to_contain_text(said)
        expect(form_with(page, button).get_by_label("Last day")).to_have_value(last)


def test_an_unknown_address_gets_the_consoles_own_page(open_page, server, team):
    page = open_page()
    for path in ("/teams", "/sign-out", "/audit/", f"/teams/{team.name}/", "/prices/delete"):
        assert page.goto(path).status == 404
        says(page, "There is no such page.")
    assert page.goto("/v1/nothing").json()["code"] == "not_found"
    assert server.http.get("/nothing").json()["code"] == "not_found"


def test_keys_come_newest_first_and_can_be_searched(open_page, team):
    for number in range(55):
        team.ok("POST", "/keys", {"label": f"Key {number}"})
    page = opened(open_page, team, "keys")
    send(page, "Create key", {"Label (optional)": "Newest", "Expires (optional)": "2999-01-02"})
    names = page.get_by_role("rowheader")
    expect(names).to_contain_text(["Newest", *(f"Key {n}" for n in range(54, 5, -1))])
    expect(page.get_by_role("row", name="Newest")).to_contain_text("2 Jan 2999")
    send(page, "Search", {"Find a key": "kEY 3"})
    expect(names).to_contain_text([f"Key {n}" for n in (*range(39, 29, -1), 3)])
    expect(names).to_have_count(11)


def test_the_last_admin_key_is_revoked_only_after_a_warning(open_page, server, team):
    last, _ = team.new_key("admin"), team.new_key("admin")
    page = opened(open_page, team, "keys", last)
    page.get_by_text("Revoke", exact=True).first.click()
    press(page, "Revoke for good")
    says(page, "is revoked.")
    page.get_by_text("Revoke", exact=True).first.click()
    press(page, "Revoke and sign out")
    says(page, "This is the team's last admin key.")
    assert server.call("GET", "/v1/me", key=last).status_code == 200
    press(page, "Revoke for good")
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()


def test_a_new_name_must_differ_by_more_than_its_case(open_page, server):
    team, page = server.new_team({}), open_page()
    for kind, button in (("team", "Create team"), ("plan", "Review plan")):
        page.goto(f"/new-{kind}")
        send(page, button, {"Name": team.name.upper()})
        says(page, f"the {kind} {team.name} exists")
        assert server.call("PUT", f"/v1/{kind}s/{team.name.upper()}", {}).status_code == 409
    names = [f"{team.name}-{tail}" for tail in ("ab", "aB", "Ab", "AB")]
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda name: server.call("PUT", f"/v1/teams/{name}", {}), names)
    assert sorted(answer.status_code for answer in answers) == [200, 409, 409, 409]


def test_the_calendar_can_be_edited_until_the_first_row(open_page, team):
    page = opened(open_page, team, "plan")
    send(page, "Review settings", {"Time zone": "asia/tokyo", "Periods start on day": "15"})
    previews(page, "Periods start", "day 1, UTC", "day 15, Asia/Tokyo")
    press(page, "Save")
    says(page, "00:00 Asia/Tokyo")
    team.send(row())
    send(page, "Review settings", {"Periods start on day": "16"})
    says(page, "fixed once it has rows")
    expect(page.get_by_label("Time zone")).to_have_count(0)
