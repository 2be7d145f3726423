"""Real connections, to receivers on loopback."""

import asyncio
import ssl

import pytest

from tests.support.receiver import Receiver
from tests.support.tls import self_signed
from truetally_server.webhooks import sending
from truetally_server.webhooks.sending import Attempt


def post(url):
    async def to_loopback(_):
        return ["127.0.0.1"]

    return asyncio.run(sending.post(url, {}, b"{}", allow_private=True, resolve=to_loopback))


@pytest.fixture
def certificate(tmp_path):
    """A file with a key and a self-signed certificate for hooks.example."""
    return self_signed(tmp_path, "hooks.example")


def test_tls_is_checked_against_the_name_and_not_the_address(certificate, monkeypatch):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with Receiver(tls) as receiver:
        assert "certificate" in post(f"https://hooks.example:{receiver.server_port}").error
        trusting = ssl.create_default_context(cafile=certificate)
        monkeypatch.setattr(sending, "_tls_context", lambda: trusting)
        assert "certificate" in post(f"https://other.example:{receiver.server_port}").error
        assert receiver.received == []
        assert post(f"https://hooks.example:{receiver.server_port}") == Attempt(200)


def test_neither_a_redirect_nor_a_proxy_variable_moves_a_delivery(monkeypatch):
    with Receiver() as receiver, Receiver() as elsewhere:
        for name in ("http_proxy", "all_proxy", "no_proxy"):
            value = "" if name == "no_proxy" else elsewhere.url
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        receiver.status, receiver.answer_headers = 307, {"location": elsewhere.url}
        assert "redirects are not followed" in post(receiver.url).error
        assert (len(receiver.received), elsewhere.received) == (1, [])


def test_an_answers_body_is_not_waited_for_and_its_headers_are_bounded():
    with Receiver() as receiver:
        receiver.may_finish.clear()
        receiver.answer_headers = {"content-length": str(10**12)}
        assert post(receiver.url) == Attempt(200)
        receiver.answer_headers = {"padding": "x" * 1_000_000}
        assert "not HTTP" in post(receiver.url).error


def test_an_endpoint_that_never_answers_times_out(monkeypatch):
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.2)
    with Receiver() as receiver:
        receiver.may_answer.clear()
        assert post(receiver.url) == Attempt(error="no answer within 0.2 s")
