from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from truetally_server.auth.caller import Authenticated, Need
from truetally_server.errors import Unavailable
from truetally_server.metrics.process import render_process_series
from truetally_server.metrics.usage import family, render_usage_series

router = APIRouter(tags=["operations"])


@router.get("/metrics", response_class=PlainTextResponse)
async def read_metrics(caller: Authenticated) -> PlainTextResponse:
    """Series for Prometheus. Usage series are left out, never zero, while Postgres is away."""
    caller.require(Need.METRICS)
    try:
        usage = await render_usage_series(caller.service)
    except Unavailable:
        usage = ""
    meaning = "Whether this scrape could read the usage series."
    flag = family("truetally_usage_readable", "gauge", meaning, [("", int(bool(usage)))])
    body = render_process_series() + (flag + usage).encode()
    return PlainTextResponse(body, media_type="text/plain; version=0.0.4")
