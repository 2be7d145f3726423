"""What the saving of forms does in cases that need no browser."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.console.visitor import words
from tests.support.servers import row, sql
from truetally_core.meters import amount_of
from truetally_server.console.forms import Form, typed_amount

_FAIL_AT_THE_END = """
CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE admin_shutdown; END $$"""
_TRIGGER = "CREATE TRIGGER fail BEFORE INSERT ON saved_forms EXECUTE FUNCTION fail()"


def test_an_outage_saves_nothing_by_halves_and_keeps_what_was_typed(visit, start_server):
    server = start_server()
    team = server.new_team()
    visitor, path = visit(on=server), f"/teams/{team.name}/keys"
    for statement in (_FAIL_AT_THE_END, _TRIGGER):
        sql(server.database_url, statement)
    failed = visitor.submit(path, scopes="read", label="typed")
    assert failed.status_code == 503
    assert "Go back to see whether it was saved" in words(failed)
    assert len(team.ok("GET", "/keys")["items"]) == 1
    assert 'value="typed"' in visitor.get(path).text
    assert 'value="typed"' not in visitor.get(path).text


@pytest.mark.parametrize("draft", ["", "x", "eJwDAAAAAAE=", "eJyLjgUAARUAuQ=="])
def test_a_damaged_draft_is_ignored(visit, draft):
    visitor = visit()
    visitor.cookies["truetally-draft-1"] = draft
    page = visitor.get("/new-team")
    assert (page.status_code, "not saved" in page.text) == (200, False)


def test_a_made_up_address_claims_no_change(visit, team):
    assert "notice" not in visit().get(f"/teams/{team.name}/keys?saved={'0' * 32}").text


def test_teams_that_differ_only_in_case_stay_usable(server, team):
    other, twin = server.new_team(), team.name.upper()
    sql(server.database_url, "UPDATE teams SET name = $2 WHERE name = $1", other.name, twin)
    assert server.ok("PUT", f"/v1/teams/{twin}", {"seats": 3})["seats"] == 3
    assert team.ok("PUT", "", {"seats": 2})["seats"] == 2


def test_a_prices_preview_is_the_share_of_savings_that_follows(visit, server):
    team = server.new_team({"charges": {"savings_percent": 50}})
    model = f"{team.name}-model"
    team.send(*(row(model=model, counterfactual_input_tokens=1_000_600) for _ in range(3)))
    visitor = visit()
    preview = visitor.submit("/prices", model=model, input="2", team=team.name)
    assert "Amount due so far $0.00 $3.00" in words(preview)
    visitor.confirm(preview)
    assert team.ok("GET", "/bill")["amount_due_usd"] == "3.00"
    again = visitor.submit("/prices", model=model, input="4", team=team.name)
    assert "Input $2.00 $4.00" in words(again)


@given(st.sampled_from(["saved_tokens", "cost_usd"]), st.integers(0, 10**24))
def test_a_stored_amount_reads_back_as_it_is_shown(meter, units):
    amount = amount_of(meter, units)
    assert Form("/", [("amount", typed_amount(amount))]).amount("amount", meter) == str(amount)
