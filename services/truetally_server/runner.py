"""Run the service under uvicorn, in this process or in several workers."""

import asyncio
import logging.config
import multiprocessing
import os
import resource
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from http.client import HTTPConnection, HTTPException
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from redis.asyncio.connection import parse_url
from starlette.types import ASGIApp

from truetally_server.api.uvicorn_internals.supervisor import Supervisor
from truetally_server.billing.receipts.keys import configured_key
from truetally_server.platform.db.preflight import prepare_database
from truetally_server.platform.errors import StartupError
from truetally_server.platform.logs import LOGGING, log
from truetally_server.platform.settings import Settings
from truetally_server.tenants.access_rules import AccessRules

DRAIN_SECONDS = 25
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def run(
    settings: Settings, *, host: str, port: int, workers: int, on_ready: Callable[[str], None]
) -> None:
    """Serve until SIGTERM or SIGINT, and return once the requests under way have ended."""
    logging.config.dictConfig(LOGGING)
    _allow_more_files()
    # Each raises `StartupError` for a malformed setting, before any worker starts.
    configured_key(settings)
    AccessRules(settings)
    with _listen(host, port) as listener:
        asyncio.run(prepare_database(settings))
        _check_redis_url(settings.redis_url)
        config = uvicorn.Config(
            partial(_create_app, settings),
            factory=True,
            workers=workers,
            loop="uvloop",
            http=partial(_create_protocol, settings.request_timeout_seconds),  # type: ignore[arg-type]
            ws="none",
            lifespan="on",
            log_config=LOGGING,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            # Longer than load balancers keep an idle connection, so they never reuse a closed one.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            timeout_worker_healthcheck=30,
        )
        stopped = threading.Event()
        address = (_LOOPBACK.get(host, host), listener.getsockname()[1])
        threading.Thread(target=_announce, args=(*address, on_ready, stopped), daemon=True).start()
        handlers = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
        try:
            (_serve_here if workers == 1 else _supervise)(config, listener)
        finally:
            stopped.set()
            for number, handler in handlers.items():
                signal.signal(number, handler)


def _serve_here(config: uvicorn.Config, listener: socket.socket) -> None:
    server = uvicorn.Server(config)
    # uvicorn listens for these only once it runs, and raises them again after draining.
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    server.run([listener])


def _supervise(config: uvicorn.Config, listener: socket.socket) -> None:
    with TemporaryDirectory(prefix="truetally-metrics-") as folder:
        # prometheus-client reads this on import, in each worker.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        on_hangup = signal.getsignal(signal.SIGHUP)
        supervisor = Supervisor(config, [listener])
        # uvicorn would restart the workers, and so outlive its terminal.
        signal.signal(signal.SIGHUP, on_hangup)
        supervisor.run()


def _create_app(settings: Settings) -> ASGIApp:
    # Imported here so that a supervising process stays small.
    from truetally_server.app import create_app

    if multiprocessing.parent_process():
        # The supervisor hears it too, and has the workers drain.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        threading.Thread(target=_stop_with_supervisor, daemon=True).start()
    return create_app(settings)


def _create_protocol(timeout_seconds: float, **options: Any) -> asyncio.Protocol:
    return _protocol_class()(timeout_seconds=timeout_seconds, **options)


@cache
def _protocol_class() -> Callable[..., asyncio.Protocol]:
    from truetally_server.api.uvicorn_internals.protocol import GuardedProtocol

    return GuardedProtocol


def _stop_with_supervisor() -> None:
    """Stop this worker when its supervisor dies, or it would keep the port from the next one."""
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _allow_more_files() -> None:
    """Raise the limit on open files, since the usual 1,024 is below that on connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))


def _check_redis_url(url: str | None) -> None:
    if url is None:
        log.warning("no Redis is set: each worker limits rates alone, and holds are not kept")
        return
    try:
        parse_url(url)
    except ValueError:
        raise StartupError("TRUETALLY_REDIS_URL is not a valid redis:// URL.") from None


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        advice = "Choose another --host or --port."
        raise StartupError(f"Cannot listen on {host}:{port}: {reason}. {advice}") from None


def _announce(
    host: str, port: int, on_ready: Callable[[str], None], stopped: threading.Event
) -> None:
    """Call `on_ready` with the URL once the server is ready, unless it stops first."""
    while not stopped.wait(0.05):
        probe = HTTPConnection(host, port, timeout=30)
        with suppress(OSError, HTTPException):
            probe.request("GET", "/readyz", headers={"Connection": "close"})
            if probe.getresponse().status == 200:
                break
    else:
        return
    on_ready(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
