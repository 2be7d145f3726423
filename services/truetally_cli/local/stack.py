"""Everything that the service needs, in one data folder."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from truetally_cli.local.daemon import Daemon
from truetally_cli.local.postgres import Postgres
from truetally_cli.local.redis import Redis
from truetally_cli.local.tokens import stored_token
from truetally_server.platform.errors import StartupError
from truetally_server.platform.secret_values import UnusableSecret, split_secrets
from truetally_server.platform.settings import Settings

CHECK_SECONDS = 0.5
RETRY_SECONDS = 5

log = logging.getLogger(__name__)


@contextmanager
def local_stack(data_dir: Path, settings: Settings) -> Iterator[Settings]:
    """Run the private servers, and yield `settings` with their URLs and secrets filled in.

    A Redis URL or secret that `settings` already has is kept. For a throwaway stack, pass a
    temporary folder. If the database's folder is moved or deleted meanwhile, this process is sent
    SIGTERM, and leaving the block raises `StartupError`.
    """
    with ExitStack() as cleanup:
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            cleanup.enter_context(FileLock(data_dir / "lock", timeout=0, mode=0o600))
            postgres = Postgres(data_dir / "postgres")
            cleanup.enter_context(postgres)
            is_in_place = cleanup.enter_context(_stopping_if_moved(postgres.data_dir, data_dir))
            cleanup.enter_context(_kept_running(postgres, is_in_place))
            filled = {"database_url": postgres.url}
            if not settings.redis_url:
                redis = cleanup.enter_context(Redis(data_dir / "redis"))
                cleanup.enter_context(_kept_running(redis, is_in_place))
                filled["redis_url"] = redis.url
            for name in ("operator_token", "metrics_token", "secret_key"):
                if not split_secrets(getattr(settings, name)):
                    filled[name] = stored_token(data_dir, name)
        except Timeout:
            raise StartupError(
                f"Another Truetally is running on {data_dir}. Stop it, or pick another --data-dir."
            ) from None
        except (OSError, UnusableSecret) as error:
            raise StartupError(f"Cannot use the data folder {data_dir}: {error}") from error
        yield settings.model_copy(update=filled)


@contextmanager
def _stopping_if_moved(database_dir: Path, data_dir: Path) -> Iterator[Callable[[], bool]]:
    """Stop the service once the database's folder is gone. Yields a check that it is still there.

    PostgreSQL would go on writing to its open files, which a move to another disk has deleted.
    """
    original = database_dir.stat()
    was_moved = threading.Event()

    def is_in_place() -> bool:
        try:
            return os.path.samestat(original, database_dir.stat())
        except OSError:
            return False

    def watch(leaving: threading.Event) -> None:
        while not leaving.wait(CHECK_SECONDS):
            if not is_in_place():
                was_moved.set()
                os.kill(os.getpid(), signal.SIGTERM)
                return

    try:
        with _in_thread(watch):
            yield is_in_place
    finally:
        if was_moved.is_set():
            raise StartupError(
                f"Truetally has stopped, because the database in {data_dir} was moved, replaced or "
                "deleted while it ran. Start it again with --data-dir set to where that folder is."
            )


def _kept_running(daemon: Daemon, is_in_place: Callable[[], bool]) -> AbstractContextManager[None]:
    """Start the server again whenever it dies, unless that would make a new, empty folder."""

    def watch(leaving: threading.Event) -> None:
        while not leaving.wait(CHECK_SECONDS):
            if daemon.running or not is_in_place():
                continue
            log.warning("%s stopped, so it is being started again", daemon.name)
            try:
                daemon.start()
            except (StartupError, OSError) as error:
                log.error("%s", error)
                leaving.wait(RETRY_SECONDS)

    return _in_thread(watch)


@contextmanager
def _in_thread(watch: Callable[[threading.Event], None]) -> Iterator[None]:
    """Run `watch` during the block. It is given an event that is set when the block ends."""
    leaving = threading.Event()
    watcher = threading.Thread(target=watch, args=[leaving], daemon=True)
    watcher.start()
    try:
        yield
    finally:
        leaving.set()
        watcher.join()
