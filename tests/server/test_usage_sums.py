import asyncio
import json
import random
from datetime import date, timedelta

from tests.server.in_process import in_process
from tests.support.servers import row
from truetally_core.periods import Period
from truetally_core.totals import Tally
from truetally_server.platform.slices import SLICE_ITEMS
from truetally_server.usage.reports.answer import json_chunks
from truetally_server.usage.reports.by_member import sum_by_member
from truetally_server.usage.reports.report import team_report
from truetally_server.usage.reports.sums import sum_days
from truetally_server.usage.totals.rollup import roll_up


def test_periods_and_their_edges_sum_to_what_the_days_do(database_url):
    chance = random.Random(5)

    def some_rows():
        return (
            row(
                ts=app.now - chance.randrange(120 * 86_400),
                member=chance.choice([None, "dev-1", "dev-2", f"dev-{number}"]),
                model=chance.choice([None, "gpt-5"]),
                billed_input_tokens=chance.randrange(2000),
                estimated=chance.random() < 0.2,
            )
            for number in range(200)
        )

    async def compare(days):
        async with app.service.database.connection() as connection:
            by_days = await sum_days(connection, team.id, days, ["member"])
            assert dict(await sum_by_member(connection, team, days, 1000)) == dict(by_days), days

    with in_process(database_url) as app:
        team = app.new_team(timezone="Asia/Kathmandu", anchor_day=31)
        app.ingest(team, *some_rows())
        app.job(roll_up)
        app.ingest(team, *some_rows())
        for _ in range(60):
            start = date(2026, 9, 1) + timedelta(chance.randrange(140))
            app.run(compare(Period(start, start + timedelta(chance.randrange(1, 80)))))


def test_many_groups_come_in_order_and_leave_the_event_loop_its_turns(database_url, monkeypatch):
    members = [f"dev-{number}" for number in range(4 * SLICE_ITEMS)]
    made, totals = [], Tally.totals
    monkeypatch.setattr(Tally, "totals", lambda tally: made.append(tally) or totals(tally))

    async def in_turns(work):
        """Its result, and how many groups were made in each turn of the loop."""
        task, counts = asyncio.create_task(work), []
        while not task.done():
            await asyncio.sleep(0)
            counts.append(len(made))
            made.clear()
        return task.result(), counts

    async def streamed(days):
        report = await team_report(app.service.database, app.service.teams, team, days, ["member"])
        return [chunk async for chunk in json_chunks(report)]

    with in_process(database_url) as app:
        team = app.new_team()
        app.ingest(team, row(), *(row(member=member) for member in members))
        chunks, counts = app.run(in_turns(streamed(team.calendar.period_at(app.now))))
        groups = json.loads(b"".join(chunks))["groups"]
        assert [group["key"]["member"] for group in groups] == [*sorted(members), None]
        assert max(counts) <= SLICE_ITEMS < sum(counts)
