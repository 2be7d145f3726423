"""Processes that are killed or replaced while rows arrive."""

import signal

from tests.faults.load import NO_ANSWER, ROUNDS
from tests.faults.processes import killed, signal_all, workers
from tests.faults.senders import connect
from tests.support.servers import eventually


def replace_workers(server, victims):
    signal_all(victims, signal.SIGKILL)
    eventually(lambda: len(set(workers(server)) - set(victims)) == server.workers, 60)


def test_a_killed_worker_is_replaced_even_while_postgres_is_down(under_load, postgres):
    load = under_load(workers=2)
    (server,) = load.servers
    for _ in range(ROUNDS):
        replace_workers(server, workers(server)[:1])
        load.goes_on()
    with killed(postgres):
        load.meets(503)
        replace_workers(server, workers(server))

        def has_tried_to_start():
            return (
                "startup failed" in server.log or server.http.get("/healthz", timeout=1).is_success
            )

        eventually(has_tried_to_start, 60)
    load.prove(allowed={503, NO_ANSWER})


def test_the_whole_server_is_killed(under_load):
    load = under_load()
    for _ in range(ROUNDS):
        load.servers[0].kill()
        load.meets(NO_ANSWER)
        load.servers[0].start()
        load.goes_on()
    load.prove(allowed={NO_ANSWER})


def test_workers_leave_the_port_once_their_supervisor_is_killed(under_load):
    load = under_load(workers=2)
    (server,) = load.servers
    orphans = workers(server)
    server.process.kill()
    try:
        eventually(lambda: not is_listening(server), 60)
    except AssertionError:
        signal_all(orphans, signal.SIGKILL)
        raise
    server.workers = 1
    server.start()
    load.prove(allowed={NO_ANSWER})


def is_listening(server):
    try:
        connect(server).close()
    except ConnectionRefusedError:
        return False
    return True


def test_postgres_is_killed(under_load, postgres):
    load = under_load()
    (server,) = load.servers
    for _ in range(ROUNDS):
        with killed(postgres):
            load.meets(503)
            assert server.http.get("/readyz").status_code == 503
            assert load.team.call("GET", "/quota").status_code == 503
        load.goes_on()
    load.prove(allowed={503})


def test_a_rolling_restart_of_two_replicas(under_load):
    load = under_load(replicas=2)
    for server in load.servers * ROUNDS:
        server.stop()
        assert server.process.returncode == 0
        load.goes_on()
        server.start()
    load.prove(allowed={NO_ANSWER})
