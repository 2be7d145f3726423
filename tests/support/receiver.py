"""A webhook endpoint on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Received(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def event(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        receiver = self.server
        status = receiver.status
        receiver.received.append(Received(self.path, headers, body))
        receiver.may_answer.wait()
        self.send_response(status)
        for header in receiver.answer_headers.items():
            self.send_header(*header)
        self.end_headers()
        receiver.may_finish.wait()

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """Clear `may_answer` to stall before the status line, or `may_finish` before the body."""

    # Past the default of 5, a sender's connection waits for a retransmission.
    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.status = 200
        self.answer_headers = {}
        self.received = []
        self.may_answer, self.may_finish = threading.Event(), threading.Event()
        self._let_go()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._let_go()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A sender that hangs up is part of several tests."""

    def _let_go(self):
        self.may_answer.set()
        self.may_finish.set()
