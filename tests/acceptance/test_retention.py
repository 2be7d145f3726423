import asyncio
from dataclasses import replace
from datetime import date

import pytest

from tests.server.in_process import in_process, seconds
from tests.support.servers import row
from truetally_core.rows import parse_row
from truetally_core.senders.twins import reports_among
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.ops.retention import purge
from truetally_server.ops.retention.purge import purge_rows
from truetally_server.ops.retention.side_tables import prune_side_tables
from truetally_server.platform.db import batches
from truetally_server.platform.errors import Problem, Unavailable

JANUARY = [row(request_id=f"jan-{n}", ts=f"2027-01-{n:02}T09:00:00Z") for n in range(1, 11)]
FEBRUARY = [row(request_id=f"feb-{n}", ts=f"2027-02-{n:02}T09:00:00Z") for n in (1, 27)]


@pytest.fixture
def app(database_url, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 3)
    with in_process(database_url, retention_days=40) as app:
        yield app


@pytest.fixture
def team(app):
    """January is past retention, and so is the start of February. Neither is closed yet."""
    team = app.new_team()
    app.ingest(team, *JANUARY)
    void(app, team, "jan-1")
    app.now = seconds("2027-02-28T00:00Z")
    app.ingest(team, *FEBRUARY)
    app.now = seconds("2027-03-25T00:00Z")
    return team


def void(app, team, request_id):
    return app.run(app.voiding(team, request_id))


def count(app, table):
    return app.sql(f"SELECT count(*) FROM {table}")[0][0]


def bill(app, team):
    return (
        app.usage(team, date(2027, 1, 1), date(2027, 3, 1), ["day"]),
        app.quota(team, date(2027, 1, 1)).totals,
        app.statements(team),
    )


def test_only_whole_closed_periods_go_and_the_bill_stays(app, team):
    app.job(purge_rows)
    assert count(app, "usage_rows") == 12
    app.job(close_due_periods)
    before = bill(app, team)

    async def under_load():
        return await asyncio.gather(
            app.running(purge_rows),
            app.running(purge_rows),
            *(app.checking(team, repair=True) for _ in range(3)),
            *(app.ingesting(team, [row()]) for _ in range(20)),
        )

    assert app.run(under_load())[2:5] == [0, 0, 0]
    assert (count(app, "usage_rows"), count(app, "voids")) == (2 + 20, 0)
    assert app.check(team, repair=True) == 0
    assert bill(app, team) == before


def test_the_mark_holds_when_retention_is_raised(app, team):
    app.job(close_due_periods)
    app.job(purge_rows)
    longer = app.service.settings.model_copy(update={"retention_days": 1000})
    pipeline = replace(app.service.pipeline, retention_days=1000)
    app.service = replace(app.service, settings=longer, pipeline=pipeline)
    app.job(purge_rows)
    report = app.ingest(team, JANUARY[5], FEBRUARY[0])
    assert (report.duplicate, [problem.code for problem in report.problems]) == (1, ["too_old"])
    window = app.request("GET", f"/v1/teams/{team.name}/reconciliation")
    assert window["oldest_ts"] == seconds("2027-02-01T00:00Z")


def test_a_purge_that_broke_off_is_finished_by_the_next(app, team, monkeypatch):
    async def break_off(*_, **__):
        raise Unavailable

    app.job(close_due_periods)
    with monkeypatch.context() as patch:
        patch.setattr(purge, "delete_rows_before", break_off)
        with pytest.raises(Unavailable):
            app.job(purge_rows)
    with pytest.raises(Problem, match="past retention"):
        void(app, team, "jan-2")
    app.job(purge_rows)
    assert count(app, "usage_rows") == 2


def test_a_drifted_period_keeps_its_rows_until_it_is_repaired(app, team):
    app.job(close_due_periods)
    app.sql("UPDATE period_totals SET hole_rows = 1 WHERE period = '2027-01-01'")
    assert app.check(team) == 1
    app.job(purge_rows)
    assert count(app, "usage_rows") == 12
    app.check(team, repair=True)
    app.job(purge_rows)
    assert count(app, "usage_rows") == 2


def test_side_tables_lose_only_what_is_old(app):
    team = app.new_team()
    kept, revoked = (app.request("POST", f"/v1/teams/{team.name}/keys", {})["id"] for _ in range(2))
    now = app.service.now()
    app.sql("UPDATE api_keys SET revoked_at = $2 WHERE id = $1", revoked, now)
    app.sql("INSERT INTO ingest_problems VALUES ($1, '', '', '', '', 1, '', '', $2, $2)", 1, now)
    sizes = []
    for days in (39, 2, 360):
        app.now += days * 86_400
        app.job(prune_side_tables)
        sizes.append([count(app, table) for table in ("ingest_problems", "api_keys", "audit_log")])
    assert sizes == [[1, 2, 3], [0, 2, 3], [0, 1, 0]]
    assert app.sql("SELECT id FROM api_keys") == [(kept,)]


def test_a_row_from_a_fast_clock_is_never_accepted_twice(app):
    team, sent = app.new_team(), row(ts="2027-02-01T20:00:00Z")
    app.now = seconds("2027-01-31T23:00Z")
    assert app.ingest(team, sent).accepted == 1
    for moment, outcome in [("2027-03-13T01:00Z", (1, 0)), ("2027-03-14T01:00Z", (0, 1))]:
        app.now = seconds(moment)
        app.job(close_due_periods)
        app.job(purge_rows)
        report = app.ingest(team, sent)
        assert (report.duplicate, report.rejected) == outcome
    assert count(app, "usage_rows") == 0


def test_the_notes_that_match_twins_go_with_their_rows(app):
    team = app.new_team()
    app.now = seconds("2027-02-28T00:00Z")
    call = {"agent": "codex", "source": "transcript", "conv_id": "c", "billed_input_tokens": 1}
    call |= {"usage_only": True, "counterfactual_input_tokens": None}
    sent = [row(ts=ts, **call) for ts in ("2027-01-20T00:00:00Z", "2027-02-01T00:00:00Z")]
    reports = reports_among(map(parse_row, sent), {}, None, app.now)
    app.run(app.service.twins.share_ids(team.id, reports, app.now))
    app.ingest(team, *sent)
    app.now = seconds("2027-03-25T00:00Z")
    app.job(close_due_periods)
    app.job(purge_rows)
    assert app.sql("SELECT request_id FROM call_reports") == [(sent[1]["request_id"],)]
