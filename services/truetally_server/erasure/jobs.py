from truetally_server.erasure.members import forget_unused_names
from truetally_server.erasure.teams import finish_erasures
from truetally_server.scheduler import Job

JOBS = [Job(finish_erasures, every_seconds=30), Job(forget_unused_names, every_seconds=300)]
