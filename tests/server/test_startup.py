import subprocess
from contextlib import ExitStack

from tests.support.servers import TRUETALLY, Server, clean_environment, sql


def test_replicas_that_start_together_migrate_once(database_url):
    replicas = [Server(database_url).launch() for _ in range(3)]
    with ExitStack() as stack:
        for replica in replicas:
            stack.callback(replica.stop)
        for replica in replicas:
            replica.wait_until_ready()
        assert replicas[0].log.count("no Redis is set") == 1


def test_a_newer_database_is_refused(start_server, database_url):
    start_server().stop()
    sql(database_url, "INSERT INTO migrations (number) VALUES (9999)")
    environment = clean_environment(**Server(database_url).settings)
    command = [TRUETALLY, "serve", "--port", "0"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert result.returncode != 0
    assert "newer than this program" in result.stderr
