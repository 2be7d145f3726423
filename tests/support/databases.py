"""Databases for tests, on plain PostgreSQL or on every node of a Citus cluster."""

import asyncio
import fcntl
import secrets
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.servers import SECRET_KEY, sql
from truetally_server.platform.db.preflight import prepare_database
from truetally_server.platform.settings import Settings

CITUS_STEP = Path(__file__).parents[2] / "deploy" / "citus.sql"
_DISCONNECT = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1"


def is_citus(database_url):
    return bool(sql(database_url, "SELECT FROM pg_extension WHERE extname = 'citus'"))


def _on_node(url, host, port):
    parts = urlsplit(url)
    login, at, _ = parts.netloc.rpartition("@")
    return parts._replace(netloc=f"{login}{at}{host}:{port}", query="").geturl()


def _named(url, name):
    return urlsplit(url)._replace(path=f"/{name}").geturl()


class Databases:
    """Empty ones; on Citus, copies of one whose tables are there and distributed."""

    def __init__(self, postgres_url):
        self._url = postgres_url
        self._node_urls = [postgres_url]
        self._template = None
        if is_citus(postgres_url):
            self._make_citus_template()

    def close(self):
        if self._template:
            self._drop(self._template)

    def new(self):
        return self._dropped_after_use(self._create(self._template))

    def without_tables(self):
        name = self._create_on_cluster() if self._template else self._create()
        return self._dropped_after_use(name)

    @contextmanager
    def _dropped_after_use(self, name):
        try:
            yield _named(self._url, name)
        finally:
            self._drop(name)

    def _create(self, template=None):
        name = f"test_{secrets.token_hex(6)}"
        copied = f"TEMPLATE {template}" if template else ""
        for node_url in self._node_urls:
            sql(node_url, f"CREATE DATABASE {name} {copied}")
        return name

    def _drop(self, name):
        for node_url in self._node_urls:
            sql(node_url, f"DROP DATABASE {name} WITH (FORCE)")

    def _create_on_cluster(self):
        nodes = sql(self._url, "SELECT nodename, nodeport FROM pg_dist_node ORDER BY groupid")
        self._node_urls = [_on_node(self._url, *node) for node in nodes]
        name = self._create()
        for node_url in self._node_urls:
            sql(_named(node_url, name), "CREATE EXTENSION citus")
        url = _named(self._node_urls[0], name)
        # Adding a node rewrites its roles, which two test processes cannot do at once.
        with CITUS_STEP.open() as any_shared_file:
            fcntl.flock(any_shared_file, fcntl.LOCK_EX)
            sql(url, "SELECT citus_set_coordinator_host($1, $2)", *nodes[0])
            for worker in nodes[1:]:
                sql(url, "SELECT citus_add_node($1, $2)", *worker)
        return name

    def _make_citus_template(self):
        name = self._create_on_cluster()
        url = _named(self._node_urls[0], name)
        asyncio.run(prepare_database(Settings(database_url=url, secret_key=SECRET_KEY)))
        sql(url, CITUS_STEP.read_text())
        # Nobody may be connected to a template, not even the cluster's own background workers.
        for node_url in self._node_urls:
            sql(node_url, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
            sql(node_url, _DISCONNECT, name)
        self._template = name
