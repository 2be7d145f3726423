"""Series on the service's own background work: the canary, webhooks and the integrity check."""

from prometheus_client import Metric

from truetally_server.db.pool import Connection
from truetally_server.metrics.exposition import gauge

_CANARY = "SELECT coalesce(date_part('epoch', max(succeeded_at)), 0) FROM canary"


async def read_background_series(connection: Connection) -> list[Metric]:
    return [
        gauge(
            "canary_last_success_timestamp_seconds",
            "When the canary's row was last stored and read back; 0 if never.",
            await connection.fetchval(_CANARY),
        ),
    ]
