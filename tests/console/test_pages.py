import re

import pytest

from tests.console.visitor import hidden_fields, words
from tests.support.servers import row

EXPORT = "/export?first=2026-01-01&last=2999-01-01"
TEAM_WIDE = ["/problems", "/plan", "/audit"]
OWN = ["", "/by/model", "/row", "/rows", "/billing", EXPORT]


def statuses(visitor, team, paths):
    return {visitor.get(f"/teams/{team.name}{path}").status_code for path in paths}


def test_each_credential_sees_only_what_it_may(visit, server, team):
    other = server.new_team()
    admin, reader = visit(team.new_key("admin")), visit(team.key)
    member = visit(team.new_key("read", member="dev-1"))
    assert statuses(admin, team, [*OWN, *TEAM_WIDE, "/keys"]) == {200}
    assert statuses(reader, team, [*OWN, *TEAM_WIDE]) == {200}
    assert statuses(reader, team, ["/keys"]) == {403}
    assert statuses(member, team, OWN) == {200}
    assert statuses(member, team, [*TEAM_WIDE, "/keys", "/statements/1"]) == {403}
    assert statuses(admin, other, [*OWN, *TEAM_WIDE, "/keys", "/statements/1"]) == {404}
    assert statuses(visit(None), team, [*OWN, *TEAM_WIDE, "/keys"]) == {303}
    assert admin.get("/").headers["location"] == f"/teams/{team.name}"
    assert {admin.get(path).status_code for path in ("/audit", "/new-team")} == {403}
    for visitor in (admin, reader, member):
        page = visitor.get(f"/teams/{team.name}/billing")
        links = set(re.findall(r'href="(/[^"]*)"', page.text))
        assert {visitor.get(link, follow_redirects=True).status_code for link in links} == {200}


def test_an_admin_cannot_post_the_operators_forms(visit, server):
    team = server.new_team({"included": 1000})
    admin, path = visit(team.new_key("admin")), f"/teams/{team.name}"
    assert "Add top-up" not in words(admin.get(f"{path}/plan"))
    for action in (f"{path}/plan", f"{path}/top-ups", "/new-team"):
        page = admin.submit(action, f"{path}/keys", plan="", seats=9, amount=5, name="mine")
        assert page.status_code == 403
    assert team.quota()["limit"] == 1000


def test_a_bound_key_sees_its_member_and_the_teams_quota(visit, server):
    team = server.new_team({"included": 5000, "member_cap": 700})
    team.send(
        row(member="dev-1", model="mine"), row(request_id="x", member="dev-2", model="theirs")
    )
    member, path = visit(team.new_key("read", member="dev-1")), f"/teams/{team.name}"
    text = words(member.get(path))
    assert "800 of 5k saved tokens" in text
    assert "400 of 700 saved tokens" in text
    assert "Saved tokens 400" in text
    for tail in ("", "/by/member", "/by/model", EXPORT, "/row?id=x"):
        assert not re.search("dev-2|theirs", member.get(path + tail).text)


def test_estimates_and_unpriced_rows_stand_apart(visit, team):
    priced = {"model": "claude-sonnet-4-6", "counterfactual_input_tokens": 1_234_567}
    team.send(row(**priced), row(estimated=True), row(model="no-such-model"))
    page = visit().get(f"/teams/{team.name}")
    assert (
        '<span class="figure" title="1,234,367"><span>1.23M</span><span>1,234,367</span>'
        in page.text
    )
    assert "Estimated tokens 400 1 row, never metered" in words(page)
    assert "1 row with no price is left out" in words(page)
    assert "no-such-model 400 not priced 100% 0%" in words(page)


def test_a_day_of_holes_is_a_gap_and_a_day_that_saved_nothing_is_a_bar(visit, team):
    team.send(
        row(ts="2026-03-02T12:00:00Z", counterfactual_input_tokens=None),
        row(ts="2026-03-03T12:00:00Z", counterfactual_input_tokens=600),
        row(ts="2026-03-04T12:00:00Z", estimated=True),
    )
    page = visit().get(f"/teams/{team.name}?at=2026-03-20")
    days = re.findall(r'<g data-day="2026-03-(\d\d)">(.*?)</g>', page.text, re.DOTALL)
    marks = {day: re.findall(r'<rect class="(\w+)"', drawn) for day, drawn in days}
    assert marks == {"02": ["gap"], "03": ["measured"], "04": ["estimated"]}
    assert "2026-03-02 not measured not priced 0%" in words(page)


def test_the_fleet_is_searched_and_paged_fullest_first(visit, server):
    server.ok("PUT", "/v1/plans/paged", {"included": 1000})
    for number in range(52):
        server.ok("PUT", f"/v1/teams/paged-{number:02}", {"plan": "paged"})
    server.ok("POST", "/v1/events", row(), key=server.ok("POST", "/v1/teams/paged-51/keys")["key"])
    visitor = visit()
    first = visitor.get("/", params={"search": " PAGED- ", "sort": "fullness"})
    following = re.search(r'href="([^"]+)">Next', first.text)[1].replace("&amp;", "&")
    names = re.findall(r'href="/teams/([^"]+)"', first.text + visitor.get(following).text)
    assert names == [f"paged-{number:02}" for number in (51, *range(51))]
    assert "No team matches" in words(visitor.get("/?search=nothing-has-this"))


def test_a_long_breakdown_is_paged(visit, team):
    team.send(*(row(member=f"dev-{n}", billed_input_tokens=1 + n) for n in range(55)))
    page = visit().get(f"/teams/{team.name}/by/member?cursor=50")
    assert re.findall(r"dev-(\d+)", words(page)) == ["50", "51", "52", "53", "54"]


def test_a_new_team_never_replaces_one(visit, server):
    team = server.new_team({"included": 1000})
    page = visit().submit("/new-team", name=team.name, seats=7, timezone="UTC", anchor_day=1)
    assert "a team has that name already" in words(page)
    assert team.quota()["limit"] == 1000


def test_a_top_up_sent_twice_counts_once(visit, server):
    team = server.new_team({"included": 1000})
    visitor, path = visit(), f"/teams/{team.name}"
    preview = visitor.submit(f"{path}/top-ups", f"{path}/plan", amount="1,500")
    assert [visitor.confirm(preview).status_code for _ in "12"] == [303, 303]
    assert team.quota()["limit"] == 2500


def test_a_top_up_typed_in_tokens_is_not_added_in_dollars(visit, server):
    team = server.new_team({"included": 1000})
    visitor, path = visit(), f"/teams/{team.name}"
    fields = hidden_fields(visitor.get(f"{path}/plan")) | {"amount": "500,000"}
    server.ok("PUT", f"/v1/plans/{team.name}", {"meter": "cost_usd", "included": 5})
    assert "meter has changed" in words(visitor.post(f"{path}/top-ups", data=fields))
    assert team.quota()["limit"] == "5"


@pytest.mark.parametrize(
    "amount", ["500.000", "1,5", "1.5", "-3", "NaN", "1e99", "", "\0", "0,500"]
)
def test_a_bad_amount_comes_back_with_its_reason(visit, server, amount):
    team = server.new_team({"included": 1000})
    path = f"/teams/{team.name}"
    page = visit().submit(f"{path}/top-ups", f"{path}/plan", amount=amount, note="kept")
    assert page.status_code == 422
    assert "Nothing was changed. amount: " in words(page)
    assert 'value="kept"' in page.text
    assert team.quota()["limit"] == 1000


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/?search=%00", 422),
        ("/?cursor=-1", 422),
        ("/teams/no-such-team", 404),
        ("/teams/%00", 422),
        ("/teams/{}/nothing", 404),
        ("/teams/{}?at=0001-01-01", 422),
        ("/teams/{}?at=1970-01-01", 200),
        ("/teams/{}?at=3000-01-01", 200),
        ("/teams/{}/by/agent,model", 422),
        ("/teams/{}/by/model,op", 422),
        ("/teams/{}/by/tag.'?tag.'=x", 422),
        ("/teams/{}/by/model?sort=1;--", 422),
        (f"/teams/{{}}/by/model?cursor={2**61}&tag.a=%25'", 200),
        ("/teams/{}?model=%00", 422),
        ("/teams/{}?member=nobody&utm_source=chat", 200),
        ("/teams/{}/rows?cursor=0.0.0", 422),
        ("/teams/{}/rows?cursor=1.0.0&op=x", 200),
        ("/teams/{}/rows?cursor=2999999.9999999999999999.999999999&member=x", 200),
        ("/billing?at=3000-01-01&search=%25", 200),
        ("/teams/{}/keys?cursor=%00", 422),
        ("/teams/{}/keys?search=%00", 422),
        ("/teams/{}/keys?saved=%00", 200),
        ("/teams/{}/row?id=%00", 422),
        ("/teams/{}/row?id=missing", 404),
        (f"/teams/{{}}/statements/{2**70}", 422),
        ("/teams/{}/export?first=2026-02-02&last=2026-02-01", 422),
        ("/static/missing.css", 404),
    ],
)
def test_odd_addresses_get_pages(visit, team, path, status):
    team.send(row())
    page = visit().get(path.format(team.name))
    assert "Input should" not in page.text
    assert (page.status_code, page.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    assert page.headers["cache-control"] == "no-store"


def test_odd_forms_get_pages(visit):
    visitor = visit()
    assert visitor.post("/new-team", data={"name": "x" * 20_000}).status_code == 413
    page = visitor.post("/new-team", files={"name": b"x"})
    assert (page.status_code, page.headers["content-type"]) == (400, "text/html; charset=utf-8")


def test_the_console_is_not_in_the_api_document(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    assert not [path for path in paths if re.match(r"/($|teams|sign-|static|audit|new-)", path)]


def test_a_row_shows_its_units_their_rates_and_its_tags_as_text(visit, team):
    details = {"units": {"web_searches": 2}, "tags": {"repo": "<b>shop"}, "partial": True}
    spend = {"model": "claude-sonnet-4-6", "billed_input_tokens": 600, "usage_only": True}
    team.send({"request_id": "r", **spend, **details})
    page = visit().get(f"/teams/{team.name}/row?id=r")
    assert "Usage only Partial" in words(page)
    assert "units.web_searches 2" in words(page)
    assert "Web searches rate for 1,000 $10.00" in words(page)
    assert "&lt;b&gt;shop" in page.text
    assert "not measured" not in words(page)


def test_a_team_that_only_tracks_spend_sees_its_cost_and_no_savings(visit, team):
    spend = {"usage_only": True, "counterfactual_input_tokens": None, "model": "gpt-5"}
    team.send(row(billed_input_tokens=2_000_000, **spend))
    reader = visit(team.key)
    for path in ("", "/by/model"):
        shown = words(reader.get(f"/teams/{team.name}{path}"))
        assert "gpt-5 $2.50 0% 2M 1" in shown
        assert "Coverage" not in shown
        assert "not measured" not in shown
    team.send(row(fail_open=True))
    assert "100% 1 of 1 row" in words(reader.get(f"/teams/{team.name}"))
