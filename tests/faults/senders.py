"""Raw HTTP, and bodies that cost a server far more than they cost their sender."""

import gzip
import json
import re
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection

from tests.support.servers import bearer, row
from truetally_core.bodies import MAX_BODY_BYTES, MAX_ROWS


def connect(server, first=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    connection.sendall(first)
    return connection


def head(key, length, path="/v1/events", extra=""):
    lines = f"POST {path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {key}\r\n{extra}"
    return f"{lines}Content-Length: {length}\r\n\r\n".encode()


def request(key, rows, extra=""):
    body = json.dumps(rows).encode()
    return head(key, len(body), extra=extra) + body


def statuses_until_closed(connection):
    received = b""
    with connection, suppress(ConnectionResetError):
        while data := connection.recv(2**16):
            received += data
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d{3}) ", received)]


def flood(server, keys, body, requests, at_once, path="/v1/events"):
    """How often each status came. The keys take turns."""

    def post(number):
        with closing(HTTPConnection("127.0.0.1", server.port, timeout=120)) as connection:
            connection.request("POST", path, body, bearer(keys[number % len(keys)]))
            response = connection.getresponse()
            response.read()
            return response.status

    with ThreadPoolExecutor(at_once) as pool:
        return Counter(pool.map(post, range(requests)))


def filled_with(piece):
    return piece * (MAX_BODY_BYTES // len(piece))


def full_batch(make_row=lambda number: row()):
    return json.dumps([make_row(number) for number in range(MAX_ROWS)]).encode()


def padded_batch():
    return full_batch().ljust(MAX_BODY_BYTES)


def gzip_bomb():
    return gzip.compress(b" " * 2**24) * 64
