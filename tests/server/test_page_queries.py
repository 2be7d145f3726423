"""The queries behind the console's tables agree with the rows, and with quotas."""

import random
from datetime import date
from decimal import Decimal

import pytest

from tests.server.in_process import in_process
from tests.support.servers import row
from truetally_core.periods import Period
from truetally_server.limits.fullest_members import fullest_members
from truetally_server.usage.reports import newest_rows as newest
from truetally_server.usage.reports import ranking
from truetally_server.usage.reports.figures import FIGURE_NAMES
from truetally_server.usage.reports.filtered import filter_rows
from truetally_server.usage.totals.rollup import roll_up

JANUARY = Period(date(2027, 1, 1), date(2027, 2, 1))
EACH = {"name": "each", "meter": "requests", "window": "week", "per": "member", "amount": 30}
PLAN = {"member_cap": 9000, "enforcement": "hard", "limits": [EACH | {"enforcement": "hard"}]}
MEMBERS = ["ana", "bo", "cy", "dee"]
FILTERS = [
    (None, {}),
    ("ana", {}),
    ("rare", {}),
    ("unknown", {}),
    (None, {"model": "gpt-5"}),
    (None, {"tag.repo": "(none)"}),
    (None, {"tag.repo": "rare"}),
    ("bo", {"tag.repo": "shop"}),
    (None, {"model": "gpt-5", "tag.repo": "shop"}),
]


def random_row(chance, day):
    return row(
        ts=f"2027-01-{day:02}T0{chance.randrange(3)}:00:00Z",
        member=chance.choice([*MEMBERS, None]),
        model=chance.choice(["gpt-5", "claude-sonnet-4-6", "new-model-x"]),
        tags=chance.choice([None, {"repo": "shop"}, {"repo": "docs"}]),
        counterfactual_input_tokens=chance.choice([None, 500, 1000, 2000]),
        billed_cache_read_tokens=chance.randrange(100),
        estimated=chance.random() < 0.1,
        fail_open=chance.random() < 0.2,
    )


@pytest.fixture(scope="module")
def filled(databases):
    """The service, a team, and its rows from the oldest on. The last commit is not rolled up."""
    chance, sent = random.Random(1), []
    with databases.new() as url, in_process(url) as app:
        app.request("PUT", "/v1/plans/capped", PLAN)
        app.request("PUT", "/v1/teams/acme", {"plan": "capped"})
        for member, cap in (("ana", 10**6), ("idle", 0)):
            app.request("PUT", f"/v1/teams/acme/members/{member}", {"cap": cap})
        team = app.run(app.service.teams.named("acme"))
        for commit in range(8):
            app.job(roll_up)
            rows = [random_row(chance, chance.randrange(2, 10)) for _ in range(30)]
            if commit == 3:
                rows.append(random_row(chance, 1) | {"member": "rare", "tags": {"repo": "rare"}})
            app.ingest(team, *rows)
            sent += [
                (each["ts"][:10], commit, each["ts"], each["request_id"], each) for each in rows
            ]
        yield app, team, [each for *_, each in sorted(sent)]


def matching(sent, member, labels):
    def values(each):
        return {"model": each["model"], "tag.repo": (each["tags"] or {}).get("repo", "(none)")}

    return [
        each
        for each in sent
        if member in (None, each["member"]) and labels.items() <= values(each).items()
    ]


@pytest.mark.parametrize(("member", "labels"), FILTERS)
def test_pages_of_rows_hold_each_match_once_and_in_order(filled, monkeypatch, member, labels):
    app, team, sent = filled
    for name in ("SCAN_ROWS", "SCAN_ROWS_BY_LABEL"):
        monkeypatch.setattr(newest, name, 25)
    rows = app.run(filter_rows(app.service.teams, team, member, labels))
    pages, position = [], newest.Position(date(2027, 2, 1))
    while position:
        start = newest.Position.of(str(position))
        lines, position = app.run(newest.newest_rows(app.service.database, rows, start, 3))
        pages.append([line.request_id for line in lines])
    expected = [each["request_id"] for each in reversed(matching(sent, member, labels))]
    assert [name for page in pages for name in page] == expected
    assert pages[0] == expected if len(expected) < 2 else pages[0]


@pytest.mark.parametrize(("member", "labels"), [FILTERS[0], FILTERS[1], FILTERS[4]])
@pytest.mark.parametrize("dimension", ["member", "model"])
def test_groups_sort_as_their_figures_do(filled, member, labels, dimension):
    app, team, sent = filled
    rows = app.run(filter_rows(app.service.teams, team, member, labels))
    wanted = matching(sent, member, labels)
    for name in FIGURE_NAMES:
        ranked = app.run(
            ranking.rank_groups(app.service.database, rows, JANUARY, dimension, name, limit=50)
        )
        values = [getattr(figures, name) for _, figures in ranked.groups]
        assert values == sorted(values, key=lambda each: (each is None, -Decimal(each or 0))), name
    assert ranked.count == len({each[dimension] for each in wanted})
    for value, figures in ranked.groups:
        count = sum(each[dimension] == value for each in wanted)
        assert figures.rows + figures.estimated.rows == count


def test_only_a_labels_filter_on_many_totals_is_slow_to_break_down(filled, monkeypatch):
    app, team, _ = filled

    def is_quick(member, labels):
        rows = app.run(filter_rows(app.service.teams, team, member, labels))
        return app.run(ranking.breaks_down_quickly(app.service.database, rows, JANUARY))

    assert is_quick(None, {"model": "gpt-5"})
    monkeypatch.setattr(ranking, "QUICK_CELLS", 10)
    assert not is_quick(None, {"model": "gpt-5"})
    assert is_quick("ana", {"model": "gpt-5"})
    assert is_quick(None, {})


def test_the_fullest_members_stand_as_their_quotas_do(filled):
    app, team, _ = filled
    cap, each = app.run(fullest_members(app.service.database, team, None, app.now, 50))
    assert {standing.member for standing in cap.fullest} == {*MEMBERS, "rare", "idle"}
    for limit, name in ((cap, "member_cap"), (each, "each")):
        assert 0 < limit.reached < len(limit.fullest)
        for place, standing in enumerate(limit.fullest):
            quota = app.quota(team, member=standing.member)
            shown = quota if limit is cap else quota.limits[0]
            assert (standing.used, standing.limit) == (shown.used, shown.limit)
            assert (place < limit.reached) == (name in quota.blocked_by) != standing.allowed
