"""A team's overview and breakdowns, in Chromium."""

import re
import time
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.console.reading import card, names_in, text_of
from tests.console.steps import previews, says, send
from tests.support.servers import row

NO_SAVING = {"usage_only": True, "counterfactual_input_tokens": None}


def stat(page, title):
    return text_of(page.locator(".stats > div", has=page.get_by_text(title, exact=True)))


def test_cards_rank_by_the_plans_meter_and_name_who_is_blocked(open_page, server):
    plan = {"meter": "billed_tokens", "included": 10**6, "member_cap": 700_000}
    team = server.new_team(plan | {"enforcement": "hard"})
    heavy = {"billed_input_tokens": 770_000, "counterfactual_input_tokens": 770_001}
    team.send(
        row(member="zoe", model="gpt-5", **heavy),
        *(row(member=f"dev-{n}", model="gpt-5") for n in range(8)),
    )
    page = open_page(team.key)
    assert page.locator(".stats dt").all_inner_texts()[:2] == ["Billed tokens", "Cost"]
    expect(card(page, "Billed tokens by day")).to_be_visible()
    first = card(page, "By member").get_by_role("row").nth(1)
    assert text_of(first).startswith("zoe Blocked 770k $0.96 1 ")
    assert text_of(page.locator(".reached")) == "Blocked zoe"
    page.locator(".reached").get_by_role("link").click()
    expect(card(page, "Cap of zoe")).to_contain_text("Blocked")
    expect(card(page, "Team quota")).to_contain_text("Within limit")


def test_a_contract_that_starts_late_says_what_it_leaves_out(open_page, server):
    now = datetime.now(UTC)
    contract = {"meter": "cost_usd", "included": "10.01", "charges": {"fee_usd": 1}}
    team = server.new_team(contract, anchor_day=(now - timedelta(days=10)).day)
    call = {"model": "gpt-5", "billed_input_tokens": 80_000, **NO_SAVING}
    team.send(row(**call), row(ts=time.time() - 2 * 86_400, **call))
    page = open_page()
    page.goto(f"/teams/{team.name}")
    assert stat(page, "Cost").startswith("Cost $0.20")
    counted = rf"\$0\.10 of .* Counts only the contract's days {now.day} {now:%b}"
    assert re.search(counted, text_of(card(page, "Quota")))
    page.goto(f"/teams/{team.name}/billing")
    says(page, f"The contract starts on {now.day} {now:%b %Y}. Earlier usage is not counted.")
    page.goto(f"/teams/{team.name}/plan")
    send(page, "Review top-up", {"Amount": "1"})
    limit = float(team.quota()["limit"])
    previews(page, "Limit", f"${limit:.2f}", f"${limit + 1:.2f}")


def test_every_limit_has_its_bar(open_page, server):
    daily = {"name": "daily", "meter": "requests", "window": "day", "amount": 4}
    each = {**daily, "name": "each", "per": "member", "amount": 2, "enforcement": "hard"}
    team = server.new_team({"included": 10**6, "limits": [daily, each]})
    team.send(row(member="ana"), row(member="ana"), row(member="bo"))
    team.ok("PUT", "/members/cy", {"cap": 0})
    page = open_page()
    page.goto(f"/teams/{team.name}")
    limits = [text_of(each) for each in page.locator(".limits > div").all()]
    assert re.fullmatch(r"daily soft limit · .* 3 of 4 requests 75%", limits[0])
    assert re.fullmatch(r"Member cap .* cy, 0 of 0 saved tokens Over limit cy", limits[1])
    assert re.fullmatch(r"each hard limit .* ana, 2 of 2 requests 100% Blocked ana", limits[2])
    assert page.locator(".quota-bar").count() == 4


def test_a_team_that_only_tracks_spend_sees_spend_and_cache_reads(open_page, team):
    cached = {"billed_input_tokens": 250_000, "billed_cache_read_tokens": 750_000}
    team.send(row(model="gpt-5", **cached, **NO_SAVING))
    page = open_page(team.key)
    assert text_of(page.locator(".headline")) == "$0.41 cost"
    assert stat(page, "Cache reads").startswith("Cache reads 75%")
    expect(card(page, "Cost by day").locator("rect.measured")).to_have_count(1)
    assert not re.search("measured|saved", text_of(page.locator("main")), re.IGNORECASE)


def test_tables_sort_and_a_click_filters_the_page(open_page, team):
    team.send(
        row(member="ana", model="gpt-5", tags={"repo": "shop"}),
        row(member="bo", model="gpt-5", tags={"repo": "docs"}, billed_input_tokens=100),
        row(member="bo", model="claude-sonnet-4-6", tags={"repo": "shop"}, billed_input_tokens=990),
        row(member="cy", model="gpt-5", billed_input_tokens=950),
    )
    page = open_page(team.key)
    assert names_in(card(page, "By tag repo")) == ["docs", "shop", "none given"]
    card(page, "By member").get_by_role("link", name="Cost").click()
    assert names_in(page) == ["bo", "cy", "ana"]
    page.get_by_role("columnheader").get_by_role("link", name="Cost").click()
    assert names_in(page) == ["ana", "cy", "bo"]
    page.get_by_role("columnheader").get_by_role("link", name="Member").click()
    assert names_in(page) == ["ana", "bo", "cy"]

    page.get_by_role("link", name="tag repo").click()
    page.get_by_role("link", name="shop").click()
    assert stat(page, "Saved tokens").startswith("Saved tokens 410 ")
    page.get_by_role("link", name="gpt-5").click()
    assert names_in(card(page, "By member")) == ["ana"]
    page.get_by_role("link", name="tag repo shop").click()
    assert names_in(card(page, "By member")) == ["bo", "ana", "cy"]
    page.get_by_role("link", name="Earlier period").click()
    expect(page.get_by_role("navigation", name="Filters")).to_contain_text("model gpt-5")


def test_a_change_is_against_the_same_days_of_the_period_before(open_page, server):
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    start = next(day for n in (21, 17) if (day := today - timedelta(days=n)).day <= 28)
    earlier = (start.replace(day=1) - timedelta(days=1)).replace(day=start.day)
    team = server.new_team(anchor_day=start.day)

    def daily(first, end, saved):
        days = (first + timedelta(days=n) for n in range((end - first).days))
        return [row(ts=day.isoformat(), counterfactual_input_tokens=600 + saved) for day in days]

    team.send(*daily(earlier, start, 100), *daily(start, today, 120), row(estimated=True))
    team.send(row(counterfactual_input_tokens=601))
    page = open_page(team.key)
    assert stat(page, "Saved tokens").endswith("up 20%")
    assert stat(page, "Coverage").endswith("no change")
    assert stat(page, "Cost") == "Cost not priced of billed tokens"
    page.get_by_role("link", name="Earlier period").click()
    expect(page.locator(".change")).to_have_count(0)


def test_fail_opens_show_their_reasons(open_page, team):
    failed = [row(fail_open=True, fail_open_reason=why) for why in ("crash", "timeout", "timeout")]
    team.send(*failed, row(), row(fail_open=True, fail_open_reason="guess", estimated=True))
    page = open_page(team.key)
    reasons = card(page, "Why rows failed open")
    assert text_of(reasons.locator("tbody")) == "timeout 2 crash 1"


def test_a_member_sees_their_own_cap_and_nothing_of_the_others(open_page, server):
    team = server.new_team({"included": 5000, "member_cap": 300, "enforcement": "hard"})
    team.ok("PUT", "/members/ana", {"cap": 700})
    page = open_page(team.new_key("read", member="ana"))
    assert "0 of 700 saved tokens" in text_of(card(page, "Your cap"))
    team.send(row(member="bo", model="theirs", tags={"secret": "theirs"}))
    page.reload()
    assert "0 of 700 saved tokens" in text_of(card(page, "Your cap"))
    assert "Last row" not in text_of(page.locator("main"))
    expect(page.locator(".notice")).to_contain_text("They have no rows.")
    team.send(row(member="ana", tags={"repo": "shop"}, ts=time.time() - 3.5 * 3600))
    page.reload()
    assert text_of(page.locator(".notice").first).endswith("Their last row: 3 h ago.")
    for tail in ("", "/by/member", "/by/model", "/rows", "/rows?model=theirs&op=x"):
        assert page.goto(f"/teams/{team.name}{tail}").status == 200
        shown = text_of(page.locator("main")).replace("model theirs", "")
        assert not re.search(r"\bbo\b|theirs|secret|Blocked", shown), tail
    assert page.goto(f"/teams/{team.name}?member=bo").status == 403


def test_the_share_of_a_limit_is_cut_as_the_command_line_cuts_it(open_page, server):
    team = server.new_team({"included": 10_000})
    team.send(row(counterfactual_input_tokens=600 + 7999))
    page = open_page()
    for path in (f"/?search={team.name}", f"/teams/{team.name}"):
        page.goto(path)
        assert "7.99k of 10k saved tokens 79.9%" in text_of(page.locator("main"))


def test_daily_dollars_are_cents_until_exact_figures_are_asked_for(open_page, team):
    team.send(row(model="gpt-5", billed_input_tokens=123_457, **NO_SAVING))
    page = open_page(team.key)
    page.get_by_text("Daily figures").click()
    assert " $0.15 0% 123,457 " in text_of(page.get_by_role("group", name="By day"))
    page.get_by_label("Exact figures").check()
    assert " $0.15432125 " in text_of(page.get_by_role("group", name="By day"))


def test_the_period_menu_closes_on_escape_and_on_a_click_elsewhere(open_page, team):
    team.send(row())
    page = open_page(team.key, java_script_enabled=False)
    opener, current = page.locator(".opener"), page.get_by_role("link", name="current")
    for close in (lambda: page.keyboard.press("Escape"), page.get_by_role("heading").first.click):
        opener.click()
        expect(current).to_be_visible()
        assert 0 < current.bounding_box()["y"] - opener.bounding_box()["y"] < 60
        close()
        expect(current).to_be_hidden()
