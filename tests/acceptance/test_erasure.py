import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server.in_process import in_process
from tests.support.servers import TRUETALLY, eventually, row, sql
from tests.support.signed import assert_holds
from truetally_core.reconciliation import fingerprint
from truetally_core.rows import parse_row
from truetally_server.api.permissions import Caller
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.ops.erasure.members import forget_unused_names
from truetally_server.ops.erasure.teams import TEAM_TABLE_COMMENT, finish_erasures, mark_erased
from truetally_server.platform.db import batches
from truetally_server.platform.errors import Problem
from truetally_server.tenants.credentials import Credential
from truetally_server.usage.totals.rollup import roll_up

# A name that ends in a number is a shard on Citus.
TEAM_TABLES = """
SELECT table_name FROM information_schema.columns
WHERE table_schema = 'public' AND column_name = 'team_id'
  AND table_name IN (SELECT tablename FROM pg_tables) AND table_name !~ '_[0-9]+$'
"""
ALL_TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
# A value of each type, to put a row in any table.
FILLERS = """
SELECT column_name, CASE
    WHEN column_name = 'state' THEN '''failed'''
    WHEN column_name = 'terms' THEN '''{"rates": "1/1/1/1/1", "tiers": []}'''
    WHEN data_type = 'uuid' THEN quote_literal(gen_random_uuid())
    WHEN data_type LIKE 'timestamp%' OR data_type = 'date' THEN 'now()'
    WHEN data_type IN ('ARRAY', 'jsonb', 'bytea', 'text') THEN '''{}'''
    ELSE '''1''' END
FROM information_schema.columns
WHERE table_schema = 'public' AND table_name = $1 AND is_nullable = 'NO'
  AND column_default IS NULL AND is_identity = 'NO' AND column_name <> 'team_id'
"""


def tables_with(database_url, team_id):
    return {
        table
        for (table,) in sql(database_url, TEAM_TABLES)
        if sql(database_url, f"SELECT 1 FROM {table} WHERE team_id = $1", team_id)
    }


def test_an_erasure_is_finished_after_a_crash_in_every_table(database_url, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 2)
    with in_process(database_url) as app:
        team, other = app.new_team(), app.new_team()
        for each in (team, other):
            app.ingest(each, *(row(member="dev-1") for _ in range(7)))
            app.request("POST", f"/v1/teams/{each.name}/keys", {})
        app.job(roll_up)
        app.now += 40 * 86_400
        app.job(close_due_periods)
        app.run(mark_erased(app.service.database, app.service.keys, app.operator.actor, team))
        every_table = {table for (table,) in sql(database_url, TEAM_TABLES)}
        for table in every_table - tables_with(database_url, team.id):
            values = {"team_id": str(team.id), **dict(app.sql(FILLERS, table))}
            columns = ", ".join(values)
            app.sql(f"INSERT INTO {table} ({columns}) VALUES ({', '.join(values.values())})")
        app.sql(f"CREATE TABLE of_another_program AS SELECT {team.id} AS team_id")
        others = tables_with(database_url, other.id)

        # This worker still has the team in its cache.
        with pytest.raises(Problem, match="no such team"):
            app.ingest(team, row(member="dev-2"))
        app.job(finish_erasures)
        left = {"team_state", "of_another_program"}
        assert tables_with(database_url, team.id) == {*left, "api_keys"}
        app.sql("UPDATE erasures SET erased_at = erased_at - interval '6 minutes'")
        app.job(finish_erasures)
        assert tables_with(database_url, team.id) == left
        assert app.sql("SELECT * FROM erasures") == []
        tombstone = "SELECT last_row_at, measured_live FROM team_state WHERE team_id = $1"
        assert app.sql(tombstone, team.id) == [(None, 7)]
        assert tables_with(database_url, other.id) == others
        assert app.check(other) == 0


def test_every_table_with_a_team_id_is_marked_for_erasure(database_url):
    with in_process(database_url) as app:
        for (table,) in app.sql(TEAM_TABLES):
            comment = app.sql(f"SELECT obj_description('{table}'::regclass, 'pg_class')")
            assert comment == [(TEAM_TABLE_COMMENT,)], f"Call add_team_table on {table}."


def test_erasing_needs_the_operator_and_the_name_again(team):
    assert team.call("DELETE").status_code == 422
    assert team.call("DELETE", confirm="another").status_code == 422
    assert team.call("DELETE", confirm=team.name, key=team.new_key("admin")).status_code == 403
    team.send(row())


def test_an_erased_team_is_gone_from_every_replica_and_its_name_is_free(start_server):
    first, second = start_server(), start_server()
    team, sent = first.new_team(), row(member="dev-1")
    assert team.post(sent, via=second).status_code == 200
    assert team.call("DELETE", confirm=team.name).status_code == 204
    assert team.post(row(), via=second).status_code in (401, 404)
    assert second.call("GET", f"{team.path}/quota").status_code == 404
    # On a slow machine the call runs out of time, and leaves the row to the job.
    stored = "SELECT FROM usage_rows WHERE request_id = $1"
    eventually(lambda: not sql(first.database_url, stored, sent["request_id"]), 90)
    eventually(lambda: second.call("GET", "/v1/me", key=team.key).status_code == 401)
    first.ok("PUT", team.path, {})
    assert team.post(sent, team.new_key("ingest"), via=second).json()["accepted"] == 1
    assert second.ok("GET", f"{team.path}/quota")["used"] == 400


def test_a_cached_key_of_an_erased_team_is_nothing_to_its_namesake(database_url):
    with in_process(database_url) as app:
        team = app.new_team()
        former = Caller(app.service, Credential("key", frozenset({"admin"}), team.id, team.name))
        assert app.quota(team, key=former.credential).team == team.name
        app.run(mark_erased(app.service.database, app.service.keys, app.operator.actor, team))
        app.request("PUT", f"/v1/teams/{team.name}", {})
        with pytest.raises(Problem, match="no such team"):
            app.quota(team, key=former.credential)
        # Every other route gets its team from here.
        with pytest.raises(Problem, match="no such team"):
            app.run(former.find_team(team.name))


def test_an_anonymous_member_leaves_no_name_and_the_same_bill(start_server, tmp_path):
    first, second = start_server(), start_server()
    team = first.new_team({"included": 500, "member_cap": 100})
    body = {"scopes": ["ingest"], "member": "dev-1", "label": "Laptop of dev-1"}
    key = team.ok("POST", "/keys", body)["key"]
    team.ok("PUT", "/members/dev-1", {"cap": 200})
    team.send(row(member="dev-1"), row(member="dev-2"))
    receipt = team.ok("POST", "/receipts", {})
    assert team.post(row(), key, via=second).status_code == 200

    def send_until_refused():
        rows = 3
        while team.post(row(), key, via=second).status_code == 200:
            rows += 1
        return rows

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send_until_refused)
        shown = team.ok("POST", "/members/anonymize", {"member": "DEV-1"})["id"]
    usage = team.usage(group_by="member")
    assert usage["totals"]["rows"] == sending.result()
    assert [group["key"]["member"] for group in usage["groups"]] == ["dev-2", shown]
    for (table,) in sql(first.database_url, ALL_TABLES):
        assert not sql(first.database_url, f"SELECT FROM {table} t WHERE t::text ILIKE '%dev-1%'")

    (tmp_path / "receipt.json").write_text(json.dumps(receipt))
    export = team.call("GET", "/export", as_of=receipt["as_of"]).raise_for_status()
    (tmp_path / "rows.jsonl").write_bytes(export.content)
    public_key = first.ok("GET", "/v1/signing-keys")[0]["public_key"]
    verify = [TRUETALLY, "verify", "receipt.json", "--rows", "rows.jsonl"]
    subprocess.run([*verify, f"--public-key={public_key}"], cwd=tmp_path, check=True)


def test_an_anonymous_members_rows_are_still_duplicates(team):
    sent = row(member="dev-1")
    team.send(sent)
    shown = team.ok("POST", "/members/anonymize", {"member": "dev-1"})["id"]
    assert team.post(sent).json()["duplicate"] == 1
    assert [group["key"] for group in team.usage(group_by="member")["groups"]] == [
        {"member": shown}
    ]


def test_an_anonymous_member_goes_by_its_id(server):
    team = server.new_team({"included": 10_000, "enforcement": "hard"})
    team.send(row(member="dev-1"), row(member="dev-2"))
    shown = team.ok("POST", "/members/anonymize", {"member": "dev-1"})["id"]
    assert team.ok("PUT", f"/members/{shown}", {"cap": 900})["id"] == shown
    sent = row(member=shown)
    team.send(sent)
    hold = {"request_id": "next", "amount": 101, "member": shown}
    assert team.post(json.dumps(hold), path=f"{team.path}/holds").json()["reason"] == "member_cap"
    claims = {"rows": [[sent["request_id"], fingerprint(parse_row(sent)), None, shown]]}
    found = team.ok("POST", "/reconciliation/rows", claims, key=team.new_key("read", member=shown))
    assert [each["status"] for each in found["differing"]] == ["other_day"]
    assert (team.quota(member=shown)["used"], team.quota(member=shown)["limit"]) == (800, 900)
    assert team.usage(member=shown)["totals"]["rows"] == 2
    assert len(team.call("GET", "/export", member=shown).text.splitlines()) == 2


def test_a_members_id_does_for_its_name(server):
    team = server.new_team({"meter": "requests", "included": 100, "enforcement": "hard"})
    team.send(row(member="dev-1"))
    member_id = team.ok("GET", "/members")["items"][0]["id"]
    team.send(row(member=member_id))
    team.ok("PUT", f"/members/{member_id}", {"cap": 3})
    assert [(m["member"], m["cap"]) for m in team.ok("GET", "/members")["items"]] == [("dev-1", 3)]
    assert team.quota(member=member_id)["used"] == team.quota(member="dev-1")["used"] == 2
    holds = [{"request_id": each, "amount": 1, "member": each} for each in (member_id, "dev-1")]
    reasons = [team.ok("POST", "/holds", hold, key=team.key)["reason"] for hold in holds]
    assert reasons == [None, "member_cap"]

    assert (
        server.ok("GET", "/v1/me", key=team.new_key("read", member=member_id))["member"] == "dev-1"
    )
    for _ in range(2):
        assert team.ok("POST", "/members/anonymize", {"member": member_id}) == {"id": member_id}
    assert team.ok("GET", "/members")["items"] == []
    assert all(key["revoked_at"] for key in team.ok("GET", "/keys")["items"] if key["member"])
    assert_holds(team, team.ok("POST", "/receipts", {}))


def test_resent_rows_leave_no_name_behind(database_url):
    def listed():
        return [
            each["member"] for each in app.request("GET", f"/v1/teams/{team.name}/members")["items"]
        ]

    with in_process(database_url) as app:
        team, sent = app.new_team(), row(member="dev-1")
        app.ingest(team, sent, row(member="dev-2"))
        app.request("PUT", f"/v1/teams/{team.name}/members/dev-3", {"cap": 5})
        app.request("POST", f"/v1/teams/{team.name}/members/anonymize", {"member": "dev-1"})
        app.run(app.service.teams.load(team.id))
        assert app.ingest(team, sent).duplicate == 1
        assert listed() == ["dev-2", "dev-3"]
        app.job(forget_unused_names)
        assert app.sql("SELECT name FROM members ORDER BY 1") == [("dev-2",), ("dev-3",), (None,)]

        # This worker still has the deleted id in its cache.
        assert app.ingest(team, row(member="dev-1")).accepted == 1
        assert listed() == ["dev-1", "dev-2", "dev-3"]


def test_an_anonymous_members_rows_reconcile_as_stored(team):
    sent = [row(member=member, ts="2026-12-20T12:00:00Z") for member in ("dev-1", "dev-2")]
    team.send(*sent)
    team.ok("POST", "/members/anonymize", {"member": "dev-1"})
    claims = [[r["request_id"], fingerprint(parse_row(r)), "2026-12-20", "dev-1"] for r in sent]
    differing = team.ok("POST", "/reconciliation/rows", {"rows": claims})["differing"]
    assert [(each["index"], each["status"]) for each in differing] == [(1, "conflict")]


def test_only_the_operator_anonymizes_and_only_a_known_member(team):
    body, admin = {"member": "dev-1"}, team.new_key("admin")
    assert team.call("POST", "/members/anonymize", body).json()["code"] == "member_not_found"
    team.new_key("ingest", member="dev-1")
    assert team.call("POST", "/members/anonymize", body, key=admin).status_code == 403
    shown = team.ok("POST", "/members/anonymize", body)["id"]
    assert {key["member"] for key in team.ok("GET", "/keys")["items"]} == {None, shown}
