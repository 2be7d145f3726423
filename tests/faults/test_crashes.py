"""Processes that are killed or replaced while rows arrive."""

import signal

from tests.faults.processes import killed, signal_all, workers
from tests.faults.soak import rounds
from tests.faults.traffic import NO_ANSWER
from tests.support.servers import eventually, is_listening


def replace_workers(server, victims):
    signal_all(victims, signal.SIGKILL)
    eventually(lambda: len(set(workers(server)) - set(victims)) == server.workers, 60)


def test_a_killed_worker_is_replaced_even_while_postgres_is_down(under_load, postgres):
    load = under_load(workers=2)
    (server,) = load.servers
    for _ in rounds():
        # Each in turn, since one of them may have all the connections.
        for victim in workers(server):
            replace_workers(server, [victim])
            load.goes_on()
        with killed(postgres):
            load.meets(503)
            replace_workers(server, workers(server))
            eventually(lambda: server.http.get("/healthz").is_success, 60)
        load.goes_on()
    load.prove(allowed={503, NO_ANSWER})


def test_the_whole_server_is_killed(under_load):
    load = under_load()
    for _ in rounds():
        load.servers[0].kill()
        load.meets(NO_ANSWER)
        load.servers[0].start()
        load.goes_on()
    load.prove(allowed={NO_ANSWER})


def test_workers_leave_the_port_once_their_supervisor_is_killed(under_load):
    load = under_load(workers=2)
    (server,) = load.servers
    for _ in rounds():
        server.process.kill()
        try:
            eventually(lambda: not is_listening(server.port), 60)
        except AssertionError:
            server.kill()
            raise
        server.start()
        load.goes_on()
    load.prove(allowed={NO_ANSWER})


def test_postgres_is_killed(under_load, postgres):
    load = under_load()
    (server,) = load.servers
    for _ in rounds():
        with killed(postgres):
            load.meets(503)
            assert server.http.get("/readyz").status_code == 503
            assert load.team.call("GET", "/quota").status_code == 503
        load.goes_on()
    load.prove(allowed={503})


def test_a_rolling_restart_of_two_replicas(under_load):
    load = under_load(replicas=2)
    for _ in rounds():
        for server in load.servers:
            server.stop()
            assert server.process.returncode == 0
            load.goes_on()
            server.start()
    load.prove(allowed={NO_ANSWER})
