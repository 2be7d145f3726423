"""Real servers for tests and benchmarks, and a handle on one team of such a server."""

import asyncio
import errno
import itertools
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import httpx
from prometheus_client.parser import text_string_to_metric_families

TRUETALLY = str(Path(sys.executable).with_name("truetally"))
SAMPLES = Path(__file__).parents[1] / "data"
OPERATOR_TOKEN = secrets.token_hex(16)
METRICS_TOKEN = secrets.token_hex(16)
# Fixed, so that every process can open a database that another one made.
SECRET_KEY = bytes(range(32, 64)).hex()

_row_numbers = itertools.count()
_reserved_ports = []


def row(**fields):
    """A measured request that saves 400 tokens, with a new id."""
    base = {"counterfactual_input_tokens": 1000, "billed_input_tokens": 600}
    return {"request_id": f"r{next(_row_numbers)}", **base, **fields}


def eventually(check, seconds=30):
    """The first truthy result of `check`. Assertions in it are retried too."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(AssertionError, httpx.TransportError):
            if result := check():
                return result
        time.sleep(0.05)
    result = check()
    assert result, f"still {result!r} after {seconds} s"
    return result


def free_port():
    """A port that refuses connections until a server listens on it, with SO_REUSEADDR.

    It stays bound, so Linux gives it to nobody else, neither before a start nor between two.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _reserved_ports.append(holder)
    return holder.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != errno.ECONNREFUSED


def sql(database_url, query, *arguments):
    async def run():
        connection = await asyncpg.connect(database_url, statement_cache_size=0)
        try:
            return await connection.fetch(query, *arguments)
        finally:
            await connection.close()

    return asyncio.run(run())


def create_database(postgres_url):
    name = f"test_{secrets.token_hex(6)}"
    sql(postgres_url, f"CREATE DATABASE {name}")
    return urlsplit(postgres_url)._replace(path=f"/{name}").geturl()


def clean_environment(**settings):
    """This process's environment with exactly these `TRUETALLY_*` settings.

    A server started with it downloads no price list, unless it is given an address.
    """
    settings["price_list_url"] = settings.get("price_list_url") or "off"
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TRUETALLY_")}
    given = {f"TRUETALLY_{k.upper()}": str(v) for k, v in settings.items() if v is not None}
    return kept | given


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def sample_sum(scrape, name, **labels):
    """The sum of the samples that have these labels, or None if there is none."""
    values = [
        sample.value
        for family in text_string_to_metric_families(scrape)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None


def assert_no_exception(log):
    """The service logs one as JSON with a `stack`; Python prints those that escape it."""
    assert '"stack":' not in log, log
    assert "Traceback" not in log, log


class Server:
    """`truetally serve` in its own process group. `settings` are its `TRUETALLY_*` variables."""

    program = TRUETALLY

    def __init__(self, database_url, redis_url=None, workers=1, port=None, **settings):
        self.database_url = database_url
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.workers = workers
        self.settings = {
            "database_url": database_url,
            "redis_url": redis_url,
            "operator_token": OPERATOR_TOKEN,
            "metrics_token": METRICS_TOKEN,
            "secret_key": SECRET_KEY,
            # The samples have fixed dates, which must never age out.
            "retention_days": 20_000,
            **settings,
        }
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.process = None
        self._log = tempfile.NamedTemporaryFile("ab", suffix=".log")  # noqa: SIM115

    def launch(self):
        self.process = subprocess.Popen(
            [self.program, "serve", "--port", str(self.port), "--workers", str(self.workers)],
            env=clean_environment(**self.settings),
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )
        return self

    def wait_until_ready(self):
        def is_ready():
            if self.process.poll() is not None:
                raise RuntimeError(f"the server exited:\n{self.log}")
            return self.http.get("/readyz").status_code == 200

        eventually(is_ready, 120)
        return self

    def start(self):
        return self.launch().wait_until_ready()

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(60)
            finally:
                self.kill()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def call(self, method, path, body=None, key=OPERATOR_TOKEN, **params):
        """`from_` stands for the query parameter `from`."""
        params = {name.rstrip("_"): value for name, value in params.items()}
        return self.http.request(
            method, path, json=body, params=params or None, headers=bearer(key)
        )

    def ok(self, method, path, body=None, key=OPERATOR_TOKEN, **params):
        """The JSON of a call that must succeed."""
        response = self.call(method, path, body, key, **params)
        assert response.is_success, f"{response.status_code} {response.text}"
        return response.json() if response.content else None

    def new_team(self, plan=None, **settings):
        """`plan` is the body of a plan made for this team alone, under the team's name."""
        name = f"team-{secrets.token_hex(4)}"
        if plan is not None:
            self.ok("PUT", f"/v1/plans/{name}", plan)
            settings["plan"] = name
        self.ok("PUT", f"/v1/teams/{name}", settings)
        return Team(self, name)

    def metric(self, name, **labels):
        scrape = self.call("GET", "/metrics", key=METRICS_TOKEN).raise_for_status().text
        return sample_sum(scrape, name, **labels)


class Team:
    """`key` may ingest and read. Other calls use the operator token unless given a key."""

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.path = f"/v1/teams/{name}"
        self.key = self.new_key("ingest", "read")

    def new_key(self, *scopes, member=None):
        return self.ok("POST", "/keys", {"scopes": scopes, "member": member})["key"]

    def call(self, method, path="", body=None, **options):
        return self.server.call(method, self.path + path, body, **options)

    def ok(self, method, path="", body=None, **options):
        return self.server.ok(method, self.path + path, body, **options)

    def post(self, rows, key=None, path="/v1/events", via=None):
        """`rows` is a row, a list of rows, or a body as it is."""
        body = rows if isinstance(rows, str | bytes) else json.dumps(rows)
        return (via or self.server).http.post(path, content=body, headers=bearer(key or self.key))

    def send(self, *rows, key=None):
        """Post rows that must all be accepted."""
        response = self.post(list(rows), key)
        assert response.json().get("accepted") == len(rows), response.text

    def quota(self, **params):
        return self.ok("GET", "/quota", **params)

    def usage(self, **params):
        return self.ok("GET", "/usage", **params)
