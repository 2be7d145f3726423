"""The service inside the test's own process, with a clock that the test moves and no jobs."""

import asyncio
import json
import secrets
from contextlib import AsyncExitStack, contextmanager
from datetime import date, datetime

import httpx

from tests.support.servers import OPERATOR_TOKEN, SECRET_KEY, bearer
from tests.support.signed import recount
from truetally_core.periods import Period
from truetally_core.rows import parse_row
from truetally_server.api.permissions import Caller
from truetally_server.app import create_api
from truetally_server.billing.corrections.voids import NewVoid, void_rows
from truetally_server.billing.statements.reading import Statement
from truetally_server.jobs import periodic_jobs
from truetally_server.limits.quota import read_quota
from truetally_server.platform.db.migrate import migrate
from truetally_server.platform.errors import Problem
from truetally_server.platform.settings import Settings
from truetally_server.service import open_service
from truetally_server.tenants.audit import Actor
from truetally_server.tenants.credentials import OPERATOR, Credential
from truetally_server.usage.days import day_range
from truetally_server.usage.reports.answer import Usage
from truetally_server.usage.reports.report import team_report
from truetally_server.usage.rows.export import open_export

_API = create_api()


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


class InProcess:
    def __init__(self, run):
        self.run = run
        self.now = seconds("2027-01-10T12:00Z")
        self.service = None

    @property
    def operator(self):
        return Caller(self.service, OPERATOR)

    def call(self, route, *arguments, **options):
        return self.run(route(self.operator, *arguments, **options))

    async def reporting(self, team, start=None, end=None, group_by=()):
        service = self.service
        days = day_range(team, start, end, self.now)
        report = await team_report(service.database, service.teams, team, days, group_by)
        return Usage(*days, report.whole.totals(), [*map(report.group, report.in_order())])

    def usage(self, *arguments):
        return self.run(self.reporting(*arguments))

    async def voiding(self, team, *request_ids):
        void = NewVoid(request_ids=request_ids, reason="A test")
        return await void_rows(
            self.service.database, Actor("operator", self.service.clock), team, void
        )

    def quota(self, team, at=None, member=None, key=OPERATOR):
        database, teams = self.service.database, self.service.teams
        return self.run(read_quota(database, teams, key, team.name, self.now, at, member))

    def statements(self, team):
        """Oldest first."""
        query = "SELECT document FROM statements WHERE team_id = $1 ORDER BY number"
        return [Statement.of(document) for (document,) in self.sql(query, team.id)]

    def recount(self, team, statement):
        """The codes of what differs between a statement and the export of its rows."""

        async def exporting():
            days = Period(*(date.fromisoformat(statement[name]) for name in ("from", "to")))
            database, teams = self.service.database, self.service.teams
            actor = Actor("operator", self.service.clock)
            export = await open_export(database, teams, actor, team, days, as_of=statement["as_of"])
            return b"".join([chunk async for chunk in export.chunks])

        return recount(statement, self.run(exporting()))

    def job(self, job):
        """Run the periodic job that has this function's name."""
        return self.run(self.running(job))

    async def running(self, job):
        jobs = periodic_jobs(self.service, _API)
        (found,) = (each for each in jobs if each.name == job.__name__)
        return await found.run(self.service.clock)

    async def requesting(self, method, path, body=None, **params):
        """Return the JSON of an operator's request, or raise its `Problem`."""
        _API.state.service = self.service
        params = {name.rstrip("_"): value for name, value in params.items()}
        headers = bearer(OPERATOR_TOKEN) | {"Content-Type": "application/json"}
        # Unlike httpx, this writes NaN and half a surrogate pair, as a careless sender would.
        content = None if body is None else json.dumps(body)
        request = httpx.Request(
            method, f"http://test{path}", content=content, params=params, headers=headers
        )
        response = await httpx.ASGITransport(_API).handle_async_request(request)
        answer = json.loads(await response.aread() or "null")
        if response.is_error:
            raise Problem(response.status_code, answer["code"], answer["detail"])
        return answer

    def request(self, *arguments, **params):
        return self.run(self.requesting(*arguments, **params))

    def sql(self, query, *arguments):
        return [
            tuple(record) for record in self.run(self.service.database.fetch(query, *arguments))
        ]

    def new_team(self, **settings):
        name = f"team-{secrets.token_hex(4)}"
        self.request("PUT", f"/v1/teams/{name}", settings)
        return self.run(self.service.teams.named(name))

    async def ingesting(self, team, rows):
        key = Credential("key", frozenset({"ingest"}), team.id, team.name)
        return await self.service.pipeline.ingest(key, [parse_row(fields) for fields in rows])

    def ingest(self, team, *rows):
        return self.run(self.ingesting(team, rows))

    async def checking(self, team, repair=False):
        """The number of drifted cells."""
        cells, cursor = 0, None
        while True:
            check = {"repair": repair, "cursor": cursor}
            outcome = await self.requesting("POST", f"/v1/teams/{team.name}/checks", check)
            cells += outcome["drifted_cells"]
            if (cursor := outcome["next"]) is None:
                return cells

    def check(self, team, repair=False):
        return self.run(self.checking(team, repair))


@contextmanager
def in_process(database_url, **settings):
    settings.setdefault("price_list_url", "off")
    with asyncio.Runner() as runner:
        app, stack = InProcess(runner.run), AsyncExitStack()
        opening = open_service(
            Settings(
                database_url=database_url,
                secret_key=SECRET_KEY,
                operator_token=OPERATOR_TOKEN,
                **settings,
            ),
            lambda: app.now,
        )
        app.service = runner.run(stack.enter_async_context(opening))
        try:
            runner.run(migrate(app.service.database, app.service.settings.cipher))
            yield app
        finally:
            runner.run(stack.aclose())
