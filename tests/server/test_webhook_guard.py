"""Nothing here resolves a name or opens a socket: the resolver and the dialler are stand-ins."""

import asyncio
import socket
from ipaddress import IPv6Address, ip_address

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetally_server.webhooks.guard import PRIVATE_TARGET, check_url, is_public
from truetally_server.webhooks.sending import Attempt, post

PUBLIC = ["11.0.0.1", "172.32.0.1", "2a00::1", "64:ff9b::b00:1"]
NOT_PUBLIC = [
    *("0.0.0.0", "127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1"),
    *("100.64.0.1", "192.0.0.200", "198.18.0.1", "224.0.0.1", "240.0.0.1", "255.255.255.255"),
    *("::", "::1", "fe80::1", "fe80::1%eth0", "fec0::1", "fd00::1", "ff0e::1", "2001:db8::1"),
    *("::ffff:127.0.0.1", "::10.0.0.1", "::ffff:0:a00:1", "64:ff9b::a00:1", "64:ff9b:1::1"),
    *("2002:a00:1::", "2001:0:1::1"),
]


def attempt(*answers, unreachable=(), allow_private=False):
    """Each lookup gets the next of `answers`. Returns the attempt and the requests dialled."""
    lookups, dialled = iter(answers), []

    async def resolve(host):
        assert host == "hooks.example"
        if isinstance(answer := next(lookups), Exception):
            raise answer
        return answer

    async def dial(request):
        dialled.append(request)
        if request.url.host in unreachable:
            raise httpx.ConnectError("refused")
        return 200

    url = "https://hooks.example:8443/in?a=%20b"
    return asyncio.run(post(url, {}, b"{}", allow_private, resolve, dial)), dialled


@pytest.mark.parametrize("address", PUBLIC)
def test_the_checked_address_is_dialled_under_the_hosts_name(address):
    outcome, (request,) = attempt([address], ["127.0.0.1"])
    assert outcome == Attempt(200)
    assert (request.url.host, request.url.port) == (address, 8443)
    assert request.url.raw_path == b"/in?a=%20b"
    assert request.headers["host"] == "hooks.example:8443"
    assert request.extensions["sni_hostname"] == "hooks.example"


@pytest.mark.parametrize("address", NOT_PUBLIC)
def test_one_private_address_refuses_the_name(address):
    assert attempt([address]) == (Attempt(error=PRIVATE_TARGET), [])
    assert attempt([PUBLIC[0], address]) == (Attempt(error=PRIVATE_TARGET), [])


def test_the_operator_can_allow_private_addresses():
    assert attempt(["10.0.0.1"], allow_private=True)[0] == Attempt(200)
    check_url("http://localhost:9000/in", allow_private=True)


def test_a_host_must_be_a_name_or_an_address():
    with pytest.raises(ValueError, match="must look like"):
        check_url("http://[", allow_private=True)


def test_the_next_address_is_tried_when_one_cannot_be_reached():
    outcome, dialled = attempt(PUBLIC, unreachable=PUBLIC[:1])
    assert (outcome, [request.url.host for request in dialled]) == (Attempt(200), PUBLIC[:2])
    assert attempt(PUBLIC, unreachable=PUBLIC)[0] == Attempt(error="could not connect")
    assert "did not resolve" in attempt(socket.gaierror())[0].error


@given(st.ip_addresses(v=4))
def test_no_ipv6_form_makes_a_private_address_public(address):
    number = int(address)
    for prefix in ("::", "::ffff:0:0", "::ffff:0:0:0", "64:ff9b::"):
        assert is_public(ip_address(prefix) + number) <= is_public(address)
    assert not is_public(IPv6Address(0x2002 << 112 | number << 80))


@pytest.mark.parametrize(
    "host",
    ["localhost", "A.LOCALHOST.", "127.1", "0x7f000001", "2130706433", "[::1]", "[::ffff:a00:1]"],
)
def test_a_plainly_private_url_is_refused_at_once(host):
    with pytest.raises(ValueError, match="not public"):
        check_url(f"http://{host}/in", allow_private=False)


@pytest.mark.parametrize(
    "url",
    [
        *("", "hooks.example/in", "file:///in", "ftp://hooks.example", "https://"),
        *("https://hooks.example:0", "https://hooks.example:70000", "https://[::1"),
        *("https://a:b@hooks.example", "https://hooks.example/\r\nx: y", "https://a b.example"),
        *("https://hooks.example/\x00", "https://xn--a.example"),
    ],
)
def test_a_malformed_url_is_refused_with_a_cause(url):
    with pytest.raises(ValueError, match=r"must|not a valid"):
        check_url(url, allow_private=True)


@pytest.mark.parametrize("host", ["hooks.example", "bücher.example:8443", "11.0.0.1", "[2a00::1]"])
def test_an_ordinary_url_is_accepted(host):
    check_url(f"HTTPS://{host}/in?token=1", allow_private=False)
