"""Late prices meet statements and purges, on a clock that the test moves."""

from contextlib import asynccontextmanager
from datetime import date

import pytest

from tests.server.in_process import in_process, seconds
from tests.support.servers import row
from truetally_server.billing.corrections import late_prices, rebook
from truetally_server.billing.receipts.digest import digest_rows
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.ops.retention.purge import purge_rows
from truetally_server.usage.rows.pages import Selection
from truetally_server.usage.totals.rollup import roll_up

MODEL = "new-model-x"


@pytest.fixture
def app(database_url):
    with in_process(database_url, retention_days=90) as running:
        running.request("PUT", "/v1/plans/dollars", {"meter": "cost_usd", "included": 1})
        yield running


def unpriced_row(day, **fields):
    """It costs $3 once the model has its price."""
    return row(model=MODEL, ts=f"{day}T06:00:00Z", billed_input_tokens=1_000_000, **fields)


def set_price(app):
    app.request("PUT", f"/v1/prices/{MODEL}", {"input": 3, "output": 15})


def close(app, team, day):
    """The team's statements as of that day, oldest first."""
    app.now = seconds(f"{day}T12:00Z")
    app.job(close_due_periods)
    return app.statements(team)


def listed_rows(app, team):
    models = app.request("GET", f"/v1/teams/{team.name}/unpriced-models")["items"]
    return sum(each["rows"] for each in models)


def price_rows(app, team):
    return app.request("POST", f"/v1/teams/{team.name}/late-prices")["priced_rows"]


@pytest.mark.parametrize("rolled_up", [False, True])
def test_the_rows_of_a_closed_period_are_priced_and_billed_by_the_next_statement(app, rolled_up):
    team = app.new_team(plan="dollars")
    app.ingest(team, unpriced_row("2027-01-10", request_id="stated"))
    (january,) = close(app, team, "2027-02-10")
    assert (january.incomplete, listed_rows(app, team)) == (True, 1)

    app.ingest(team, unpriced_row("2027-01-10", request_id="late"))
    assert close(app, team, "2027-03-10")[1].adjustments == []
    if rolled_up:
        app.job(roll_up)
    assert listed_rows(app, team) == 2
    set_price(app)
    assert price_rows(app, team) == 2
    assert listed_rows(app, team) == 0

    first, _, march = close(app, team, "2027-04-10")
    assert [(each["from"], each["used"], each["overage"]) for each in march.adjustments] == [
        ("2027-01-01", "6", "5")
    ]
    assert first == january
    stated = Selection(team.id, team.calendar.period_of(date(2027, 1, 1)), january.as_of)
    assert app.run(digest_rows(app.service.database, stated)).digest == january.rows["digest"]
    assert app.check(team) == 0


def test_a_change_of_prices_reads_no_row_of_a_model_that_still_has_none(app, monkeypatch):
    team = app.new_team()
    days = ("2026-11-20", "2026-12-20", "2026-12-21", "2027-01-10")
    app.ingest(team, *map(unpriced_row, days), row(model="gpt-5", ts="2026-12-20T06:00:00Z"))
    read_days, may_have_a_price = [], late_prices._LatePricer._may_have_a_price

    async def note_day(pricer, team, day):
        read_days.append(str(day))
        return await may_have_a_price(pricer, team, day)

    monkeypatch.setattr(late_prices._LatePricer, "_may_have_a_price", note_day)
    app.request("PUT", "/v1/prices/gpt-5", {"input": 1, "output": 5})
    assert (price_rows(app, team), read_days) == (0, [])
    app.request("PUT", f"/v1/prices/{MODEL}", {"input": 3, "output": 15, "since": "2026-12-21"})
    assert (price_rows(app, team), read_days) == (2, list(days[1:]))


def test_imports_are_priced_until_they_are_purged(app):
    team = app.new_team()
    app.ingest(team, unpriced_row("2026-10-20"), unpriced_row("2026-12-20"))
    close(app, team, "2027-02-10")
    app.job(purge_rows)
    set_price(app)
    assert listed_rows(app, team) == price_rows(app, team) == 1


def test_a_period_that_closes_while_it_is_priced_is_billed_once_for_each_row(app, monkeypatch):
    team = app.new_team(plan="dollars")
    app.ingest(team, unpriced_row("2027-01-09"), unpriced_row("2027-01-10"))
    set_price(app)

    amending, batches = rebook.amending, []

    @asynccontextmanager
    async def close_before_the_second_batch(*arguments):
        batches.append(arguments)
        if len(batches) == 2:
            app.now = seconds("2027-02-10T12:00Z")
            await app.running(close_due_periods)
        async with amending(*arguments) as amendment:
            yield amendment

    monkeypatch.setattr(rebook, "amending", close_before_the_second_batch)
    assert (price_rows(app, team), len(batches)) == (2, 2)
    january, february = close(app, team, "2027-03-10")
    assert (january.used, [each["used"] for each in february.adjustments]) == ("3", ["3"])


def test_the_next_statement_says_that_a_late_row_left_a_period_incomplete(app):
    def adjusted(day):
        return [(e["used"], e["incomplete"]) for e in close(app, team, day)[-1].adjustments]

    team = app.new_team(plan="dollars")
    assert adjusted("2027-02-10") == []
    app.ingest(team, unpriced_row("2027-01-10"))
    assert adjusted("2027-03-10") == [("0", True)]
    assert adjusted("2027-04-10") == []
    set_price(app)
    price_rows(app, team)
    assert adjusted("2027-05-10") == [("3", False)]


def test_a_late_price_checks_the_thresholds_of_only_the_members_that_it_touched(app):
    app.request("PUT", "/v1/plans/capped", {"meter": "cost_usd", "included": 100, "member_cap": 1})
    team = app.new_team(plan="capped")
    listed = row(member="other", model="claude-sonnet-4-6", billed_input_tokens=1_000_000)
    app.ingest(team, listed, unpriced_row("2027-01-10", member="touched"))
    crossed = """
        SELECT DISTINCT m.name FROM events e
        JOIN members m ON m.team_id = e.team_id AND m.id = (e.data ->> 'member_id')::bigint
    """
    assert app.sql(crossed) == [("other",)]
    # A check of every member would now announce this one again.
    app.sql("DELETE FROM events")
    set_price(app)
    assert price_rows(app, team) == 1
    assert app.sql(crossed) == [("touched",)]
