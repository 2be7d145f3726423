"""The write path when Postgres is slow or says no."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import pytest

from tests.server.in_process import in_process
from tests.support.locks import holding_the_lock_of
from tests.support.servers import eventually, row, sql
from truetally_core.bodies import MAX_ROWS
from truetally_server.ingest import duplicates, store


def wait_for_queue(server, rows):
    eventually(lambda: server.metric("truetally_queue_rows") == rows)


@pytest.fixture
def start_quiet_server(start_server):
    """With no row of the canary's in its queue, now or later."""

    def start(**settings):
        server = start_server(**{"database_timeout_seconds": 120} | settings)
        eventually(lambda: sql(server.database_url, "SELECT FROM canary"), 120)
        never_again = (
            "UPDATE job_runs SET next_run_at = 'infinity' WHERE name = 'run_canary' RETURNING 1"
        )
        assert sql(server.database_url, never_again)
        wait_for_queue(server, 0)
        return server

    return start


def test_a_failed_commit_claims_no_id_and_spares_its_neighbours(start_quiet_server, database_url):
    server = start_quiet_server()
    team = server.new_team()
    sql(database_url, "ALTER TABLE booked_rows ADD CONSTRAINT fault CHECK (request_id <> 'r')")
    rows = [row(), row(), row(request_id="r"), row()]
    with ThreadPoolExecutor(4) as pool:
        with holding_the_lock_of(team.name, server.database_url):
            answers = pool.map(team.post, rows)
            wait_for_queue(server, 4)
        answers = list(answers)
    assert [answer.status_code for answer in answers] == [200, 200, 503, 200]
    assert answers[2].headers["Retry-After"] == "1"
    sql(database_url, "ALTER TABLE booked_rows DROP CONSTRAINT fault")
    team.send(rows[2])
    assert team.quota()["used"] == 1600


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGHUP])
def test_a_full_queue_answers_503_and_a_stop_drains_it(start_quiet_server, stop_signal):
    server = start_quiet_server(queue_rows=3)
    team = server.new_team()
    with ThreadPoolExecutor(3) as pool:
        with holding_the_lock_of(team.name, server.database_url):
            answers = pool.map(team.post, [row(), row(), row()])
            wait_for_queue(server, 3)
            assert team.post(row()).json()["code"] == "queue_full"
            server.process.send_signal(stop_signal)
        assert [answer.status_code for answer in answers] == [200] * 3
    assert server.process.wait(30) == 0
    server.start()
    assert team.quota()["totals"]["rows"] == 3


def test_a_locked_team_does_not_hold_up_another(start_quiet_server):
    server = start_quiet_server()
    locked, other = server.new_team(), server.new_team()
    with ThreadPoolExecutor(1) as pool, holding_the_lock_of(locked.name, server.database_url):
        waiting = pool.submit(locked.post, row())
        wait_for_queue(server, 1)
        other.send(row())
        assert not waiting.done()
    assert waiting.result().status_code == 200


async def queued(app, team, rows):
    """A task that ingests the rows, once they are in the queue."""
    wanted = app.service.writer.queued_rows + len(rows)
    task = asyncio.create_task(app.ingesting(team, rows))
    async with asyncio.timeout(60):
        while app.service.writer.queued_rows < wanted:  # noqa: ASYNC110 (nothing to wait on)
            await asyncio.sleep(0)
    return task


def test_a_row_that_arrives_just_behind_a_locked_team_goes_round_it(database_url):
    with in_process(database_url, database_timeout_seconds=120) as app:
        locked, other = app.new_team(), app.new_team()
        app.ingest(other, row())

        async def one_behind_the_other():
            stuck = await queued(app, locked, [row()])
            await asyncio.sleep(0.001)
            await asyncio.wait_for(app.ingesting(other, [row()]), 30)
            return stuck

        with holding_the_lock_of(locked.name, database_url):
            stuck = app.run(one_behind_the_other())
            assert not stuck.done()
        assert app.run(asyncio.wait_for(stuck, 60)).accepted == 1


def test_a_row_that_shares_a_commit_with_a_locked_team_does_not_wait_for_it(database_url):
    with in_process(database_url, database_timeout_seconds=120) as app:
        teams = before, locked, after = [app.new_team() for _ in range(3)]
        for team in teams:
            app.ingest(team, row())

        async def all_at_once():
            tasks = {team: asyncio.create_task(app.ingesting(team, [row()])) for team in teams}
            await asyncio.wait_for(asyncio.gather(tasks[before], tasks[after]), 30)
            return tasks[locked]

        with holding_the_lock_of(locked.name, database_url):
            stuck = app.run(all_at_once())
            assert not stuck.done()
        assert app.run(asyncio.wait_for(stuck, 60)).accepted == 1
        assert app.sql("SELECT count(*) FROM usage_rows") == [(6,)]


def test_a_teams_largest_batches_do_not_starve_its_single_rows(database_url):
    with in_process(database_url, database_timeout_seconds=120, queue_rows=100_000) as app:
        team = app.new_team()
        sizes = {"first": MAX_ROWS, "single": 1, "second": MAX_ROWS, "third": MAX_ROWS}
        with holding_the_lock_of(team.name, database_url):
            tasks = [
                app.run(queued(app, team, [row(op=name) for _ in range(size)]))
                for name, size in sizes.items()
            ]
        app.run(asyncio.wait(tasks))
        commits = dict(app.sql("SELECT DISTINCT op, commit_number FROM usage_rows"))
        assert commits["single"] < commits["third"]


def test_problems_keep_their_index_in_a_batch_booked_in_parts(database_url):
    with in_process(database_url) as app:
        team = app.new_team()
        rows = [row(member=f"dev-{n // 700}") for n in range(2500)]
        rows[5], rows[1000] = row(ts=1), row(colour="red")
        rows[2400] = rows[2399] | {"op": "other"}
        report = app.ingest(team, *rows)
        assert report.accepted == 2497
        found = [(problem.index, problem.code) for problem in report.problems]
        assert found == [(5, "too_old"), (1000, "unknown_field"), (2400, "conflict")]


def test_a_stale_member_id_does_not_turn_a_duplicate_into_a_conflict(database_url):
    with in_process(database_url) as stale, in_process(database_url) as fresh:
        team = stale.new_team()
        # After a repeat, this worker looks for stored rows before it writes.
        stale.ingest(team, *[row(member="dev-1")] * 2)
        fresh.request("POST", f"/v1/teams/{team.name}/members/anonymize", {"member": "dev-1"})
        again = row(member="dev-1")
        assert fresh.ingest(team, again).accepted == 1
        assert stale.ingest(team, again).duplicate == 1
        assert stale.ingest(team, again | {"member": "dev-2"}).conflict == 1


def test_acknowledged_rows_survive_kill_9(start_server):
    server = start_server()
    team = server.new_team()
    team.send(*(row() for _ in range(50)))
    server.kill()
    server.start()
    assert team.quota()["totals"]["rows"] == server.metric("truetally_rows_total", team=team.name)
    assert team.quota()["used"] == 50 * 400


@pytest.mark.parametrize("is_analysed", [False, True])
def test_ids_are_probed_one_by_one_however_small_the_table(start_server, database_url, is_analysed):
    start_server().new_team().send(row())

    async def plan():
        connection = await asyncpg.connect(database_url, server_settings=store.PLANNER)
        if is_analysed:
            await connection.execute("VACUUM ANALYZE booked_rows")
        await connection.execute(f"PREPARE find AS {duplicates._FIND_IN_TEAMS}")
        lines = await connection.fetch("EXPLAIN EXECUTE find ('{1}', '{a}')")
        await connection.close()
        return [line for (line,) in lines]

    assert any("Index Cond" in line and "request_id" in line for line in asyncio.run(plan()))
