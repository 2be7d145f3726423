"""Single sign-on in Chromium: a real provider, and two replicas behind an HTTPS proxy."""

import itertools
import ssl
import subprocess
import threading
import time
from base64 import urlsafe_b64encode
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from tests.console.identity_provider import IdentityProvider, new_key
from tests.support.servers import Server, assert_no_exception


class _Forward(BaseHTTPRequestHandler):
    def do_GET(self):
        # A sign-on starts on one replica and finishes on the other.
        fixed = {"/sign-on": 0, "/sign-on/callback": 1}.get(self.path.partition("?")[0])
        replica = self.server.replicas[next(self.server.turns) if fixed is None else fixed]
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = [*self.headers.items(), ("X-Forwarded-Proto", "https")]
        request = httpx.Request(
            self.command, replica.url + self.path, headers=headers, content=body
        )
        answer = replica.http.send(request)
        self.send_response_only(answer.status_code)
        for header in answer.headers.multi_items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(answer.content)

    do_POST = do_GET  # noqa: N815


class HttpsProxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, replicas, folder):
        super().__init__(("127.0.0.1", 0), _Forward)
        request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=proxy -keyout key -out crt"
        subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "crt", folder / "key")
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.replicas, self.turns = replicas, itertools.cycle([0, 1])
        self.url = f"https://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """Chromium hangs up once on a certificate that it does not know."""


@pytest.fixture(scope="module")
def provider():
    return IdentityProvider()


# It is used by every test, so that it is set up before the browser and outlives it.
@pytest.fixture(scope="module", autouse=True)
def proxy(databases, provider, tmp_path_factory):
    with databases.new() as url, ExitStack() as stack:
        replicas = [stack.enter_context(Server(url, **provider.settings)) for _ in range(2)]
        replicas[0].ok("PUT", "/v1/teams/acme", {})
        proxy = stack.enter_context(HttpsProxy(replicas, tmp_path_factory.mktemp("proxy")))
        stack.callback(proxy.shutdown)
        stack.enter_context(provider.start(proxy.url))
        yield proxy
        assert_no_exception(replicas[0].log + replicas[1].log)


@pytest.fixture
def page(browser, proxy, provider):
    asked = []
    with browser.new_context(base_url=proxy.url, ignore_https_errors=True) as context:
        context.on("request", lambda request: asked.append(request.url))
        yield context.new_page()
    assert all(url.startswith((proxy.url, provider.url)) for url in asked)


def go_to_provider(page, provider):
    """Follow the sign-in page's link, and return what the provider is asked."""
    with page.expect_request(lambda sent: sent.url.startswith(f"{provider.url}/auth?")) as asked:
        page.get_by_role("link", name="single sign-on").click()
    return httpx.URL(asked.value.url).params


def log_in(page, account):
    page.get_by_label("Account").fill(account)
    page.keyboard.press("Enter")


def test_a_link_leads_through_the_provider_to_its_page(page, proxy, provider):
    link = "/teams/acme?at=2026-12-01"
    page.goto(link)
    asked = go_to_provider(page, provider)
    assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
    log_in(page, "cy")
    page.wait_for_url(proxy.url + link)
    expect(page.get_by_role("banner")).to_contain_text("cy@acme.example")
    (cookie,) = page.context.cookies(proxy.url)
    assert (cookie["name"], cookie["secure"], cookie["httpOnly"]) == (
        "__Host-truetally",
        True,
        True,
    )
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/sign-in")
    page.goto(link)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_someone_who_is_refused_can_pick_another_account(page, proxy, provider):
    page.goto("/audit")
    go_to_provider(page, provider)
    log_in(page, "stranger")
    expect(page.get_by_role("alert")).to_contain_text("<b>zed</b>@example.com has no access")
    go_to_provider(page, provider)
    log_in(page, "ana")
    page.wait_for_url(f"{proxy.url}/audit")
    expect(page.get_by_role("main")).to_contain_text("ana@example.com")


def unsigned(token):
    header = urlsafe_b64encode(b'{"alg": "none"}').decode().rstrip("=")
    return f"{header}.{token.split('.')[1]}."


def test_wrong_expired_and_replayed_tokens_are_refused(page, proxy, provider):
    def sign_on_with(make_token):
        page.context.clear_cookies()
        page.goto("/sign-in")
        provider.answer_next_with(id_token=make_token(go_to_provider(page, provider)["nonce"]))
        with page.expect_response(lambda got: "/sign-on/callback" in got.url) as answer:
            log_in(page, "ana")
        page.wait_for_url(f"{proxy.url}/**")
        return answer.value.status

    # Our own signing is sound, so what follows is refused for the one thing that differs.
    assert sign_on_with(provider.id_token) == 303
    earlier = provider.answer_next_with()["id_token"]
    long_ago = int(time.time()) - 600
    faults = [
        ("invalid_claim", lambda _: earlier),
        ("missing_claim", lambda nonce: provider.id_token(nonce, nonce=None)),
        ("expired_token", lambda nonce: provider.id_token(nonce, iat=long_ago, exp=long_ago + 300)),
        ("invalid_claim", lambda nonce: provider.id_token(nonce, aud="second")),
        ("invalid_claim", lambda nonce: provider.id_token(nonce, iss="http://localhost:9")),
        ("bad_signature", lambda nonce: provider.id_token(nonce, key=new_key())),
        ("unsupported_algorithm", lambda nonce: unsigned(provider.id_token(nonce))),
        ("decode_error", lambda _: "not a token"),
        # The provider's further claims are about ana, and so about someone else.
        ("invalid_userinfo", lambda nonce: provider.id_token(nonce, sub="bo", groups=None)),
    ]
    for code, make_token in faults:
        assert sign_on_with(make_token) == 403
        expect(page.get_by_role("alert")).to_contain_text(code)
        page.goto("/")
        assert page.url.endswith("/sign-in")
