"""Each test asks a real server whether every recorded row was counted exactly once."""

import shutil
import time

import pytest

import truetally
from tests.client.ledgers import output_of, rejected_in, rows_in, run_python, start_python
from tests.client.stand_ins import json_answer, serving, silent_port
from tests.support.servers import bearer, eventually
from truetally.ledger import writer
from truetally.ledger.lines import read_line
from truetally_core.rows import Row


def record(tally, count):
    for _ in range(count):
        assert tally.record(tokens_before=300, tokens_after=200)


def stored(team):
    totals = team.usage()["totals"]
    assert totals["saved_tokens"] == (100 * totals["rows"] or None)
    return totals["rows"]


def settings_of(team):
    return {"TRUETALLY_URL": team.server.url, "TRUETALLY_KEY": team.key}


def ship_what_is_left(url, key):
    with truetally.Client(url, key) as tally:
        assert tally.flush()
        return tally.stats()


class Gate:
    """A proxy in front of the server that can be shut, or lose the server's answers."""

    def __init__(self, server):
        self.server, self.is_open, self.answers_to_lose = server, True, 0

    def __call__(self, path, headers, body):
        if not self.is_open:
            return 502, {}, b""
        key = headers["Authorization"].removeprefix("Bearer ")
        method = "POST" if body else "GET"
        answer = self.server.http.request(method, path, content=body, headers=bearer(key))
        if body and self.answers_to_lose:
            self.answers_to_lose -= 1
            return 504, {}, b""
        return json_answer(answer.json(), answer.status_code)


@pytest.fixture
def gate(server):
    gate = Gate(server)
    with serving(gate) as gate.url:
        yield gate


def leave_rows_waiting(gate, key, count):
    with truetally.Client(gate.url, key) as tally:
        assert tally.flush()
        gate.is_open = False
        record(tally, count)
    gate.is_open = True
    return tally


def test_rows_are_shipped_without_being_asked(team, home):
    with truetally.Client(team.server.url, team.new_key("ingest")) as tally:
        record(tally, 3)
        eventually(lambda: stored(team) == 3)
        record(tally, 12_000)
        assert tally.flush()
        stats = tally.stats()
    assert (stats.accepted, stats.duplicate, stats.waiting, stored(team)) == (12_003, 0, 0, 12_003)
    assert not any(b"tt_" in path.read_bytes() for path in home.glob("*/*"))


def test_a_script_that_just_ends_ships_its_rows(team):
    program = """
        import truetally, truetally.background
        truetally.background.EXIT_SECONDS = 90
        truetally.Client().record(tokens_before=300, tokens_after=200)
        """
    run_python(program, **settings_of(team))
    assert stored(team) == 1


def test_rows_outlast_a_server_that_is_killed_and_restarted(start_server):
    server = start_server()
    team = server.new_team()
    with truetally.Client(server.url, team.key) as tally:
        record(tally, 5000)
        tally.flush(0.01)
        server.kill()
        record(tally, 100)
        assert not tally.flush(0.5)
        assert tally.stats().waiting >= 100
        server.start()
        assert tally.flush()
    assert stored(team) == 5100


def test_a_lost_answer_counts_nothing_twice(team, gate):
    leave_rows_waiting(gate, team.key, 10)
    gate.answers_to_lose = 2
    assert (ship_what_is_left(gate.url, team.key).duplicate, stored(team)) == (10, 10)


@pytest.mark.parametrize("hanging", [False, True])
def test_a_dead_server_holds_up_neither_recording_nor_leaving(home, hanging):
    program = "import truetally; truetally.Client().record(tokens_after=1)"
    with silent_port(hanging=hanging) as url:
        run_python(program, TRUETALLY_URL=url, TRUETALLY_KEY="key")
    assert len(rows_in(next(home.iterdir()))) == 1


def test_a_server_never_reached_is_a_warning_and_an_outage_is_not(team, gate, caplog):
    with truetally.Client(gate.url, team.key) as tally:
        assert tally.flush()
        gate.is_open = False
        record(tally, 1)
        eventually(lambda: "502" in str(tally.stats().last_error))
    assert not caplog.messages
    with truetally.Client(gate.url, team.new_key("ingest")):
        eventually(lambda: "502" in caplog.text)


def test_processes_that_are_killed_lose_no_recorded_row(team):
    program = """
        import time, truetally, truetally.background
        truetally.background.INTERVAL_SECONDS = 0.01
        tally = truetally.Client()
        for _ in range(20_000):
            print(tally.record(tokens_before=300, tokens_after=200), flush=True)
            time.sleep(0.001)
        """
    processes = [start_python(program, **settings_of(team)) for _ in range(3)]
    try:
        told = {process.stdout.readline().strip() for process in processes for _ in range(300)}
    finally:
        for process in processes:
            process.kill()
            process.communicate()
    with truetally.Client(team.server.url, team.key) as tally:
        assert tally.flush()
    # A kill can tear the line that was being written.
    lines = (tally.folder / "ledger-000001.jsonl").read_bytes().split(b"\n")[:-1]
    written = {row.request_id for row in map(read_line, lines) if isinstance(row, Row)}
    assert told <= written
    assert stored(team) == len(written)


def test_processes_on_one_ledger_ship_each_row_once(team):
    program = """
        import truetally
        with truetally.Client() as tally:
            for _ in range(5):
                for _ in range(200):
                    tally.record(tokens_before=300, tokens_after=200)
                assert tally.flush(90)
            print(tally.stats().duplicate)
        """
    processes = [start_python(program, **settings_of(team)) for _ in range(3)]
    assert ([output_of(process) for process in processes], stored(team)) == (["0\n"] * 3, 3000)


def test_forked_children_record_and_ship(team):
    program = """
        import multiprocessing, sys, truetally
        tally = truetally.Client()
        loaded = set(sys.modules)

        def work(flush):
            for _ in range(100):
                tally.record(tokens_before=300, tokens_after=200)
            assert not flush or tally.flush(90)

        work(True)
        # An import in the shipping thread would hang a child that was forked during it.
        assert set(sys.modules) == loaded, set(sys.modules) - loaded
        fork = multiprocessing.get_context("fork")
        children = [fork.Process(target=work, args=(n % 2,)) for n in range(6)]
        for child in children:
            work(False)
            tally.flush(0)
            child.start()
        for child in children:
            child.join()
            assert child.exitcode == 0
        assert tally.flush(90)
        """
    run_python(program, **settings_of(team))
    assert stored(team) == 1300


def test_a_forked_child_neither_frees_nor_keeps_its_parent_s_lock(tmp_path):
    program = """
        import os, pathlib, sys
        from truetally.ledger import Ledger
        from truetally.ledger.lock import try_lock

        def is_free():
            with try_lock(ledger) as locked:
                return locked

        ledger = Ledger(pathlib.Path(sys.argv[1]))
        parent_gone, parent_alive = os.pipe()
        with try_lock(ledger):
            if os.fork():
                os.wait()
                print(is_free(), flush=True)
                if os.fork():
                    os._exit(0)
                os.close(parent_alive)
                os.read(parent_gone, 1)
                while not is_free():
                    pass
                print(True)
        """
    assert run_python(program, tmp_path).split() == ["False", "True"]


def test_rows_that_are_not_stored_are_kept_with_the_reason(team, caplog):
    with truetally.Client(team.server.url, team.key) as tally:
        tally.record(request_id="r1", tokens_before=300, tokens_after=200)
        assert tally.flush()
        tally.record(request_id="r1", tokens_before=300, tokens_after=1)
        with (tally.folder / "ledger-000001.jsonl").open("ab") as file:
            file.write(b'\r\n{"request_id":"torn')
        tally.record(request_id="r2", tokens_after=1, ts=time.time() + 10 * 86_400)
        record(tally, 1)
        assert tally.flush()
        stats = tally.stats()
    kept = {entry["request_id"]: entry for entry in rejected_in(tally.folder)}
    assert (kept["r1"]["outcome"], kept["r1"]["row"]["tokens_after"]) == ("conflict", 1)
    assert (kept["r2"]["outcome"], kept["r2"]["field"]) == ("rejected", "ts")
    assert kept[None]["code"] == "invalid_json"
    assert (stats.conflict, stats.rejected, stats.waiting, stored(team)) == (1, 2, 0, 2)
    assert "rejected.jsonl" in caplog.text


def test_a_revoked_key_warns_once_and_its_successor_ships_the_rows(team, caplog):
    old = team.ok("POST", "/keys", {"scopes": ["ingest"]})
    with truetally.Client(team.server.url, old["key"]) as tally:
        assert tally.flush()
        team.ok("DELETE", f"/keys/{old['id']}")
        eventually(lambda: team.server.call("GET", "/v1/me", key=old["key"]).status_code == 401)
        record(tally, 5)
        assert [tally.flush() for _ in range(2)] == [False, False]
    assert ["401" in message for message in caplog.messages] == [True]
    assert (ship_what_is_left(team.server.url, team.key).accepted, stored(team)) == (5, 5)


def test_a_key_revoked_before_it_was_ever_used_strands_no_row(team):
    url = team.server.url
    old = team.ok("POST", "/keys", {"scopes": ["ingest"], "member": "dev-1"})
    team.ok("DELETE", f"/keys/{old['id']}")
    with truetally.Client(url, old["key"]) as tally:
        record(tally, 3)
    other = team.server.new_team()
    for key in (other.new_key("ingest", member="dev-1"), team.new_key("ingest", member="dev-2")):
        ship_what_is_left(url, key)
    assert (stored(team), stored(other)) == (0, 0)
    ship_what_is_left(url, team.new_key("ingest", member="dev-1"))
    assert stored(team) == 3


def test_rows_never_go_to_another_team_member_or_server(team, gate):
    key, other = team.new_key("ingest", member="dev-1"), team.server.new_team()
    leave_rows_waiting(gate, key, 5)
    with truetally.Client() as local:
        record(local, 1)
    ship_what_is_left(gate.url, other.new_key("ingest", member="dev-1"))
    ship_what_is_left(gate.url, team.new_key("ingest", member="dev-2"))
    ship_what_is_left(team.server.url, key)
    assert (stored(team), stored(other)) == (0, 0)
    ship_what_is_left(gate.url, key)
    assert stored(team) == 5


def test_rows_of_a_key_that_was_never_recognised_wait_and_are_pointed_out(team, caplog):
    with truetally.Client(team.server.url, "mistyped") as tally:
        record(tally, 2)
    ship_what_is_left(team.server.url, team.key)
    assert stored(team) == 0
    assert f"truetally import {tally.folder}/ledger-*.jsonl" in caplog.text


def test_a_batch_over_the_rate_limit_is_split_and_waits_its_turn(start_server):
    team = start_server(rate_limit_rows_per_minute=100).new_team()
    with truetally.Client(team.server.url, team.key) as tally:
        tally.close()
        record(tally, 150)
    with truetally.Client(team.server.url, team.key) as tally:
        eventually(lambda: stored(team) >= 75)
        assert tally.stats().rejected == 0
        tally.close(0)


@pytest.mark.parametrize("damage", ["cursor", "replaced file", "deleted folder"])
def test_a_ledger_that_was_tampered_with_skips_no_row(team, damage, tmp_path):
    with truetally.Client(team.server.url, team.key) as tally:
        record(tally, 3)
        assert tally.flush()
        if damage == "cursor":
            (tally.folder / "cursor.json").write_text("")
        elif damage == "replaced file":
            (tally.folder / "ledger-000001.jsonl").unlink()
        else:
            # At one stroke, or the shipping thread could add a file to a half-emptied folder.
            shutil.rmtree(tally.folder.rename(tmp_path / "deleted"))
        record(tally, 5)
        assert tally.flush()
    assert stored(team) == 8


def test_shipping_follows_the_ledger_from_file_to_file(team, monkeypatch):
    monkeypatch.setattr(writer, "MAX_FILE_BYTES", 1000)
    with truetally.Client(team.server.url, team.key) as tally:
        for _ in range(3):
            record(tally, 20)
            assert tally.flush()
        assert (tally.stats().duplicate, stored(team)) == (0, 60)
    assert len(list(tally.folder.glob("ledger-*"))) > 5
