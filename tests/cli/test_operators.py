"""`truetally operator`, keys that expire, and the audit log in words."""

import secrets
from datetime import UTC, datetime, timedelta

import pytest

from tests.cli.test_admin_commands import runner_for


@pytest.fixture
def run(server):
    return runner_for(server)


def line_of(text, word):
    return next(" ".join(line.split()) for line in text.splitlines() if word in line)


def test_an_operator_is_made_rotated_and_revoked_by_name(run, team):
    name = f"Zoë {secrets.token_hex(4)}"
    token = run(f"operator create '{name}' --role viewer --expires 2d").strip()
    assert team.name in run(f"team show {team.name}", token)
    assert "A viewer can only read" in run(f"team set {team.name} --seats 2", token, code=3)
    assert " soon " in line_of(run("operator list", token), name)

    second = run(f"operator rotate '{name.upper()}' --expires never").strip()
    assert line_of(run("operator list", token), name).startswith(f"{name} viewer never")
    third = run(f"operator rotate '{name}' --overlap 0").strip()
    assert "The token expired at" in run("team list", second, code=3)

    assert third not in run(f"operator revoke {third}", code=4)
    run(f"operator revoke '{name}'")
    run("team list", third, code=3)
    assert line_of(run("operator list"), name) == f"{name} viewer revoked"


def test_keys_that_soon_expire_are_marked(run, team):
    soon = run(f"key create {team.name} --expires 12h --json")
    left = datetime.fromisoformat(soon["expires_at"]) - datetime.now(UTC)
    assert timedelta(hours=11) < left <= timedelta(hours=12)
    late = run(f"key create {team.name} --expires 2999-06-30 --json")
    assert late["expires_at"] == "2999-06-30T00:00:00Z"
    listed = run(f"key list {team.name}")
    assert ["soon" in line_of(listed, key["id"]) for key in (soon, late)] == [True, False]
    expiring = run("key expiring")
    assert line_of(expiring, soon["id"]).startswith(team.name)
    assert late["id"] not in expiring
    assert "is not like 90d" in run(f"key create {team.name} --expires 3months", code=2)
    assert "must be in the future" in run(f"key create {team.name} --expires 2020-01-01", code=2)


def test_the_audit_log_says_who_changed_what_from_what_to_what(run, team):
    name = f"ana-{secrets.token_hex(4)}"
    token = run(f"operator create {name} --role owner").strip()
    run(f"team set {team.name} --seats 1200", token)
    admin = run(f"key create {team.name} --scope admin --label Office --json")
    run(f"team cap {team.name} dev-1 5k", admin["key"])
    run(f"receipt {team.name}", token)
    shown = " ".join(run(f"audit {team.name} --only changes").split())
    assert f"by {name} seats: 1 -> 1,200" in shown
    assert f'by key "Office" ({admin["id"]}) member dev-1 cap: none -> 5,000' in shown
    assert "receipt.issued" not in shown
    assert f"receipt.issued for {team.name} by {name}" in run(f"audit {team.name} --only access")
