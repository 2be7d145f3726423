from truetally_server.scheduler import Job
from truetally_server.totals.rollup import prune_recent, roll_up

JOBS = [Job(roll_up, every_seconds=5), Job(prune_recent, every_seconds=300)]
