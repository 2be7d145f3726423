import json
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import truetally
from tests.support.servers import (
    OPERATOR_TOKEN,
    SAMPLES,
    TRUETALLY,
    clean_environment,
    row,
    sql,
)
from tests.support.strategies import row_fields
from truetally_cli.connection import Api
from truetally_cli.ledgers import reader
from truetally_cli.ledgers.files import LedgerFile
from truetally_cli.reconciling import days
from truetally_cli.reconciling.comparison import reconcile
from truetally_cli.reconciling.sources import Source
from truetally_core.reconciliation import fingerprint
from truetally_core.rows import parse_row

DAY = 86_400


def dated(day, **fields):
    return row(ts=f"2026-03-{day:02}T12:00:00Z", **fields)


@pytest.fixture
def write(tmp_path):
    def write(*rows):
        (tmp_path / "rows.jsonl").write_text("".join(json.dumps(each) + "\n" for each in rows))
        return tmp_path / "rows.jsonl"

    return write


def run(team, *arguments, key=None, home=None, **options):
    environment = clean_environment(url=team.server.url, key=key or team.key, home=home)
    command = [TRUETALLY, "reconcile", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, **options)


def reconciled(team, *arguments, exits=0, **options):
    """The report, with `found`: the rows of each kind of difference, and its effect on savings."""
    done = run(team, "--json", *arguments, **options)
    assert done.returncode == exits, done.stdout + done.stderr
    report = json.loads(done.stdout)
    found = {d["kind"]: (d["rows"], d["effect"]["saved_tokens"]) for d in report["differences"]}
    return report | {"found": found}


def test_only_days_that_differ_are_compared_by_id_and_missing_rows_are_shipped(server, write):
    team = server.new_team(timezone="Pacific/Kiritimati")
    rows = [dated(day, member=member) for day in (1, 2, 3) for member in ("dev-1", None)]
    team.send(*rows[:-1])
    file = write(*rows, rows[0])
    dry = reconciled(team, "--dry-run", file, exits=1)
    assert (dry["days"], dry["days_compared_by_id"], dry["found"]) == (3, 1, {"missing": (1, -400)})
    assert dry["differences"][0]["examples"] == [{"request_id": rows[-1]["request_id"]}]
    assert reconciled(team, file)["found"] == {"shipped": (1, 0)}
    again = reconciled(team, file)
    assert (again["days_compared_by_id"], again["found"]) == (0, {})
    assert (again["from"], again["to"]) == ("2026-03-02", "2026-03-05")
    assert again["local"]["saved_tokens"] == again["metered"]["saved_tokens"] == 2400


def test_a_day_that_grows_after_it_was_confirmed_is_compared_again(team, write, monkeypatch):
    monkeypatch.setattr(days, "ASK_EVERY_ROWS", 1)
    monkeypatch.setattr(reader, "BLOCK_BYTES", 200)
    rows = [row(ts=1_770_000_000 + n * DAY) for n in range(40)]
    # The first day gets a missing row late. The second gets a stored one, after a missing one.
    late = [row(ts=each["ts"]) for each in rows[:2]]
    team.send(rows[0], *rows[2:], late[1], *(row(ts=rows[1]["ts"]) for _ in range(2)))
    sources = [Source(LedgerFile.at(write(*rows, *late)), None)]
    with closing(Api(team.server.url, team.key)) as api:
        for _ in range(2):
            report = reconcile(api, team.name, sources, False, print)
            assert (report.days, report.days_compared_by_id) == (40, 2)
            found = {each.kind: each.rows for each in report.differences}
            assert found == {"missing": 2, "not_in_ledger": 2}
            # Now all at the end, which is more days than one request takes.
            monkeypatch.undo()


def test_every_difference_is_explained(team, write):
    voided, changed, moved, timeless = dated(1), dated(2), dated(3), row()
    elsewhere = dated(1, billed_input_tokens=1)
    team.send(voided, changed, moved | {"ts": "2026-02-20T00:00:00Z"}, timeless, elsewhere)
    team.ok("POST", "/voids", {"request_ids": [voided["request_id"]], "reason": "A test"})
    bad_times = row(ts=1), row(ts="0001-01-01T00:00:00Z"), row(ts=time.time() + 9 * DAY)
    changed |= {"billed_input_tokens": 700}
    file = write(voided, changed, moved, timeless, *bad_times, row(ts=time.time() + DAY / 2))
    report = reconciled(team, file, exits=1)
    assert report["found"] == {
        "shipped": (1, 0),
        "other_day": (1, 0),
        "conflict": (1, 100),
        "rejected": (1, -400),
        "too_old": (2, -800),
        "voided": (1, -400),
        "not_in_ledger": (1, 999),
    }
    assert "billed_input_tokens is 700 here and 600 there" in run(team, file).stdout


def test_other_machines_rows_and_purged_days_are_no_error(team, write):
    rows = [row(ts="2026-02-10T00:00:00Z"), dated(5)]
    team.send(*rows, dated(5))
    mark = """
        UPDATE team_state SET purged_before = '2026-03-01', version = version + 1
        WHERE team_id = (SELECT id FROM teams WHERE name = $1)"""
    sql(team.server.database_url, mark, team.name)
    report = reconciled(team, write(*rows))
    assert report["found"] == {"purged": (1, -400), "not_in_ledger": (1, 400)}
    assert report["days_compared_by_id"] == 0


@pytest.mark.parametrize("others", [1, 2, 20])
def test_other_machines_rows_hide_no_missing_row(team, write, others):
    stored = dated(1)
    team.send(stored, *(dated(1) for _ in range(others)))
    found = reconciled(team, write(stored, dated(1)))["found"]
    assert found == {"shipped": (1, 0), "not_in_ledger": (others, others * 400)}


def test_totals_that_do_not_fit_the_rows_are_not_explained_away(start_server, write):
    team, stored = start_server().new_team(), dated(1)
    team.send(stored)
    # A void rolls the team up.
    team.ok("POST", "/voids", {"request_ids": ["none"], "reason": "A test"})
    sql(team.server.database_url, "UPDATE daily_totals SET gross_saved_tokens = 450")
    assert reconciled(team, write(stored), exits=1)["found"] == {"unexplained": (0, 50)}


def test_a_bound_key_finds_rows_whose_member_is_now_anonymous(team, write):
    stored = dated(3, member="dev-1")
    team.send(stored)
    team.ok("POST", "/members/anonymize", {"member": "dev-1"})
    report = reconciled(team, write(stored), key=team.new_key("ingest", "read", member="dev-1"))
    assert report["found"] == {"no_member": (1, -400)}
    assert report["from"] == reconciled(team, write(stored))["from"]


def test_a_ledger_may_give_one_member_by_name_and_by_id(team, write):
    by_name = dated(1, member="dev-1")
    team.send(by_name)
    by_id = dated(1, member=team.ok("GET", "/members")["items"][0]["id"])
    assert reconciled(team, write(by_name, by_id))["found"] == {"shipped": (1, 0)}
    assert reconciled(team, write(by_name, by_id))["found"] == {}


def test_a_bound_key_learns_nothing_of_other_members(team, write):
    key = team.new_key("ingest", "read", member="dev-1")
    own, nobodys = dated(1), dated(1)
    theirs = dated(1, member="dev-2", billed_input_tokens=123_456)
    team.send(own | {"member": "dev-1"}, nobodys, theirs)
    guess = dated(1, request_id=theirs["request_id"])
    file = write(own, nobodys, guess, dated(1, member="dev-2"))
    unseen = {"other_member": (1, -400), "no_member": (1, -400)}
    dry = reconciled(team, "--dry-run", file, key=key, exits=1)
    assert dry["found"] == {"missing": (1, -400), **unseen}
    report = reconciled(team, file, key=key, exits=1)
    assert report["found"] == {"conflict": (1, -400), **unseen}
    assert report["metered"]["rows"] == 1
    assert "123456" not in json.dumps(report)
    claim = {"day": "2026-03-01", "member": "dev-2", "rows": 1, "digest": 0}
    assert team.call("POST", "/reconciliation/days", {"days": [claim]}, key=key).status_code == 403
    claims = {"rows": [["r", 0, None, "dev-2"]]}
    assert team.call("POST", "/reconciliation/rows", claims, key=key).status_code == 403


def test_a_key_is_told_which_scope_it_lacks(team, write):
    file = write(dated(1))
    for scope, lacks in (("ingest", "read"), ("read", "ingest")):
        done = run(team, file, key=team.new_key(scope))
        assert (done.returncode, f"lacks the scope {lacks}" in done.stderr) == (3, True)
    reconciled(team, file)
    assert reconciled(team, "--team", team.name, file, key=OPERATOR_TOKEN)["ok"]


@pytest.mark.parametrize("name", ["parsec-ledger.jsonl", "gain.jsonl", "gain_estimated.jsonl"])
def test_foreign_files_come_to_the_metered_figure(team, name):
    piped = reconciled(team, "--stdin-name", name, "-", input=(SAMPLES / name).read_text())
    assert piped["found"].keys() == {"shipped"}
    again = reconciled(team, SAMPLES / name)
    assert (again["days_compared_by_id"], again["found"]) == (0, {})
    assert again["local"].items() <= again["metered"].items()


def test_the_local_ledger_goes_only_to_its_own_team(server, team, tmp_path):
    other = server.new_team()
    for key in (team.new_key("ingest", member="dev-1"), other.key):
        with truetally.Client(server.url, key, home=tmp_path) as client:
            client.record(counterfactual_input_tokens=1000, billed_input_tokens=600)
            assert client.flush(90)
            # So that its thread cannot ship the row that is added below.
            client.close(90)
    (file,) = (
        folder / "ledger-000001.jsonl"
        for folder in tmp_path.iterdir()
        if team.name in (folder / "destination.json").read_text()
    )
    with file.open("a") as ledger:
        ledger.write(json.dumps(row(ts=time.time())) + "\n")
    assert reconciled(team, home=tmp_path)["found"] == {"shipped": (1, 0)}
    assert team.usage(member="dev-1")["totals"]["rows"] == team.usage()["totals"]["rows"] == 2
    assert run(server.new_team(), home=tmp_path).returncode == 4


identifiers = st.text(st.characters(categories="LNPS") | st.sampled_from('"\\/,'), min_size=1)


@settings(max_examples=40)
@given(rows=st.lists(row_fields(), min_size=1, max_size=8), text=identifiers)
def test_postgres_and_the_client_fingerprint_rows_alike(server, rows, text):
    team = server.new_team()
    rows = [fields | {"conv_id": text[:128], "ts": 1_780_000_000} for fields in rows]
    assert team.post(rows).status_code in (200, 207)
    day = str(datetime.fromtimestamp(1_780_000_000, UTC).date())
    first = {fields["request_id"]: parse_row(fields) for fields in reversed(rows)}
    claims = [[key, fingerprint(each), day, each.member] for key, each in first.items()]
    assert team.ok("POST", "/reconciliation/rows", {"rows": claims}) == {"differing": []}
    claims[0][1] ^= 1
    (verdict,) = team.ok("POST", "/reconciliation/rows", {"rows": claims})["differing"]
    assert (verdict["index"], verdict["status"]) == (0, "conflict")
