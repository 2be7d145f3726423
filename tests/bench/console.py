"""The console's pages, for a large team in a large fleet."""

import time

from tests.bench.datasets import big_team
from tests.bench.harness import median_ms
from tests.console.visitor import Visitor
from tests.support.servers import eventually, row, sql

TARGET_MS = 100
# A period that ended before its team existed gets no statement.
_BACKDATE = """
WITH t AS (UPDATE teams SET created_at = now() - interval '1 year' WHERE name = $1 RETURNING id)
UPDATE team_state SET version = version + 1 FROM t WHERE team_id = t.id
"""


def run(bench):
    team = big_team(bench)
    team.send(row(request_id="looked-up"))
    team.post([row(request_id="looked-up", model="another"), row(unknown_field=1)])
    sql(team.server.database_url, _BACKDATE, team.name)
    eventually(lambda: team.call("GET", "/statements/12").is_success or time.sleep(1), 900)
    path = f"/teams/{team.name}"
    last_period = team.ok("GET", "/statements/12")["from"]
    pages = {
        "fleet": "/",
        "fleet, far down": f"/?cursor={bench.scaled(9000)}",
        "fleet, searched": "/?search=fleet-1",
        "team": path,
        "team, an earlier period": f"{path}?at={last_period}",
        "all members": f"{path}/by/member",
        "one row": f"{path}/row?id=looked-up",
        "problems": f"{path}/problems",
        "billing": f"{path}/billing",
        "one statement": f"{path}/statements/12",
        "plan": f"{path}/plan",
        "keys": f"{path}/keys",
        "audit log": "/audit",
    }
    with Visitor(team.server.url) as visitor:

        def measure(name, page):
            took = median_ms(lambda: visitor.get(page).raise_for_status())
            bench.report(f"page: {name}", took, "ms", at_most=TARGET_MS)

        visitor.sign_in()
        for name, page in pages.items():
            measure(name, page)
        visitor.sign_in(team.new_key("read", member="dev-1"))
        measure("team, under a member's key", path)
