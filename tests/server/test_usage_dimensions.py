import random
import tracemalloc

import pytest

from tests.server.in_process import in_process
from tests.support.servers import row
from tests.support.tagged_rows import (
    DAYS,
    NOON,
    VALUES,
    core_groups,
    core_totals,
    groups_of,
    matching,
    some_filters,
    tagged_rows,
)
from truetally_server.platform.errors import Problem
from truetally_server.usage.days import day_range
from truetally_server.usage.reports import all_teams
from truetally_server.usage.reports.answer import MAX_GROUPS, json_chunks
from truetally_server.usage.reports.report import team_report
from truetally_server.usage.rows.label_sets import MAX_TAG_NAMES, MAX_VALUES
from truetally_server.usage.totals.rollup import roll_up


@pytest.fixture
def app(database_url):
    with in_process(database_url, rate_limit_rows_per_minute=10**6) as running:
        yield running


def usage(app, team, group_by="", **filters):
    path = f"/v1/teams/{team.name}/usage" if team else "/v1/usage"
    return app.request("GET", path, group_by=group_by, **DAYS, **filters)


def compare(app, chance, team, rows, questions):
    dimensions = ["day", *VALUES, *([] if team else ["team"])]
    asked = [([name], {}) for name in dimensions]
    asked += [(["model", name], {}) for name in ("member", "tag.repo")]
    for name in ("day", "model"):
        asked += [([name], {"tag.repo": value}) for value in ("shop", "(none)")]
    for _ in range(questions):
        names = chance.sample(dimensions, chance.randrange(1, 4))
        asked.append((names, some_filters(chance, chance.randrange(3))))
    for names, filters in asked:
        answer, wanted = usage(app, team, ",".join(names), **filters), matching(rows, filters)
        assert groups_of(answer) == core_groups(wanted, names), (names, filters)
        assert answer["totals"] == core_totals(wanted), (names, filters)


def test_answers_equal_the_cores_across_a_rollup_a_void_and_a_check(app):
    chance, team = random.Random(13), app.new_team()
    rows = tagged_rows(chance, 200)
    app.ingest(team, *rows[:100])
    compare(app, chance, team, rows[:100], 10)
    app.job(roll_up)
    app.ingest(team, *rows[100:])
    compare(app, chance, team, rows, 20)
    app.run(app.voiding(team, *(each["request_id"] for each in rows[::2])))
    assert app.check(team) == 0
    app.sql("UPDATE daily_totals SET cost_nanos = cost_nanos + 1 WHERE grain = 'tag.repo'")
    assert app.check(team, repair=True) > 0
    compare(app, chance, team, rows[1::2], 20)


def test_all_teams_add_up_to_the_cores_sums(app, monkeypatch):
    monkeypatch.setattr(all_teams, "TEAMS_AT_ONCE", 2)
    chance, rows = random.Random(14), []
    for anchor_day in (1, 19, 20, 31, 1):
        team, own = app.new_team(anchor_day=anchor_day), tagged_rows(chance, 40)
        app.ingest(team, *own[:20])
        app.job(roll_up)
        app.ingest(team, *own[20:])
        rows += [each | {"team": team.name} for each in own]
    compare(app, chance, None, rows, 25)
    assert usage(app, None, team_=team.name)["totals"] == core_totals(own)


def test_each_team_is_reported_over_its_own_period(app):
    assert app.request("GET", "/v1/usage", group_by="team")["groups"] == []
    teams = [app.new_team(), app.new_team(anchor_day=15, timezone="Pacific/Kiritimati")]
    for team in teams:
        times = ("2026-12-14T09:59:00Z", "2026-12-14T10:00:00Z", "2027-01-02T00:00:00Z")
        app.ingest(team, *(row(ts=ts, op="trim") for ts in times))
    for narrowed in ({}, {"op": "trim"}):
        answer = app.request("GET", "/v1/usage", group_by="team", **narrowed)
        found = {
            g["key"]["team"]: (g["from"], g["to"], g["totals"]["rows"]) for g in answer["groups"]
        }
        assert found == {
            teams[0].name: ("2027-01-01", "2027-02-01", 1),
            teams[1].name: ("2026-12-15", "2027-01-15", 2),
        }
        assert (answer["from"], answer["to"]) == ("2026-12-15", "2027-02-01")
        assert app.request("GET", "/v1/usage", **narrowed)["totals"] == answer["totals"]


@pytest.mark.parametrize("name", ["model", "tag.run"])
def test_values_past_the_limit_are_grouped_and_can_still_be_found(app, name):
    def rows(numbers):
        fields = (
            {"model": f"v{n}"} if name == "model" else {"tags": {"run": f"v{n}"}} for n in numbers
        )
        return [row(ts=NOON, op="trim", **each) for each in fields]

    def count(team, value, group_by=""):
        return usage(app, team, group_by, **{name: value})["totals"]["rows"]

    team = app.new_team()
    app.ingest(team, *rows(range(MAX_VALUES)))
    app.ingest(team, *rows([0, 5000, 5000, 5001]))
    for _ in range(2):
        found = groups_of(usage(app, team, name))
        assert len(found) == MAX_VALUES + 1
        assert (found["v0",]["rows"], found["(other)",]["rows"]) == (2, 3)
        for scope in (team, None):
            assert [count(scope, value) for value in ("v0", "v5000", "(other)", "v")] == [
                2,
                2,
                3,
                0,
            ]
        assert list(groups_of(usage(app, team, f"{name},op", **{name: "v5001"}))) == [
            ("v5001", "trim")
        ]
        app.job(roll_up)
    void = {"where": {name: "v5000"}, "reason": "A test"}
    assert app.request("POST", f"/v1/teams/{team.name}/voids", void)["voided"] == 2
    assert [count(team, value) for value in ("v5000", "(other)")] == [0, 1]
    assert app.check(team) == 0


def test_tag_names_past_the_limit_have_one_group(app):
    team = app.new_team()
    app.ingest(team, *(row(ts=NOON, tags={f"n{n}": "a"}) for n in range(MAX_TAG_NAMES)))
    app.ingest(team, row(ts=NOON, tags={"late": "a", "n0": "b"}), row(ts=NOON, tags={"late": "b"}))
    app.job(roll_up)
    found = {key: totals["rows"] for key, totals in groups_of(usage(app, team, "tag.late")).items()}
    assert found == {("(other)",): 2, (None,): MAX_TAG_NAMES}
    assert list(groups_of(usage(app, team, "tag.n0", **{"tag.late": "a"}))) == [("b",)]


def test_the_largest_answer_takes_little_memory(app):
    team = app.new_team()
    rows = [
        row(
            ts=NOON,
            member=f"dev-{n % 200}",
            model="gpt-5",
            op=f"op-{n // 200}",
            billed_output_tokens=999,
            billed_cache_read_tokens=300,
        )
        for n in range(MAX_GROUPS + 1)
    ]
    for first in range(0, MAX_GROUPS, 5000):
        app.ingest(team, *rows[first : first + 5000])

    async def groups():
        days = day_range(team, None, None, NOON)
        report = await team_report(
            app.service.database, app.service.teams, team, days, ["member,op"]
        )
        return sum([chunk.count(b'"key"') async for chunk in json_chunks(report)])

    tracemalloc.start()
    try:
        assert app.run(groups()) == MAX_GROUPS
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 25 * 2**20
    app.ingest(team, rows[-1])
    with pytest.raises(Problem, match="over 20000 groups"):
        usage(app, team, "member,op")
