import multiprocessing
import signal

from truetally_server.scheduler import Job
from truetally_server.service import Service


async def stop_if_orphaned(service: Service) -> None:
    """A worker whose supervisor was killed would otherwise hold the port for ever."""
    supervisor = multiprocessing.parent_process()
    if supervisor is not None and not supervisor.is_alive():
        signal.raise_signal(signal.SIGTERM)


JOBS = [Job(stop_if_orphaned, 0.25, in_every_worker=True)]
