"""Slow, hostile and unusual senders beside a good team, which must never be refused."""

import gzip
import json
import resource
import secrets
import socket
import struct
from contextlib import ExitStack, suppress

from tests.faults.processes import assert_memory_is_capped
from tests.faults.senders import (
    connect,
    filled_with,
    flood,
    full_batch,
    gzip_bomb,
    head,
    padded_batch,
    request,
    statuses_until_closed,
)
from tests.faults.soak import rounds
from tests.faults.traffic import NO_ANSWER
from tests.support.servers import OPERATOR_TOKEN, assert_no_exception, eventually, row
from truetally_core.bodies import MAX_BODY_BYTES
from truetally_server.api.uvicorn_internals.protocol import MAX_CONNECTIONS, MAX_PIPELINED_REQUESTS


def test_slow_and_endless_requests_are_refused(under_load):
    load = under_load(request_timeout_seconds=3)
    (server,) = load.servers
    key = server.new_team().key
    post = b"POST /v1/events HTTP/1.1\r\n"
    chunked = post + f"Authorization: Bearer {key}\r\nTransfer-Encoding: chunked\r\n\r\n".encode()
    cases = [
        (b"", []),
        (post + b"Host: te", [408]),
        (head(key, 100), [408]),
        (head(key, 100) + b"{", [408]),
        (head(key, 100, "/v1/teams/any/voids") + b"{", [408]),
        (head("wrong", MAX_BODY_BYTES) + b"{", [401]),
        (head("wrong", 2**20, "/v1/teams/any/voids") + b"{", [401]),
        (head(key, MAX_BODY_BYTES + 1) + b"{", [413]),
        (post + b"Cookie: " + b"x" * 50_000, [431]),
        (b"GET /" + b"x" * 50_000, [431]),
        (post + b"a: b\r\n" * 200, [431]),
        (chunked + b"1\r\n{\r\n0\r\nTrailer: " + b"x" * 50_000, [431]),
        (b"CONNECT test:80 HTTP/1.1\r\n\r\n", [400]),
        (b"\x16\x03\x01 not HTTP", [400]),
    ]
    for _ in rounds():
        opened = [(connect(server, first), expected) for first, expected in cases * 10]
        load.goes_on()
        # Progress by the byte earns no more time.
        with connect(server, post + b"Cookie: ") as dripping:

            def is_cut_off(dripping=dripping):
                with suppress(ConnectionError):
                    return not dripping.send(b"x")
                return True

            eventually(is_cut_off)
        for connection, expected in opened:
            assert statuses_until_closed(connection) == expected
    assert_memory_is_capped(server)
    load.prove()


def test_hoarded_connections_and_uploads_shut_nobody_out(under_load):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    load = under_load(request_timeout_seconds=300)
    (server,) = load.servers
    hoarder, newcomer = server.new_team(), server.new_team()
    void = json.dumps({"request_ids": ["unknown"], "reason": "test"}).ljust(2**20)
    for _ in rounds():
        with ExitStack() as stack:
            oldest = connect(server)
            for _ in range(MAX_CONNECTIONS + 50):
                stack.enter_context(connect(server, b"GET / HTTP/1.1\r\nCookie: " + b"x" * 8000))
            assert statuses_until_closed(oldest) == []
            for key in ["wrong", hoarder.key] * 8:
                stack.enter_context(connect(server, head(key, MAX_BODY_BYTES) + b" " * 4 * 2**20))
            assert newcomer.post(full_batch()).json()["accepted"] == 10_000
            assert flood(server, [OPERATOR_TOKEN], void, 1, 1, f"{newcomer.path}/voids") == {200: 1}
            load.goes_on()
    assert_memory_is_capped(server)
    # A sender whose idle connection was dropped to make room finds it closed.
    load.prove(allowed={NO_ANSWER})


def test_costly_bodies_and_wrong_keys_are_refused_within_the_memory_cap(under_load):
    load = under_load()
    (server,) = load.servers
    flooder = server.new_team()
    # One such character makes Python take four bytes for each of the others.
    wide_text = ('["\N{GRINNING FACE}' + "x" * (MAX_BODY_BYTES - 10) + '"]').encode()
    cases = {
        "oversized": (b" " * (MAX_BODY_BYTES + 1), 413),
        "gzip bomb": (gzip_bomb(), 413),
        "empty gzip members": (filled_with(gzip.compress(b"")), 413),
        "gzip padding": (gzip.compress(b"").ljust(MAX_BODY_BYTES, b"\0"), 422),
        "nested": (b"[" * 900_000, 400),
        "nested objects": (b'{"a":' * 900_000, 422),
        "tiny rows": (filled_with(b'{"request_id":"a","tokens_after":1}\n'), 413),
        "empty objects": (gzip.compress(b"[" + b"{}," * 490_000 + b"{}]"), 413),
        "wide text": (wide_text, 422),
        "rejected rows": (gzip.compress(full_batch(lambda n: row(**{f"field_{n}": 1}))), 422),
        "broken wide text": (wide_text[:-1], 400),
        "padded": (padded_batch(), 200),
        "members": (full_batch(lambda n: row(member=f"dev-{n}")), 200),
        "models": (full_batch(lambda n: row(model=f"model-{n}")), 200),
    }

    def flood_ingest(name, body, expected):
        at_once = 4 if expected == 200 else 32
        # A new key each time stays under the rate limit.
        statuses = flood(server, [flooder.new_key("ingest")], body, at_once, at_once)
        assert statuses.keys() - {503} == {expected}, name

    def flood_api():
        voids = f"{load.team.path}/voids"
        for body, expected in [(b"[" * 2**20, 400), (b"[" + b"{}," * 690_000 + b"{}]", 422)]:
            assert flood(server, [OPERATOR_TOKEN], body, 8, 8, voids).keys() - {503} == {expected}

    def flood_wrong_keys():
        keys = [secrets.token_hex(16) for _ in range(500)]
        assert flood(server, keys, b"{}", len(keys), 50).keys() == {401}
        assert flood(server, keys, padded_batch(), 50, 50).keys() == {401}

    for _ in rounds():
        for name, case in cases.items():
            load.goes_on_during(flood_ingest, name, *case)
            assert_memory_is_capped(server)
        load.goes_on_during(flood_api)
        load.goes_on_during(flood_wrong_keys)
    assert_memory_is_capped(server)
    load.prove()


def test_every_complete_request_is_stored_however_its_sender_behaves(under_load):
    load = under_load()
    (server,) = load.servers

    def requests(count, rows=1, extra=""):
        """Under a key that the server has yet to look up."""
        key = load.team.new_key("ingest")
        batches = [[load.new_row() for _ in range(rows)] for _ in range(count)]
        ids = [each["request_id"] for batch in batches for each in batch]
        return b"".join(request(key, batch, extra) for batch in batches), ids

    def expect_stored(ids):
        eventually(lambda: load.are_stored(ids))
        load.acknowledged.update(ids)

    upgrade = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEA\r\n"
    for _ in rounds():
        for count, rows, extra in [(1, 1, ""), (20, 1, ""), (1, 5000, ""), (3, 100, upgrade)]:
            data, ids = requests(count, rows, extra)
            half_closed = connect(server, data)
            half_closed.shutdown(socket.SHUT_WR)
            assert statuses_until_closed(half_closed) == [200] * count
            expect_stored(ids)

            data, ids = requests(count, rows, extra)
            connect(server, data + head(load.team.key, 100) + b"{").close()
            expect_stored(ids)

        data, ids = requests(5)
        with connect(server, data) as reset:
            reset.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        expect_stored(ids)

        data, ids = requests(2 * MAX_PIPELINED_REQUESTS)
        statuses = statuses_until_closed(connect(server, data))
        assert set(statuses) == {200}
        assert MAX_PIPELINED_REQUESTS <= len(statuses) < len(ids)
        expect_stored(ids[: len(statuses)])
    load.prove()
    assert_no_exception(server.log)
