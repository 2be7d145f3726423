import re
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import pytest

from tests.console.visitor import Visitor, words
from tests.support.servers import (
    TRUETALLY,
    assert_no_exception,
    bearer,
    clean_environment,
    eventually,
    sql,
)
from truetally_cli.commands.demo import DEFAULT_PORT
from truetally_cli.demo.teams import PLANS, TEAMS
from truetally_cli.demo.traffic import calendar_of, rows_of
from truetally_core.accounting import book
from truetally_core.meters import quota_state, used_units
from truetally_core.rows import parse_row
from truetally_core.totals import Tally


@contextmanager
def demo(folder, **settings):
    """Yields the process, and a function that reads its output. It keeps its data in `folder`."""
    output = folder / "output"
    with output.open("w") as sink:
        process = subprocess.Popen(
            [TRUETALLY, "demo"],
            env=clean_environment(**settings) | {"TMPDIR": str(folder)},
            stdout=sink,
            stderr=sink,
        )
    try:
        yield process, output.read_text
    finally:
        process.terminate()
        process.wait(120)


@contextmanager
def default_port_taken():
    holder = socket.socket()
    with holder:
        with suppress(OSError):  # Another program has it, which serves as well.
            holder.bind(("127.0.0.1", DEFAULT_PORT))
            holder.listen()
        yield


def test_the_demo_tells_its_stories_and_leaves_nothing(tmp_path, database_url):
    with default_port_taken(), demo(tmp_path, database_url=database_url) as (process, output):
        eventually(lambda: "Ctrl-C stops" in output() or process.poll() is not None, 300)
        url = re.search(r"ready at (\S+)", output())[1]
        assert not url.endswith(f":{DEFAULT_PORT}")
        operator, *team_keys = re.findall(r"^  (\S+)$", output(), re.MULTILINE)
        with Visitor(url) as visitor:
            answer = visitor.get("/v1/quotas", headers=bearer(operator)).json()
            quotas = {quota["team"]: quota for quota in answer["items"]}
            assert quotas["demo-healthy"]["state"] == "ok"
            assert quotas["demo-healthy"]["totals"]["unpriced_rows"] == 0
            assert quotas["demo-near-limit"]["state"] == "warning"
            assert quotas["demo-failing-open"]["totals"]["fail_open_rate"] > 0.05
            assert quotas["demo-poor-coverage"]["totals"]["coverage"] < 0.7
            assert len(team_keys) == 2
            for key in (*team_keys, operator):
                assert visitor.sign_in(key).status_code == 303
                assert "Saved tokens by day" in words(visitor.get("/teams/demo-healthy"))
            assert "Conflict" in words(visitor.get("/teams/demo-healthy/problems"))
            assert visitor.get("/teams/demo-healthy/statements/2").status_code == 200
        assert list(tmp_path.glob("truetally-demo-*"))
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 0
    assert not list(tmp_path.glob("truetally-demo-*"))
    assert not sql(database_url, "SELECT * FROM pg_tables WHERE schemaname = 'public'")


def test_a_demo_stopped_while_its_database_starts_leaves_nothing(tmp_path):
    with demo(tmp_path) as (process, output):
        eventually(lambda: list(tmp_path.glob("truetally-demo-*/postgres")), 300)
    assert process.returncode == 0
    assert_no_exception(output())
    assert not list(tmp_path.glob("truetally-demo-*"))


@pytest.mark.parametrize("hours", range(0, 7 * 24, 19))
def test_the_team_near_its_limit_is_so_on_any_day_and_at_any_hour(hours):
    now = datetime(2027, 2, 26, tzinfo=UTC).timestamp() + hours * 3600
    team = next(team for team in TEAMS if team.name == "demo-near-limit")
    calendar, plan, tally = calendar_of(team, now), PLANS[team.plan], Tally()
    start = calendar.midnight(calendar.period_at(now).start).timestamp()
    for row in (parse_row(fields) for fields in rows_of(team, now) if fields["ts"] >= start):
        tally.add(row, book(row))
    limit = plan["included"] + plan["per_seat"] * team.seats + team.top_up
    assert quota_state(used_units(plan["meter"], tally), limit) == "warning"
