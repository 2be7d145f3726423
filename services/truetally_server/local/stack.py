"""Everything that the service needs, in one data folder."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from truetally_server.errors import StartupError
from truetally_server.local.daemon import Daemon
from truetally_server.local.postgres import Postgres
from truetally_server.local.redis import Redis
from truetally_server.local.tokens import stored_token
from truetally_server.settings import Settings

CHECK_SECONDS = 0.5
RETRY_SECONDS = 5

log = logging.getLogger(__name__)


@contextmanager
def local_stack(data_dir: Path, settings: Settings) -> Iterator[Settings]:
    """Run the private servers, and yield `settings` with their URLs and both tokens filled in.

    A Redis URL or token that `settings` already has is kept. For a throwaway stack, pass a
    temporary folder.
    """
    with ExitStack() as cleanup:
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            cleanup.enter_context(FileLock(data_dir / "lock", timeout=0, mode=0o600))
            postgres = Postgres(data_dir / "postgres")
            cleanup.enter_context(_kept_running(postgres))
            filled = {"database_url": postgres.url}
            if not settings.redis_url:
                redis = Redis(data_dir / "redis")
                cleanup.enter_context(_kept_running(redis))
                filled["redis_url"] = redis.url
            for name in ("operator_token", "metrics_token"):
                filled[name] = getattr(settings, name) or stored_token(data_dir, name)
        except Timeout:
            raise StartupError(
                f"Another Truetally is running on {data_dir}. Stop it, or pick another --data-dir."
            ) from None
        except OSError as error:
            raise StartupError(f"Cannot use the data folder {data_dir}: {error}") from error
        yield settings.model_copy(update=filled)


@contextmanager
def _kept_running(daemon: Daemon) -> Iterator[None]:
    leaving = threading.Event()

    def watch() -> None:
        while not leaving.wait(CHECK_SECONDS):
            if daemon.running:
                continue
            log.warning("%s stopped, so it is being started again", daemon.name)
            try:
                daemon.start()
            except (StartupError, OSError) as error:
                log.error("%s", error)
                leaving.wait(RETRY_SECONDS)

    with daemon:
        watcher = threading.Thread(target=watch, name=f"watch {daemon.name}", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            leaving.set()
            watcher.join()
