"""Browsing rows, their problems and their exports, in Chromium."""

import csv
from decimal import Decimal

from playwright.sync_api import expect

from tests.console.reading import names_in, text_of
from tests.support.servers import row


def test_rows_are_browsed_newest_first(open_page, team):
    at = "2026-03-{:02}T12:00:{:02}Z".format
    team.send(*(row(request_id=f"n{n}", ts=at(2, n), member=f"dev-{n % 2}") for n in range(55)))
    team.send(
        row(request_id="guess", ts=at(3, 2), estimated=True),
        row(request_id="hole", ts=at(3, 1), counterfactual_input_tokens=None),
        row(request_id="late", ts=at(1, 0), fail_open=True, fail_open_reason="timeout"),
    )
    team.ok("POST", "/voids", {"request_ids": ["n54"], "reason": "A test"})
    page = open_page(team.key)
    page.get_by_role("link", name="Rows", exact=True).click()
    first_page = names_in(page)
    guess, hole, voided = (text_of(page.locator("tbody tr").nth(n)) for n in range(3))
    assert guess.endswith("Estimated")
    assert "not measured" in hole
    assert voided.endswith("Voided")
    page.get_by_role("link", name="Older").click()
    numbered = [f"n{n}" for n in reversed(range(55))]
    assert first_page + names_in(page) == ["guess", "hole", *numbered, "late"]
    assert text_of(page.locator("tbody tr").last).endswith("Failed open timeout")
    page.get_by_role("link", name="dev-1").first.click()
    assert names_in(page) == numbered[1::2]
    page.get_by_role("link", name="member dev-1").click()
    page.get_by_label("Up to").fill("2026-03-01")
    page.get_by_role("button", name="Show").click()
    assert names_in(page) == ["late"]
    page.get_by_role("link", name="late").click()
    expect(page.get_by_role("heading", name="As booked")).to_be_visible()


def test_a_rejected_id_comes_with_its_own_cause_and_its_keys_label(open_page, team):
    key = team.ok("POST", "/keys", {"label": "Build server"})["key"]
    rows = [row(request_id=name, billed_input_tokens=n) for name, n in (("a", "2.000"), ("b", -1))]
    causes = [each["detail"] for each in team.post(rows, key).json()["problems"]]
    assert causes[0] != causes[1]
    page = open_page(team.new_key("admin"))
    page.get_by_role("link", name="Problems").click()
    listed = text_of(page.get_by_role("row").filter(has=page.get_by_role("link", name="b")))
    assert causes[1] in listed
    assert "Build server" in listed
    page.get_by_role("link", name="b", exact=True).click()
    expect(page.locator(".empty")).to_contain_text(causes[1])
    page.get_by_role("link", name="See it under Problems").click()
    expect(page.get_by_role("heading", name="Rejections and conflicts")).to_be_visible()
    member = open_page(team.new_key("read", member="dev-1"))
    member.goto(f"/teams/{team.name}/row?id=b")
    assert causes[1] not in text_of(member.locator("main"))


def test_an_export_is_named_for_its_days_and_sums_to_the_screen(open_page, team):
    day = {"ts": "2026-12-22T12:00:00Z", "model": "gpt-5", "billed_input_tokens": 80_000}
    day["counterfactual_input_tokens"] = 80_400
    team.send(row(**day), row(**day), row(**day, estimated=True), row(**day, request_id="wrong"))
    team.ok("POST", "/voids", {"request_ids": ["wrong"], "reason": "A test"})
    page = open_page(team.key)
    page.goto(f"/teams/{team.name}?at=2026-12-22")
    assert page.locator(".stats dt + dd").all_inner_texts()[:2] == ["800", "$0.20"]
    page.get_by_role("link", name="Billing").click()
    page.get_by_label("First day").last.fill("2026-12-20")
    page.get_by_label("Last day").last.fill("2026-12-24")
    with page.expect_download() as started:
        page.get_by_role("button", name="Download CSV").click()
    name = f"{team.name}-rows-2026-12-20-through-2026-12-24.csv"
    assert started.value.suggested_filename == name
    lines = list(csv.DictReader(started.value.path().read_text("utf-8-sig").splitlines()))
    sums = [
        sum(Decimal(line[column] or 0) for line in lines)
        for column in ("metered_saved_tokens", "metered_cost_usd")
    ]
    assert (len(lines), sums) == (4, [800, Decimal("0.2")])


def test_a_statements_rows_are_not_named_like_an_export_of_its_days(open_page, billed):
    page = open_page(billed.key)
    page.goto(f"/teams/{billed.name}/statements/1")
    with page.expect_download() as started:
        page.get_by_role("link", name="Download rows").click()
    assert started.value.suggested_filename == f"{billed.name}-statement-1-rows.jsonl"
