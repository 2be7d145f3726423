"""Run a real tool against a mock provider, configured only by what `truetally connect` prints."""

import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.senders.installs import installed
from tests.support.programs import node
from tests.support.servers import OPERATOR_TOKEN, TRUETALLY, free_port

PROMPT = "the-private-prompt"
ANSWER = "the-private-answer"
BUCKETS = ("input", "cache_read", "cache_write", "output")


def npm_package(name, version):
    """The `node_modules` that holds this package. No package's install script is run."""

    def install(folder):
        options = ["--no-audit", "--no-fund", "--ignore-scripts", "--prefix", folder]
        # The machine's own npm comes first, since it knows the machine's registry.
        path = os.environ["PATH"] + ("" if shutil.which("npm") else f"{os.pathsep}{node().parent}")
        command = ["npm", "install", *options, f"{name}@{version}"]
        subprocess.run(command, check=True, env=os.environ | {"PATH": path})

    return installed(f"{name.rpartition('/')[2]}-{version}", install) / "node_modules"


def event_stream(*events):
    """A provider's streamed reply."""
    lines = (
        (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n"
        for each in events
    )
    return "text/event-stream", "".join(lines)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, headers, body = self.server.answer(self.path, self.headers, self._read_body())
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _read_body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *_):
        pass


class _Listener(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Provider(_Listener):
    """Answers the nth call to a path that holds `route` with `reply(n)`: a type and a body."""

    def __init__(self, route, reply):
        super().__init__()
        self.route, self.reply, self.calls = route, reply, 0
        self.names_requests = True

    def answer(self, path, _headers, _body):
        if self.route not in path:
            return 404, {}, b""
        self.calls += 1
        media_type, body = self.reply(self.calls)
        named = {"request-id": f"req_{self.calls}"} if self.names_requests else {}
        return 200, {"Content-Type": media_type, **named}, body.encode()


class Relay(_Listener):
    """Passes requests on to the server, and keeps their bodies in `sent`."""

    def __init__(self, server):
        super().__init__()
        self.target, self.sent = server, b""

    def answer(self, path, headers, body):
        assert "Content-Encoding" not in headers, "text could hide in a compressed body"
        self.sent += body
        kept = {name: headers[name] for name in ("Authorization", "Content-Type") if headers[name]}
        reply = self.target.http.post(path, content=body, headers=kept)
        return reply.status_code, {"Content-Type": reply.headers["Content-Type"]}, reply.content


class Workstation:
    """An empty home in which a tool is connected to a team, and can reach only loopback."""

    def __init__(self, tool, team, relay, environment):
        self.team, self.home = team, Path(environment["HOME"])
        nowhere = f"http://127.0.0.1:{free_port()}"
        proxies = {"http_proxy": nowhere, "https_proxy": nowhere, "no_proxy": "127.0.0.1"}
        self.environment = environment | proxies | {k.upper(): v for k, v in proxies.items()}
        self.profile = ""
        printed = self.truetally("connect", tool, team.name, "--member", "ada", "--json")
        for snippet in json.loads(printed.replace(team.server.url, relay.url))["snippets"]:
            if snippet["file"] is None:
                self.profile += snippet["text"] + "\n"
            else:
                file = self.home / snippet["file"].removeprefix("~/")
                file.parent.mkdir(exist_ok=True)
                file.write_text(snippet["text"])

    def run(self, *command, **variables):
        """The output of a command that must succeed."""
        project = self.home / "project"
        project.mkdir(exist_ok=True)
        shell = ["sh", "-c", self.profile + 'exec "$@"', "sh", *command]
        return _output(shell, cwd=project, env=self.environment | variables)

    def truetally(self, *arguments, key=OPERATOR_TOKEN):
        env = self.environment | {"TRUETALLY_URL": self.team.server.url, "TRUETALLY_KEY": key}
        return _output([TRUETALLY, *arguments], env=env)

    def metered(self, team=None):
        """The rows, the four buckets and the cost that `truetally quota` shows."""
        team = team or self.team
        assert team.ok("GET", "/problems")["items"] == []
        totals = json.loads(self.truetally("quota", team.name, "--json"))["totals"]
        assert totals["usage_only_rows"] == totals["rows"]
        buckets = tuple(totals[f"billed_{bucket}_tokens"] for bucket in BUCKETS)
        return totals["rows"], buckets, totals["cost_usd"] and float(totals["cost_usd"])


def _output(command, **options):
    pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    done = subprocess.run(command, timeout=300, **pipes, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
