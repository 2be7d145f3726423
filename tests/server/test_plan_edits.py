"""Edits of a plan that a crash cuts short. The clock starts on 10 January 2027."""

import random

import pytest

from tests.server.in_process import in_process, seconds
from tests.server.test_terms_over_time import CONTRACT, close_on, code_of, put, terms, use
from truetally_server.billing.statements import closing
from truetally_server.limits import plan_edits, plans
from truetally_server.platform.errors import Problem

DAY = 86_400


@pytest.fixture
def app(database_url):
    with in_process(database_url) as app:
        app.request("PUT", "/v1/plans/free", {"included": 100})
        app.request("PUT", "/v1/plans/pro", CONTRACT)
        yield app


async def edit_and_crash(app, name, **fields):
    """Store an edit, and stop before it reaches any team."""

    async def crash(*_):
        raise Problem(503, "crashed", "")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plans, "apply_plan_edits", crash)
        with pytest.raises(Problem) as crashed:
            await app.requesting("PUT", f"/v1/plans/{name}", fields)
    assert crashed.value.code == "crashed"


def statement(app, team, number):
    return app.request("GET", f"/v1/teams/{team.name}/statements/{number}")


def test_an_edit_that_is_cut_short_is_finished_once_for_each_team(app, monkeypatch):
    teams = [app.new_team(plan="pro") for _ in range(3)]
    apply_to = plan_edits._apply_to

    async def apply_and_crash(*arguments):
        await apply_to(*arguments)
        raise Problem(503, "crashed", "")

    with monkeypatch.context() as patch:
        patch.setattr(plan_edits, "_TEAMS_AT_ONCE", 2)
        patch.setattr(plan_edits, "_apply_to", apply_and_crash)
        assert code_of(app.request, "PUT", "/v1/plans/pro", {"included": 7}) == "crashed"
    assert [len(terms(app, team)[3]) for team in teams] == [1, 1, 0]
    app.job(plan_edits.finish_plan_edits)
    assert [terms(app, team)[3] for team in teams] == [["2027-02-01"]] * 3
    assert app.sql("SELECT count(*) FROM team_changes") == [(6,)]
    app.now = seconds("2027-02-01T00:00Z")
    assert [app.quota(team).limit for team in teams] == [7] * 3


@pytest.mark.parametrize("job_runs_first", [True, False])
def test_after_a_restart_in_a_later_period_an_edit_counts_from_when_it_was_made(
    database_url, job_runs_first
):
    with in_process(database_url) as app:
        app.request("PUT", "/v1/plans/pro", CONTRACT)
        team = app.new_team(plan="pro", effective="2027-01-01")
        app.now = seconds("2027-01-31T23:59Z")
        app.run(edit_and_crash(app, "pro", charges={"fee_usd": 50}))
    with in_process(database_url) as app:
        app.now = seconds("2027-03-05T12:00Z")
        if job_runs_first:
            app.job(plan_edits.finish_plan_edits)
        close_on(app, "2027-03-05")
        january, february = (statement(app, team, number) for number in (1, 2))
        assert (january["amount_due_usd"], february["amount_due_usd"]) == ("31.00", "50.00")
        assert [each["made_on"] for each in february["changes"]] == ["2027-01-31"]


def test_a_draft_is_not_stored_if_an_edit_of_its_period_turns_up_meanwhile(app, monkeypatch):
    team = app.new_team(plan="free")
    use(app, team, 400)
    read_drafts = closing.read_drafts

    async def read_and_edit(*arguments):
        drafts = await read_drafts(*arguments)
        now, app.now = app.now, seconds("2027-01-31T23:59Z")
        await edit_and_crash(app, "free", included=300)
        app.now = now
        return drafts

    with monkeypatch.context() as patch:
        patch.setattr(closing, "read_drafts", read_and_edit)
        close_on(app, "2027-02-05")
    assert app.statements(team) == []
    close_on(app, "2027-02-05")
    assert statement(app, team, 1)["overage"] == 100


def test_a_limit_that_comes_late_has_counted_the_period_in_which_it_was_made(app):
    team = app.new_team(plan="free")
    use(app, team, 400)
    daily = {"name": "daily", "meter": "requests", "window": "day", "amount": 5}
    app.run(edit_and_crash(app, "free", limits=[daily]))
    app.now = seconds("2027-02-02T00:00Z")
    app.job(plan_edits.finish_plan_edits)
    quota = app.request("GET", f"/v1/teams/{team.name}/quota", at="2027-01-10")
    assert ([each["used"] for each in quota["limits"]], app.check(team)) == ([1], 0)


def test_a_top_up_is_in_the_meter_of_an_edit_that_was_cut_short(app):
    team = app.new_team(plan="free")
    app.run(edit_and_crash(app, "free", meter="requests", included=5))
    app.request("POST", f"/v1/teams/{team.name}/top-ups", {"amount": 2})
    assert (app.quota(team).meter, app.quota(team).limit) == ("requests", 7)


@pytest.mark.parametrize("seed", range(3))
def test_a_team_is_billed_alike_whether_or_not_edits_were_cut_short(app, seed):
    chance = random.Random(seed)
    for name in ("whole-0", "whole-1", "cut-0", "cut-1"):
        app.request("PUT", f"/v1/plans/{name}", CONTRACT)
    teams = {kind: app.new_team(plan=f"{kind}-0") for kind in ("whole", "cut")}
    for step in range(1, 11):
        app.now += chance.randrange(20) * DAY
        number = chance.randrange(2)
        if chance.random() < 0.7:
            edit = {"included": step, "charges": chance.choice([None, {"fee_usd": step}])}
            app.request("PUT", f"/v1/plans/whole-{number}", edit)
            app.run(edit_and_crash(app, f"cut-{number}", **edit))
        else:
            effective = chance.choice([None, "next_period"])
            for kind, team in teams.items():
                put(app, team, plan=f"{kind}-{number}", seats=step, effective=effective)
    close_on(app, "2027-09-05")
    whole, cut = (
        [
            [statement(app, team, number)[name] for name in ("lines", "limit", "changes")]
            for number in range(1, 9)
        ]
        for team in teams.values()
    )
    assert str(cut).replace("cut-", "whole-") == str(whole)
