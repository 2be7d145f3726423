"""Single sign-on against a real provider, for what needs no browser."""

from contextlib import ExitStack
from urllib.parse import urlencode

import httpx
import pytest
from joserfc import jwt

from tests.console.identity_provider import ACCESS, CLIENT_SECRET, IdentityProvider
from tests.console.visitor import words
from tests.server.in_process import in_process
from tests.support.servers import Server, Team, assert_no_exception, free_port, row, sql
from truetally_server.tenants.credentials import AuthenticationFailed
from truetally_server.tenants.identity_provider import Attempt


@pytest.fixture(scope="module")
def provider():
    return IdentityProvider()


@pytest.fixture(scope="module")
def replicas(databases, provider):
    """The first is running. Tests start the second with settings of their own."""
    with databases.new() as url:
        first, second = (Server(url, **provider.settings) for _ in range(2))
        with provider.start(first.url, second.url), first:
            first.ok("PUT", "/v1/teams/acme", {})
            first.ok("PUT", "/v1/teams/globex", {})
            Team(first, "acme").send(*(row(member=m) for m in ("di@acme.example", "dev-1", "zoe")))
            yield first, second
            assert_no_exception(first.log)
            assert CLIENT_SECRET not in first.log


@pytest.fixture
def console(replicas):
    return replicas[0]


@pytest.fixture
def second_with(replicas):
    first, second = replicas
    with ExitStack() as stack:

        def start(**settings):
            stack.close()
            second.settings = first.settings | settings
            return stack.enter_context(second)

        yield start


def callback_for(visitor, account, **query):
    """Log in at the provider, and return the path to which it sends the browser back."""
    step = visitor.get(f"/sign-on?{urlencode(query)}")
    while "/sign-on/callback?" not in step.headers.get("location", ""):
        if step.is_redirect:
            step = visitor.send(step.next_request)
        else:
            step = visitor.post(step.raise_for_status().url, data={"account": account})
    return step.next_request.url.raw_path.decode()


@pytest.fixture
def sign_on(visit, console):
    def as_account(account, on=console, **query):
        visitor = visit(None, on)
        return visitor, visitor.get(callback_for(visitor, account, **query))

    return as_account


@pytest.mark.parametrize(
    ("account", "actor", "statuses"),
    [
        ("ana", "sso:ana@example.com", [200, 200, 200, 200, 200]),
        ("bo", "sso:bo@example.com", [200, 200, 200, 200, 403]),
        ("cy", "sso:cy@acme.example", [200, 200, 404, 403, 403]),
        # An address that is not verified gives nothing, and cannot pass for its owner's.
        ("ed", "sso:ana@example.com (ed)", [200, 200, 404, 403, 403]),
        ("di", "sso:di@acme.example", [200, 403, 404, 403, 403]),
        ("flo", "sso:dev-1", [200, 403, 404, 403, 403]),
    ],
)
def test_a_person_gets_the_view_of_their_first_rule(sign_on, console, account, actor, statuses):
    visitor, _ = sign_on(account)
    paths = ["/teams/acme", "/teams/acme/keys", "/teams/globex", "/audit", "/new-team"]
    assert [visitor.get(path).status_code for path in paths] == statuses
    assert ("zoe" in visitor.get("/teams/acme").text) == (statuses[1] == 200)
    entry = console.ok("GET", "/v1/audit")["items"][0]
    assert (entry["action"], entry["actor"]) == ("console.signed_in", actor)
    stored = sql(console.database_url, "SELECT sealed_person FROM console_sessions")
    assert not any(b"example" in sealed for (sealed,) in stored)


@pytest.mark.parametrize(
    ("account", "cause"),
    [
        ("stranger", "<b>zed</b>@example.com has no access"),
        ("unverified", "did not give a verified e-mail address"),
        ("gus", "the team gone, which does not exist"),
        ("", "refused, with access_denied"),
    ],
)
def test_anyone_else_gets_nothing_and_is_told_why(sign_on, console, account, cause):
    before = console.metric("truetally_authentication_failures_total") or 0
    visitor, page = sign_on(account)
    assert (page.status_code, visitor.is_signed_in) == (403, False)
    assert cause in words(page)
    assert console.metric("truetally_authentication_failures_total") == before + 1


def test_none_shuts_out_a_person_whose_address_is_not_verified(sign_on, visit, second_with):
    visitor, _ = sign_on("ed")
    assert visitor.get("/teams/acme").status_code == 200
    second = second_with(oidc_access=f"ana@example.com=none\n{ACCESS}")
    assert visit(None, second, cookies=visitor.cookies).get("/teams/acme").status_code == 303
    assert "has no access" in words(sign_on("ed", second)[1])


def test_only_the_browser_that_began_can_finish_and_only_once(visit, console, provider):
    visitor, other = visit(None, console), visit(None, console)
    callback, others_callback = callback_for(visitor, "ana"), callback_for(other, "cy")
    copy = visit(None, console, cookies=httpx.Cookies(visitor.cookies))
    assert "began in another browser" in words(other.get(callback))
    # The state is this browser's own, but the code was given for another's PKCE challenge.
    code = httpx.URL(callback_for(visitor, "ana")).params["code"]
    swapped = httpx.URL(others_callback).copy_set_param("code", code)
    assert "invalid_grant" in words(other.get(swapped))
    assert visitor.get(callback).status_code == 303
    # Even if the provider were to take the code a second time.
    nonce = jwt.decode(provider.answer_next_with()["id_token"], provider.key).claims["nonce"]
    provider.answer_next_with(id_token=provider.id_token(nonce), access_token="any")
    assert "was used already" in words(copy.get(callback))
    assert [each.is_signed_in for each in (visitor, other, copy)] == [True, False, False]


def test_an_attempt_expires(database_url):
    with in_process(database_url) as app:
        attempt = Attempt(redirect_url="", then="/", expires_at=app.service.clock() - 1)
        with pytest.raises(AuthenticationFailed, match="took too long"):
            app.run(app.service.sign_on.finish(attempt, "code", app.service.now()))


def test_each_tab_keeps_its_destination_which_never_leaves_the_site(visit, console):
    visitor = visit(None, console)
    asked = {
        "/teams/acme?at=2026-03-01&by=member": "/teams/acme?at=2026-03-01&by=member",
        "//example.invalid": "/",
        "https://example.invalid": "/",
        f"/audit?{'x' * 3000}": "/audit",
    }
    callbacks = [callback_for(visitor, "ana", then=then) for then in asked]
    assert [visitor.get(each).headers["location"] for each in callbacks] == list(asked.values())
    for _ in range(40):
        visitor.get("/sign-on")
    assert len(visitor.get("/sign-in").request.headers["cookie"]) < 5000


def test_a_session_ends_when_the_rules_no_longer_give_it(sign_on, visit, second_with):
    visitors = {account: sign_on(account)[0] for account in ("ana", "bo", "cy", "di")}
    rules = "cy@acme.example=member:acme\n" + ACCESS.replace("group:CN=Finance", "group:CN=Sales")
    second = second_with(oidc_access=rules)
    stays = [visit(None, second, cookies=each.cookies).is_signed_in for each in visitors.values()]
    assert stays == [True, False, False, True]
    assert not visitors["bo"].is_signed_in

    second = second_with(oidc_issuer=f"http://127.0.0.1:{free_port()}")
    visitor = visit(None, second, cookies=visitors["ana"].cookies)
    assert not visitor.is_signed_in
    page = visitor.get("/sign-on")
    assert page.status_code == 503
    assert "provider cannot be used: it did not answer" in words(page)
    assert visitor.sign_in().status_code == 303


def test_a_new_client_secret_ends_no_session_and_a_wrong_one_is_named(sign_on, visit, second_with):
    visitor, _ = sign_on("ana")
    second = second_with(oidc_client_id="second", oidc_client_secret="a-second-secret")
    assert visit(None, second, cookies=visitor.cookies).is_signed_in
    assert sign_on("ana", on=second)[0].is_signed_in
    _, page = sign_on("ana", on=second_with(oidc_client_secret="outdated"))
    assert "refused, with invalid_client" in words(page)


def test_a_public_client_behind_a_proxy_that_hides_the_host(visit, second_with, console):
    settings = {"oidc_redirect_url": f"{console.url}/sign-on/callback", "oidc_client_secret": None}
    second = second_with(oidc_client_id="public", **settings)
    visitor = visit(None, second)
    assert visitor.get(callback_for(visitor, "ana")).status_code == 303
    asked = visitor.get("/sign-on").next_request.url.params
    assert asked["redirect_uri"] == settings["oidc_redirect_url"]


def test_without_the_settings_there_is_no_single_sign_on(visit):
    visitor = visit(None)
    assert "/sign-on" not in visitor.get("/sign-in").text
    assert [visitor.get(path).status_code for path in ("/sign-on", "/sign-on/callback")] == [
        404
    ] * 2
