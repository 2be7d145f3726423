"""Every route of the console, walked with every kind of session, the other team's included."""

import asyncio
import re
from datetime import UTC, datetime

import pytest
from fastapi.routing import iter_route_contexts

from tests.acceptance.test_isolation import SECRET_PATH, add_statement, furnished
from tests.console.visitor import Visitor
from tests.support.credentials import Doomed, live_credentials
from tests.support.receiver import Receiver
from tests.support.servers import OPERATOR_TOKEN, bearer, free_port
from truetally_server.app import create_api
from truetally_server.console.cookies import csrf_token
from truetally_server.platform.settings import Settings
from truetally_server.service import open_service
from truetally_server.tenants.access_rules import Identity
from truetally_server.tenants.sessions import new_token, start_for_person

OWNER = {"operator", "owner", "owner by sign-on"}
VIEWER = {"viewer", "viewer by sign-on"}
ADMIN = {"admin", "admin by sign-on", *OWNER}
READ_ALL = OWNER | VIEWER
READ_ADMIN = ADMIN | VIEWER
READ_TEAM = {"read", *READ_ADMIN}
READ_OWN = {"bound", "member by sign-on", *READ_TEAM}

TEAM = "/teams/{team}"
WEBHOOK_FORMS = [
    "",
    "/{webhook_id}/test",
    "/{webhook_id}/delete",
    "/deliveries/{delivery_id}/retry",
]
PLAN_FORMS = ["", "/limits", "/limits/{limit}", "/limits/{limit}/remove"]
WHO_MAY = {
    "GET /": READ_OWN,
    "GET /audit": READ_ALL,
    "GET /billing": READ_ALL,
    "GET /billing/running": READ_ALL,
    "GET /new-team": OWNER,
    "POST /new-team": OWNER,
    f"GET {TEAM}": READ_OWN,
    f"GET {TEAM}/by/{{dimension}}": READ_OWN,
    f"GET {TEAM}/row": READ_OWN,
    f"GET {TEAM}/rows": READ_OWN,
    f"GET {TEAM}/billing": READ_OWN,
    f"GET {TEAM}/export": READ_OWN,
    f"GET {TEAM}/statements/{{number}}": READ_TEAM,
    f"GET {TEAM}/statements/{{number}}/download": READ_TEAM,
    f"GET {TEAM}/statements/{{number}}/rows": READ_TEAM,
    f"POST {TEAM}/receipt": READ_TEAM,
    f"GET {TEAM}/problems": READ_TEAM,
    f"GET {TEAM}/audit": READ_TEAM,
    f"GET {TEAM}/plan": READ_TEAM,
    f"POST {TEAM}/plan": OWNER,
    f"POST {TEAM}/status": OWNER,
    f"POST {TEAM}/settings": OWNER,
    f"POST {TEAM}/changes/{{number}}/withdraw": OWNER,
    f"POST {TEAM}/top-ups": OWNER,
    f"POST {TEAM}/top-ups/{{top_up_id}}/cancel": OWNER,
    f"GET {TEAM}/keys": READ_ADMIN,
    f"POST {TEAM}/keys": ADMIN,
    f"POST {TEAM}/keys/{{key_id}}/revoke": ADMIN,
    f"GET {TEAM}/connect/{{tool}}": READ_OWN,
    f"POST {TEAM}/connect/{{tool}}": ADMIN,
    f"GET {TEAM}/members": READ_TEAM,
    f"POST {TEAM}/members": ADMIN,
    f"POST {TEAM}/members/reset": ADMIN,
    f"GET {TEAM}/webhooks": READ_ADMIN,
    **{f"POST {TEAM}/webhooks{tail}": ADMIN for tail in WEBHOOK_FORMS},
    "GET /webhooks": READ_ALL,
    **{f"POST /webhooks{tail}": OWNER for tail in WEBHOOK_FORMS},
    "GET /plans": READ_ALL,
    "GET /new-plan": OWNER,
    "POST /new-plan": OWNER,
    "GET /plans/{plan_name}": READ_ALL,
    **{f"POST /plans/{{plan_name}}{tail}": OWNER for tail in PLAN_FORMS},
    "GET /prices": READ_ALL,
    "POST /prices": OWNER,
    "POST /prices/delete": OWNER,
}
# These answer the same whoever asks.
PUBLIC = {
    "GET /openapi.json": 200,
    "HEAD /openapi.json": 200,
    "GET /static/{name}": 200,
    "GET /sign-in": 200,
    "POST /sign-in": 403,
    "POST /sign-out": 303,
}
# So do these, where single sign-on is set up and its provider is down.
SIGN_ON = {"GET /sign-on": 503, "GET /sign-on/callback": 403}
MISSING_PAGE = "GET /teams/{rest}"
POSTS_THAT_READ = {f"POST {TEAM}/receipt"}
PAGES_THAT_ARE_ONLY_A_FORM = {"GET /new-team", "GET /new-plan"}


class Console:
    """A server with one furnished team, and a way to ask for any route with any session."""

    def __init__(self, server, receiver):
        self.server = server
        self.team, names = furnished(server, receiver)
        add_statement(self.team)
        self.names = names | {"dimension": "model", "number": 1, "name": "base.css", "rest": "a/b"}
        self.names["top_up_id"] = names["top_up"]
        self.names |= {"plan_name": self.team.name, "limit": "daily", "tool": "codex"}

    def sign_in(self, key):
        """The session's token, or None if the key may not sign in."""
        with Visitor(self.server.url) as browser:
            is_in = browser.sign_in(key).status_code == 303
            return bytes.fromhex(browser.cookies["truetally"]) if is_in else None

    def sign_on(self):
        """Restart with access rules, and return a session for each. No provider is running."""
        issuer, team = f"http://127.0.0.1:{free_port()}", self.team.name
        roles = ("owner", "viewer", f"admin:{team}", f"member:{team}/dev-1")
        groups = {role.partition(":")[0]: role for role in roles}
        rules = ",".join(f"group:{group}={role}" for group, role in groups.items())
        self.server.stop()
        self.server.settings |= {
            "oidc_issuer": issuer,
            "oidc_client_id": "id",
            "oidc_access": rules,
        }
        self.server.start()

        async def start(group):
            identity = Identity(issuer=issuer, name=group, email=None, groups=[group])
            async with open_service(Settings(**self.server.settings)) as service:
                person = await service.sign_on.person_for(identity)
                return await start_for_person(service.database, person, service.now())

        return {f"{group} by sign-on": asyncio.run(start(group)) for group in groups}

    def call(self, route, token, headers=None):
        method, template = route.split()
        today = str(datetime.now(UTC).date())
        fields = {"first": today, "last": today}
        is_form = method == "POST"
        answer = self.server.http.request(
            method,
            template.format(**self.names),
            params=None if is_form else fields,
            data=fields | {"csrf": csrf_token(token)} if is_form else None,
            headers={"Cookie": f"truetally={token.hex()}", **(headers or {})},
        )
        self.server.http.cookies.clear()
        return answer

    def changes(self):
        log = self.server.ok("GET", "/v1/audit", only="changes")["items"]
        return [entry for entry in log if entry["actor"] != "service"]


@pytest.fixture
def console(start_server):
    with Receiver() as receiver:
        yield Console(start_server(webhooks_allow_private=True), receiver)


def is_sent_to_sign_in(answer):
    return answer.status_code == 303 and answer.headers["location"].startswith("/sign-in")


def test_every_route_outside_the_api_document_has_a_case():
    routes = {
        f"{method} {route.path_format}"
        for route in iter_route_contexts(create_api().routes)
        if not route.include_in_schema
        for method in route.methods
    }
    assert routes == {*WHO_MAY, *PUBLIC, *SIGN_ON, MISSING_PAGE}


def test_the_cases_give_a_viewer_every_read_and_no_change():
    reads = {route for route in WHO_MAY if route.startswith("GET")} | POSTS_THAT_READ
    viewers = {route for route, allowed in WHO_MAY.items() if allowed >= VIEWER}
    assert viewers == reads - PAGES_THAT_ARE_ONLY_A_FORM


def test_each_session_may_do_exactly_its_part(console):
    keys = live_credentials(console.team)
    sessions = {role: console.sign_in(key) for role, key in keys.items()} | console.sign_on()
    assert {role for role, token in sessions.items() if token} == READ_OWN
    sessions = {role: sessions[role] for role in sorted(READ_OWN)}
    before = console.changes()
    for route, allowed in WHO_MAY.items():
        for role in READ_OWN - allowed:
            assert console.call(route, sessions[role]).status_code == 403, (route, role)
    assert console.changes() == before
    for route, allowed in WHO_MAY.items():
        for role in sorted(allowed):
            answer = console.call(route, sessions[role])
            # A form is sent nearly empty, so its own complaint shows that it was reached.
            is_change = route.startswith("POST") and route not in POSTS_THAT_READ
            expected = (200, 303, 409, 422) if is_change else (200,)
            if route == "GET /" and role not in READ_ALL:
                assert answer.headers["location"] == f"/teams/{console.team.name}"
            else:
                assert answer.status_code in expected, (route, role)
            assert not is_sent_to_sign_in(answer), (route, role)
            if role in VIEWER:
                assert SECRET_PATH not in answer.text, route
                offered = re.findall(r'method="post" action="([^"]*)"', answer.text)
                assert {path.rpartition("/")[2] for path in offered} <= {"sign-out", "receipt"}
    for route, status in {MISSING_PAGE: 404, **PUBLIC, **SIGN_ON}.items():
        assert {console.call(route, token).status_code for token in sessions.values()} == {status}


def test_another_teams_session_finds_nothing(console):
    token = console.sign_in(console.server.new_team().new_key("admin"))
    before = console.changes()
    for route in WHO_MAY.keys() - {"GET /"}:
        answer = console.call(route, token)
        assert answer.status_code == (404 if "{team}" in route else 403), route
        assert console.team.name not in answer.text, route
    assert console.changes() == before


def test_a_session_ends_with_its_key_and_a_header_is_no_session(console):
    doomed = Doomed(console.team)
    keys = {name: key for name, key in doomed.keys.items() if "fleet" not in name}
    sessions = {name: console.sign_in(key) for name, key in keys.items()}
    for name, token in sessions.items():
        assert console.call(f"GET {TEAM}/keys", token).status_code == 200, name
    doomed.end()
    assert [name for name, key in doomed.keys.items() if console.sign_in(key)] == []
    for route in (*WHO_MAY, MISSING_PAGE):
        for name, token in sessions.items():
            assert is_sent_to_sign_in(console.call(route, token)), (route, name)
        assert is_sent_to_sign_in(console.call(route, new_token(), bearer(OPERATOR_TOKEN))), route
    for route, status in PUBLIC.items():
        assert console.call(route, sessions["revoked owner"]).status_code == status, route


def test_a_session_is_no_key_to_the_api(console):
    token = console.sign_in(OPERATOR_TOKEN)
    for headers in ({}, bearer(token.hex())):
        assert console.call("GET /v1/teams", token, headers).status_code == 401
