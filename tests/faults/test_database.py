"""A database that is cut off, frozen, slow or out of space."""

import asyncio
import errno
import gzip
import itertools
import os
import subprocess
import tempfile
from pathlib import Path

import asyncpg
import pytest

from tests.faults.cutting_proxy import MARK, cutting_proxy
from tests.faults.processes import assert_memory_is_capped, frozen
from tests.faults.senders import flood, full_batch, padded_batch
from tests.faults.soak import SOAK, rounds
from tests.faults.traffic import NO_ANSWER
from tests.support.servers import METRICS_TOKEN, create_database, eventually, row
from truetally_cli.local.postgres import Postgres
from truetally_server.api.permissions import Caller
from truetally_server.limits.team_settings import TeamChange, put_team
from truetally_server.platform.db.preflight import prepare_database
from truetally_server.platform.settings import Settings
from truetally_server.service import open_service
from truetally_server.tenants.credentials import OPERATOR, digest_of
from truetally_server.tenants.keys import NewKey, create_key


def test_the_connection_is_cut_between_a_commit_and_its_answer(under_load, postgres):
    direct_url = create_database(postgres.url)
    with cutting_proxy(postgres) as (folder, cutting):
        load = under_load(database_url=direct_url.replace(str(postgres.socket_dir), folder))

        def committed_unanswered():
            """The cut may also fall on a search for repeats, before anything is stored."""
            marked = load.new_row(MARK)
            cutting.set()
            status = load.team.post(marked).status_code
            cutting.clear()
            return status == 503 and load.are_stored([marked["request_id"]]) and marked

        for _ in rounds():
            for _ in range(3):
                assert load.team.post(eventually(committed_unanswered)).json()["duplicate"] == 1
            load.goes_on()
        load.prove(allowed={503})


def test_a_frozen_database_costs_only_503s(under_load, postgres):
    load = under_load(database_timeout_seconds=2)
    (server,) = load.servers
    keys = [eventually(server.new_team).key for _ in range(6)]
    bodies = [padded_batch(), gzip.compress(full_batch())]
    for _ in rounds():
        for key in keys:
            eventually(lambda key=key: load.team.post(row(), key).status_code == 200)
        with frozen(postgres):
            # The first finds its keys still trusted; the second has to wait for lookups.
            for body in bodies:
                assert flood(server, keys, body, requests=60, at_once=60).keys() == {503}
            load.meets(503)
            assert server.http.get("/healthz").status_code == 200
            assert server.http.get("/readyz").status_code == 503
            assert server.call("PUT", "/v1/teams/new", {}).status_code == 503
            scrape = server.call("GET", "/metrics", key=METRICS_TOKEN)
            assert scrape.status_code == 200
            assert "truetally_ingest_rows_total" in scrape.text
        load.goes_on()
    assert_memory_is_capped(server)
    load.prove(allowed={503})


def test_sigterm_ends_a_server_whose_database_is_frozen(under_load, postgres):
    load = under_load(database_timeout_seconds=2)
    (server,) = load.servers
    for _ in rounds():
        with frozen(postgres):
            load.meets(503)
            server.stop()
        assert server.process.returncode == 0
        server.start()
        load.goes_on()
    load.prove(allowed={503, NO_ANSWER})


def test_a_revocation_is_heard_while_last_uses_cannot_be_written(postgres):
    """With the stamp in its way, `sync` would return only at the database's deadline."""

    async def run(settings):
        await prepare_database(settings)
        blocker = await asyncpg.connect(settings.database_url)
        async with open_service(settings) as service:
            actor = Caller(service, OPERATOR).actor
            await put_team(service.database, actor, "team", TeamChange())
            team = await service.teams.named("team")
            made = await create_key(service.database, actor, team, NewKey(scopes=["ingest"]))
            digest = digest_of(made.key.encode())
            await service.keys.find(digest)
            async with blocker.transaction():
                await blocker.execute("LOCK api_keys IN SHARE MODE")
                await service.keys.sync()
                assert service.keys.cached(digest)
                await blocker.execute("UPDATE api_keys SET revoked_at = now()")
            await service.keys.sync()
            assert service.keys.cached(digest) is None
        await blocker.close()

    asyncio.run(run(Settings(database_url=create_database(postgres.url))))


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory() as folder:
        size = "2g" if SOAK else "400m"
        command = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]
        mount = subprocess.run(command, capture_output=True, text=True)
        if mount.returncode:
            pytest.skip(f"a full disk needs the right to mount a tmpfs: {mount.stderr.strip()}")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def fill(path):
    assert os.path.ismount(path.parent)
    with (
        path.open("wb", buffering=0) as file,
        pytest.raises(OSError, match=os.strerror(errno.ENOSPC)),
    ):
        file.writelines(itertools.repeat(bytes(2**20)))


def test_a_full_disk(small_disk, under_load):
    with Postgres(small_disk / "postgres") as postgres:
        load = under_load(database_url=postgres.url)

        def recovered():
            # Postgres stops for good when it is its write-ahead log that finds no room.
            if not postgres.running:
                postgres.start()
            return load.team.post(load.new_row()).status_code == 200

        for _ in rounds():
            fill(small_disk / "filler")
            load.meets(503)
            (small_disk / "filler").unlink()
            eventually(recovered, 60)
            load.goes_on()
        load.prove(allowed={503})
