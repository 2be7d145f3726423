import asyncio
import json
import subprocess
from datetime import date

import pytest

from tests.server.in_process import in_process
from tests.support.databases import is_citus
from tests.support.servers import OPERATOR_TOKEN, TRUETALLY, clean_environment, row, sql
from truetally_server.api.permissions import TeamCaller
from truetally_server.api.routes import checks as routes
from truetally_server.ops.integrity import checking, drift
from truetally_server.ops.integrity.sampling import sample_integrity
from truetally_server.tenants.credentials import SCOPES_OF_ROLE, Credential
from truetally_server.usage.totals.rollup import roll_up

DAMAGES = [
    "UPDATE period_totals SET gross_saved_tokens = gross_saved_tokens + 7 WHERE member_id = 0",
    "UPDATE period_totals SET cost_nanos = 1 WHERE member_id <> 0",
    "UPDATE period_totals SET period = period + 1",
    "UPDATE daily_totals SET hole_rows = 3 WHERE grain = 'member'",
    "UPDATE daily_totals SET day = day - 200 WHERE grain = 'op'",
    "DELETE FROM daily_totals WHERE grain = 'all'",
    "DELETE FROM period_totals",
]


@pytest.fixture
def app(database_url):
    with in_process(database_url) as app:
        yield app


@pytest.fixture(params=["whole periods", "a day a call"])
def team(app, request, monkeypatch):
    """Rows in two periods, some of them not rolled up yet."""
    if request.param == "a day a call":
        monkeypatch.setattr(checking, "PIECE_ROWS", 1)
        monkeypatch.setattr(routes, "BUDGET_SECONDS", 0)
    team = app.new_team()
    days = ("2026-12-05", "2026-12-31", "2027-01-01", "2027-01-09")
    for _ in range(2):
        app.job(roll_up)
        for member in ("dev-1", None):
            rows = (row(ts=f"{day}T10:00:00Z", member=member, model="gpt-5") for day in days)
            app.ingest(team, *rows)
    return team


def figures(app, team):
    days = date(2020, 1, 1), date(2030, 1, 1)
    groupings = (["day,member"], ["member"], ["day,op"], ["model,op"])
    return [app.usage(team, *days, by) for by in groupings] + [
        app.quota(team, at, member)
        for at in (date(2026, 12, 1), None)
        for member in (None, "dev-1")
    ]


def sampled(app):
    return app.sql("SELECT drifted_cells FROM integrity_samples")[0][0]


def test_each_kind_of_damage_is_found_and_repaired(app, team):
    before = figures(app, team)
    assert app.check(team) == 0
    for damage in DAMAGES:
        app.sql(damage)
        found = app.check(team)
        assert found == sampled(app) > 0, damage
        assert figures(app, team) != before
        assert app.check(team, repair=True) == found
        assert sampled(app) == app.check(team) == 0
        assert figures(app, team) == before


def test_a_lost_row_shows_in_its_day_and_its_period(app, team):
    app.job(roll_up)
    app.sql("DELETE FROM booked_rows WHERE day = '2026-12-05' AND member_id IS NULL")
    # Eight grains of that day, and the team's own sums for the period.
    assert app.check(team) == app.check(team, repair=True) == 9
    assert app.quota(team, date(2026, 12, 5)).used == 6 * 400


def test_repairs_voids_rollups_and_ingest_can_all_run_at_once(app, team, database_url):
    app.sql(DAMAGES[0])
    app.sql(DAMAGES[3])
    damaged = app.check(team)

    async def write():
        for _ in range(15):
            rows = [row(member="dev-1"), row()]
            await app.ingesting(team, rows)
            void = app.voiding(team, rows[0]["request_id"])
            await asyncio.gather(void, app.running(roll_up))

    async def repair():
        return sum([await app.checking(team, repair=True) for _ in range(4)])

    async def together():
        return await asyncio.gather(repair(), repair(), write(), write())

    first, second, *_ = app.run(together())
    assert first + second == damaged
    assert app.check(team) == 0
    assert app.quota(team).used == (8 + 30) * 400
    if is_citus(database_url):
        # Each task has its own snapshot, a race that the calls above lose only now and then.
        days = date(2027, 1, 1), date(2027, 2, 1)
        plan = [line for (line,) in app.sql(f"EXPLAIN {drift._DAILY_DRIFT}", team.id, *days)]
        assert [line.strip() for line in plan if "Task Count" in line] == ["Task Count: 1"]


def test_a_sample_finds_drift_and_sound_days_do_not_clear_it(app, team, monkeypatch):
    monkeypatch.setattr("truetally_server.ops.integrity.sampling.TEAM_BUDGET_SECONDS", 0)
    app.sql("UPDATE daily_totals SET hole_rows = 1 WHERE day = '2026-12-31' AND grain = 'op'")
    seen = []
    for _ in range(12):
        app.job(sample_integrity)
        seen.append(sampled(app))
    assert seen == sorted(seen)
    assert seen[-1] == 1
    app.check(team, repair=True)
    assert sampled(app) == 0


def test_the_command_reports_drift_and_repairs_it(start_server):
    server = start_server()
    sound, team = server.new_team(), server.new_team()
    team.send(row(member="dev-1"))
    sql(server.database_url, DAMAGES[0])
    sound.send(row())

    def check(*arguments, key=OPERATOR_TOKEN):
        environment = clean_environment(url=server.url, key=key)
        command = [TRUETALLY, "check", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    assert check(sound.name).returncode == 0
    assert check(team.name, key=team.new_key("admin")).returncode == 3
    assert check("no-such-team").returncode == 4
    assert "gross_saved_tokens +7" in check(team.name).stdout
    found = check("--json")
    report = json.loads(found.stdout)
    assert (found.returncode, report["teams"], report["drifted_cells"]) == (1, 2, 1)
    assert report["drifted"][0]["team"] == team.name
    repaired = check("--repair")
    assert (repaired.returncode, "Repaired 1 cell." in repaired.stdout) == (0, True)
    assert team.quota()["used"] == 400
    entry = team.ok("GET", "/audit")["items"][0]
    assert entry["action"] == "totals.repaired"
    assert entry["changes"] == {"drifted_cells": {"old": 1, "new": 0}}
    assert entry["details"]["first_cells"][0]["excess"] == {"gross_saved_tokens": 7}


def test_a_viewers_check_reports_drift_but_cannot_put_off_the_sample(app):
    team = app.new_team()
    app.ingest(team, row())
    viewer = TeamCaller(app.service, Credential("op_1", SCOPES_OF_ROLE["viewer"]), team)
    app.job(sample_integrity)
    before = app.sql("TABLE integrity_samples")
    app.now += 60
    app.run(routes.check_totals(viewer, checking.NewCheck(cursor="2028-01-01")))
    assert app.sql("TABLE integrity_samples") == before
    app.sql(DAMAGES[0])
    assert app.run(routes.check_totals(viewer, checking.NewCheck())).drifted_cells == 1
    assert sampled(app) == 1
