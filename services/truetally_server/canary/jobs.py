from truetally_server.canary.probe import run_canary
from truetally_server.scheduler import Job

JOBS = [Job(run_canary, every_seconds=30)]
