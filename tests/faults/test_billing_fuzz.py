"""Plans, terms and statements, each with an odd value somewhere."""

import json
from contextlib import suppress

import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.faults.damage import assert_each_is_handled
from tests.server.in_process import in_process, seconds
from tests.support.servers import row
from truetally_cli.main import main
from truetally_core.receipts import signing
from truetally_core.receipts.statement_bounds import check_bounds
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.platform.errors import Problem

KEY = Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
JANUARY, FEBRUARY, MARCH = (seconds(f"2027-0{month}-10T12:00Z") for month in (1, 2, 3))
_LIMIT = {"name": "opus", "meter": "cost_usd", "window": "day", "amount": "25", "per": "member"}
_FEES = {"fee_usd": "30", "seat_fee_usd": "10", "savings_percent": 20}
PLAN = {
    "meter": "saved_tokens",
    "included": 100,
    "per_seat": 10,
    "member_cap": 50,
    "enforcement": "hard",
    "thresholds": [80],
    "limits": [_LIMIT | {"models": ["*opus*"], "enforcement": "hard"}],
    "charges": _FEES | {"overage_usd": "2", "overage_per": 100},
}
TERMS = {"plan": "pro", "seats": 2, "status": "active", "effective": "2027-01-05"}
TERMS |= {"timezone": "Europe/Paris", "anchor_day": 1, "stripe_customer": "cus_1"}
TOP_UP = {"amount": 50, "day": "2027-01-20", "expires": "2027-06-01", "note": "A", "id": "a"}


@pytest.fixture
def app(database_url):
    with in_process(database_url, signing_key=signing.private_key_text(KEY)) as running:
        running.now = JANUARY
        running.request("PUT", "/v1/plans/pro", PLAN)
        yield running


def send_a_row(app, team, **fields):
    report = app.ingest(team, row(member="ana", model="claude-opus-4-8", **fields))
    assert report.accepted == 1


@pytest.mark.parametrize("part", ["plan", "terms", "top_up"])
def test_terms_are_refused_or_give_a_statement_that_holds(app, part):
    sound = {"plan": PLAN, "terms": TERMS, "top_up": TOP_UP}
    teams = []

    def check(body):
        name = f"team-{len(teams)}"
        given = sound | {"terms": TERMS | {"plan": name}}
        calls = {
            "plan": ("PUT", f"/v1/plans/{name}"),
            "terms": ("PUT", f"/v1/teams/{name}"),
            "top_up": ("POST", f"/v1/teams/{name}/top-ups"),
        }
        for each, call in calls.items():
            try:
                app.request(*call, body if each == part else given[each])
            except Problem as problem:
                if problem.status >= 500:
                    raise
                if each == part:
                    return False
        teams.append(team := app.run(app.service.teams.named(name)))
        send_a_row(app, team)
        app.request("GET", f"/v1/teams/{name}/quota", member="ana")
        app.request("GET", f"/v1/teams/{name}/bill")
        return True

    assert assert_each_is_handled(check, sound[part], 40) == {True, False}
    app.request("GET", "/v1/quotas")
    app.now = FEBRUARY + 10 * 86_400
    app.job(close_due_periods)
    for team in teams:
        statement = app.request("GET", f"/v1/teams/{team.name}/statements/1")
        check_bounds(statement)
        assert app.recount(team, statement) == set()


@pytest.fixture
def documents(app):
    """A statement with every kind of line, a draw and an adjustment, and its exported rows."""
    team = app.new_team(**TERMS)
    path = f"/v1/teams/{team.name}"
    app.request("POST", f"{path}/top-ups", TOP_UP)
    app.now = FEBRUARY
    app.job(close_due_periods)
    app.request("PUT", path, {"seats": 3})
    send_a_row(app, team, ts=JANUARY, counterfactual_input_tokens=630)
    send_a_row(app, team, tags={"repo": "shop"}, units={"web_searches": 1})
    app.request("POST", f"{path}/top-ups", {"amount": 5})
    app.now = MARCH
    app.job(close_due_periods)
    statement = app.request("GET", f"{path}/statements/2")
    asked = {name: statement[name] for name in ("from", "to", "as_of")}
    return statement, app.request("GET", f"{path}/export", **asked)


@pytest.fixture
def holds(tmp_path):
    """Return whether `truetally verify` passes a statement and one row. It must not crash."""

    def verify(statement, line):
        (tmp_path / "statement.json").write_text(json.dumps(statement))
        (tmp_path / "rows.jsonl").write_text(json.dumps(line))
        files = [f"{tmp_path}/statement.json", "--rows", f"{tmp_path}/rows.jsonl"]
        key = signing.public_key_text(KEY.public_key())
        arguments = ["verify", *files, "--public-key", key]
        return CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0

    return verify


def is_same(one, other):
    """In JSON, 0 is the same as -0.0 and differs from false."""
    with suppress(ValueError):
        return signing.canonical(one) == signing.canonical(other)
    return False


def test_no_edit_of_a_statement_or_its_row_passes_and_no_signer_crashes_verify(documents, holds):
    statement, line = documents

    def check_edit(edited):
        assert holds(edited, line) == is_same(edited, statement)
        return True

    def check_row(edited):
        # Names are not signed, and a spreadsheet may drop an empty cell or change a flag's type.
        changed = {name for name, value in line.items() if value and edited.get(name) != value}
        assert not (holds(statement, edited) and changed - {"member"})
        return True

    def check_signed(edited):
        try:
            signed = signing.sign({k: v for k, v in edited.items() if k != "signature"}, KEY)
        except ValueError:
            return False  # It has no canonical form.
        is_passed = holds(signed, line)
        assert not is_passed or edited["amount_due_usd"] == statement["amount_due_usd"]
        return is_passed

    assert_each_is_handled(check_edit, statement, 50)
    assert_each_is_handled(check_row, line, 100)
    assert assert_each_is_handled(check_signed, statement, 200) == {True, False}
