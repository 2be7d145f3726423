"""Put the application together."""

import gc
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from truetally_core.prices import listed_price
from truetally_server.api.error_handlers import install_error_handlers
from truetally_server.api.gate import Gate
from truetally_server.api.problem_documents import ERROR_RESPONSES
from truetally_server.api.routes import (
    audit,
    bills,
    checks,
    clock,
    erasure,
    export,
    health,
    holds,
    ingest,
    keys,
    me,
    members,
    metrics,
    operators,
    otlp,
    plans,
    price_list,
    price_overrides,
    prices,
    problems,
    quota,
    receipts,
    reconciliation,
    repricings,
    rows,
    statements,
    stripe,
    teams,
    top_ups,
    unpriced,
    usage,
    voids,
    webhooks,
)
from truetally_server.console import routes as console
from truetally_server.jobs import periodic_jobs
from truetally_server.platform import scheduler
from truetally_server.platform.settings import Settings
from truetally_server.service import open_service

_DESCRIPTION = """Exact metering of saved LLM tokens for team plans.

Send `Authorization: Bearer <key>` with a team's key or an operator's token. Errors are RFC 9457
problem documents with a stable `code`."""

# They are tried in order, and quota reads and holds are by far the most frequent calls.
ROUTERS = [
    quota.router,
    holds.router,
    ingest.router,
    health.router,
    metrics.router,
    me.router,
    teams.router,
    members.router,
    top_ups.router,
    keys.router,
    operators.router,
    plans.router,
    usage.router,
    export.router,
    rows.router,
    voids.router,
    problems.router,
    price_overrides.router,
    prices.router,
    unpriced.router,
    repricings.router,
    price_list.router,
    receipts.router,
    bills.router,
    statements.router,
    stripe.router,
    reconciliation.router,
    webhooks.router,
    audit.router,
    checks.router,
    erasure.router,
    clock.router,
    otlp.router,
    console.router,
]


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """List a path's parameters in its order, which generated clients make their arguments'."""
        document = super().openapi()
        for path, operations in document["paths"].items():
            names = re.findall(r"{(\w+)}", path)
            for operation in operations.values():
                given = operation.get("parameters", [])
                in_path = [each for name in names for each in given if each["name"] == name]
                given[:] = in_path + [each for each in given if each not in in_path]
        return document


def create_api() -> FastAPI:
    # FastAPI's own documentation pages load scripts from another host, so they are off.
    api = _Api(
        title="Truetally",
        version=version("truetally"),
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=ERROR_RESPONSES,
        generate_unique_id_function=lambda route: route.name,
    )
    install_error_handlers(api)
    console.install_missing_page(api)
    for router in ROUTERS:
        api.include_router(router)
    return api


def create_app(settings: Settings, clock: Callable[[], float] = time.time) -> Gate:
    @asynccontextmanager
    async def lifespan(api: FastAPI) -> AsyncIterator[None]:
        # Load the price list now, or the first row would stall every request behind it.
        listed_price("warm-up", 0)
        # What start-up made stays for good; a batch's rows are freed by reference counts alone.
        gc.freeze()
        gc.set_threshold(20_000)
        async with open_service(settings, clock) as service:
            api.state.service = gate.service = service
            async with scheduler.running(
                service.database, service.clock_check, periodic_jobs(service, gate)
            ):
                yield

    api = create_api()
    api.router.lifespan_context = lifespan
    gate = Gate(api, settings)
    return gate
