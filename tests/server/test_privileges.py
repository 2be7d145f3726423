"""Other database roles, on a host that grants every new object to its web role as Supabase does."""

import asyncio
import secrets
import subprocess
from urllib.parse import urlsplit

import pytest

from tests.frozen.release import RELEASE, restore
from tests.support.databases import CITUS_STEP, is_citus
from tests.support.servers import sql
from truetally_cli.local.postgres import Postgres
from truetally_server.platform.db import migrate
from truetally_server.platform.db.preflight import prepare_database
from truetally_server.platform.settings import Settings

WEB, GRAFANA = (f"{name}_{secrets.token_hex(4)}" for name in ("Web", "grafana"))
USABLE = """
SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND CASE
    WHEN relkind = 'S' THEN has_sequence_privilege($1, oid, 'SELECT, USAGE, UPDATE')
    WHEN relkind IN ('r', 'v') THEN has_table_privilege($1, oid, 'SELECT, INSERT, UPDATE, DELETE')
    END AND relname NOT LIKE 'citus%'
UNION ALL
SELECT proname FROM pg_proc
WHERE pronamespace = 'public'::regnamespace AND has_function_privilege($1, oid, 'EXECUTE')
"""


def prepare(url):
    asyncio.run(prepare_database(Settings(database_url=url)))


def nodes(url):
    """The database on each node, with Citus's shards in sight."""
    if not is_citus(url):
        return [url]
    parts, query = urlsplit(url), "citus.show_shards_for_app_name_prefixes=*"
    return [
        parts._replace(netloc=f"{parts.username}@{host}:{port}", query=query).geturl()
        for host, port in sql(url, "SELECT nodename, nodeport FROM pg_dist_node")
    ]


def usable(url, role):
    return {name for node in nodes(url) for (name,) in sql(node, USABLE, role)}


def grant_by_default(url):
    for node in nodes(url):
        for kind in ("TABLES", "SEQUENCES", "FUNCTIONS"):
            sql(node, f'ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON {kind} TO "{WEB}"')


@pytest.fixture
def url(postgres_url, databases):
    for role in (WEB, GRAFANA):
        sql(postgres_url, f'CREATE ROLE "{role}"')
    with databases.without_tables() as url:
        grant_by_default(url)
        yield url
    sql(postgres_url, f'DROP ROLE "{WEB}", {GRAFANA}')


def test_a_new_database_is_private_and_another_programs_table_is_left_alone(url):
    sql(url, "CREATE TABLE posts (id serial)")
    prepare(url)
    if is_citus(url):
        sql(url, CITUS_STEP.read_text())
    assert usable(url, WEB) == {"posts", "posts_id_seq"}
    assert usable(url, GRAFANA) == set()


def test_the_upgrade_revokes_the_defaults_and_keeps_what_an_admin_granted(url):
    restore(url, "http://127.0.0.1:9/never-called")
    if is_citus(url):
        sql(url, RELEASE.with_name("0.1.0-citus.sql").read_text())
    sql(url, f"GRANT SELECT ON teams, usage_rows TO {GRAFANA}")
    assert {"signing_keys", "teams_id_seq"} <= usable(url, WEB)
    prepare(url)
    if is_citus(url):
        sql(url, CITUS_STEP.read_text())
    assert usable(url, WEB) == set()
    assert {name for (name,) in sql(url, USABLE, GRAFANA)} == {"teams", "usage_rows"}


def test_a_later_migration_is_private_and_later_grants_stand(url, monkeypatch, tmp_path):
    prepare(url)
    sql(url, f'GRANT SELECT ON teams, plans TO "{WEB}"')
    (tmp_path / "later.sql").write_text("""
        CREATE TABLE later (id bigint GENERATED ALWAYS AS IDENTITY);
        CREATE VIEW later_view AS SELECT * FROM later;
        CREATE SEQUENCE later_numbers;
        CREATE FUNCTION later_sum(a integer) RETURNS integer LANGUAGE sql AS 'SELECT a';
        DROP TABLE plans;
        CREATE TABLE plans (id serial);
    """)
    known = migrate.migration_files() | {9000: tmp_path / "later.sql"}
    monkeypatch.setattr(migrate, "migration_files", lambda: known)
    for _ in range(2):
        prepare(url)
        assert usable(url, WEB) == {"teams", "plans"}


def test_a_dump_restored_onto_such_a_host_is_private_from_the_first_start(tmp_path):
    with Postgres(tmp_path / "postgres") as postgres:
        prepare(postgres.url)
        dump = subprocess.check_output([postgres.bin_dir / "pg_dump", "-Fc", postgres.url])
        sql(postgres.url, f'CREATE ROLE "{WEB}"')
        grant_by_default(postgres.url)
        command = [postgres.bin_dir / "pg_restore", "--clean", "-d", postgres.url]
        subprocess.run(command, check=True, input=dump)
        assert "booked_rows" in usable(postgres.url, WEB)
        prepare(postgres.url)
        assert usable(postgres.url, WEB) == set()
