from truetally_server.auth.credentials import SYNC_SECONDS
from truetally_server.scheduler import Job
from truetally_server.service import Service


async def sync_keys(service: Service) -> None:
    await service.keys.sync()


JOBS = [Job(sync_keys, SYNC_SECONDS, in_every_worker=True)]
