"""Every page of the console, for a large team in a large fleet."""

import html
import re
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
_FLEET = "(SELECT id FROM teams WHERE name LIKE 'fleet-%')"
# Closing a year for every team would take longer than all else here. Lists read no document.
_FLEETS_STATEMENTS = f"""
INSERT INTO statements (team_id, number, period, period_end, as_of, document, amount_due_cents,
                        lines, incomplete, figures)
SELECT fleet.id, number, period, period_end, 0, left(document, 1500), fleet.id * 7919 % 100000,
       lines, false, figures
FROM statements JOIN teams t ON t.id = team_id AND t.name = $1, {_FLEET} fleet
ORDER BY number, fleet.id
"""
# Two charges a statement. A tenth of the teams have the last month's held for review.
_FLEETS_CHARGES = f"""
INSERT INTO stripe_charges (team_id, statement, line, reference, description, cents, starts_at,
                            ends_at, state, state_since, next_attempt_at, key_usable_at)
SELECT team_id, number, line, '', '', amount_due_cents / 2, period, period_end,
       CASE WHEN number = $1 AND team_id % 10 = 0 THEN 'in_review' ELSE 'sent' END,
       period_end, period_end, period_end
FROM statements, generate_series(1, 2) line WHERE team_id IN {_FLEET} ORDER BY number, team_id
"""


def run(bench):
    team = big_team(bench)
    url = team.server.database_url
    team.send(row(request_id="looked-up"), row(member="rare", ts=time.time() - 300 * 86_400))
    team.post([row(request_id="looked-up", model="another"), row(unknown_field=1)])
    team.ok("PUT", "/members/dev-2", {"cap": 1000})
    sql(url, _BACKDATE, team.name)
    eventually(lambda: team.call("GET", "/statements/12").is_success or time.sleep(1), 900)
    sql(url, _FLEETS_STATEMENTS, team.name)
    sql(url, _FLEETS_CHARGES, 12)
    sql(url, "VACUUM ANALYZE statements, stripe_charges")
    try:
        measure_pages(bench, team, 12)
    finally:
        for table in ("statements", "stripe_charges"):
            sql(url, f"DELETE FROM {table} WHERE team_id IN {_FLEET}")


def measure_pages(bench, team, statement):
    path, far_down = f"/teams/{team.name}", bench.scaled(9000)
    last_period = team.ok("GET", f"/statements/{statement}")["from"]
    pages = {
        "fleet": "/",
        "fleet, far down": f"/?cursor={far_down}",
        "fleet, searched": "/?search=fleet-1",
        "fleet, by one concern": "/?only=unpriced",
        "fleet, fullest first": "/?sort=fullness",
        "fleet, sorted by cost": "/?sort=cost_usd",
        "the month": "/billing",
        "the month, far down by name": f"/billing?sort=name&cursor={far_down}",
        "the month, in review": "/billing?only=in_review",
        "running bills": f"/billing/running?cursor={far_down}",
        "team": path,
        "team, an earlier period": f"{path}?at={last_period}",
        "team, one member": f"{path}?member=dev-7",
        "team, one model": f"{path}?model=gpt-5",
        "team, one tag": f"{path}?tag.repo=repo-3",
        "team, one member and model": f"{path}?member=dev-7&model=gpt-5",
        "all members": f"{path}/by/member",
        "all members, by name": f"{path}/by/member?sort=name",
        "all values of a tag": f"{path}/by/tag.repo",
        "one member by tag": f"{path}/by/tag.repo?member=dev-7",
        "one model by member": f"{path}/by/member?model=gpt-5",
        "one tag by model": f"{path}/by/model?tag.repo=repo-3",
        "team, one model and tag": f"{path}?model=gpt-5&tag.repo=repo-3",
        "rows": f"{path}/rows",
        "rows, a month back": f"{path}/rows?at={last_period}",
        "rows, one member": f"{path}/rows?member=dev-7",
        "rows, a member with one old row": f"{path}/rows?member=rare",
        "rows, a rare tag": f"{path}/rows?tag.repo=repo-39",
        "rows, a tag that none has": f"{path}/rows?tag.repo=none-has-it",
        "one row": f"{path}/row?id=looked-up",
        "one plan": "/plans/fleet",
        "a new plan": "/new-plan",
        "a tool's configuration": f"{path}/connect/claude-code",
        "problems": f"{path}/problems",
        "billing": f"{path}/billing",
        "one statement": f"{path}/statements/{statement}",
    }
    with Visitor(team.server.url) as visitor:

        def measure(name, page):
            took = median_ms(lambda: visitor.get(page).raise_for_status(), 11)
            bench.report(f"page: {name}", took, "ms", at_most=TARGET_MS)

        visitor.sign_in()
        for name, page in pages.items():
            measure(name, page)
        for page in sorted(_navigation(visitor, path) - set(pages.values())):
            measure(page.replace(path, "team"), page)
        visitor.sign_in(team.new_key("read", member="dev-1"))
        measure("team, under a member's key", path)
        measure("rows, under a member's key", f"{path}/rows")


def _navigation(visitor, path):
    """Every page that the menus lead to, so that a new one is measured too."""
    menus = re.findall(r'<nav [^>]*"(?:Service|Team)">.*?</nav>', visitor.get(path).text, re.DOTALL)
    return {"/new-team", *map(html.unescape, re.findall(r'href="([^"]+)"', "".join(menus)))}
