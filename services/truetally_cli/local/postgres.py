"""A private PostgreSQL, reachable only through a socket in a folder of mode 700."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from truetally_cli.local.accounts import Account
from truetally_cli.local.daemon import Daemon
from truetally_cli.local.programs import postgres_bin_dir
from truetally_server.platform.errors import StartupError

USER = "truetally"
PORT = 5432  # Only names the socket file.
SETTINGS = {
    "listen_addresses": "",
    "port": PORT,
    "fsync": "on",
    "synchronous_commit": "on",
    "max_connections": 200,
    "jit": "off",
    "max_wal_size": "4GB",
    "checkpoint_timeout": "15min",
    "random_page_cost": 1.1,
    "timezone": "UTC",
    "log_timezone": "UTC",
    # Errors quote statements and values. Here `log` ranks above `error`, which leaves them out.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_parameter_max_length": 0,
    "log_checkpoints": "off",
}


class Postgres(Daemon):
    """A private PostgreSQL. `major` picks the version of a new folder; an old one keeps its own.

    Only root and `account` can reach the socket, so run a pooler in front of it with
    `subprocess.Popen(..., **postgres.account.process_options())`.
    """

    name = "PostgreSQL"
    stop_signal = signal.SIGINT  # A clean shutdown that does not wait for clients to leave.

    def __init__(self, folder: Path, major: int | None = None) -> None:
        super().__init__(folder, Account.for_database())
        self.url = f"postgresql://{USER}@/postgres?host={self.socket_dir}&port={PORT}"
        self.data_dir = self.folder / "data"
        self._major = major

    @cached_property
    def bin_dir(self) -> Path:
        """Return the folder of the programs that suit the data's version."""
        if self.data_dir.exists():
            return postgres_bin_dir(int((self.data_dir / "PG_VERSION").read_text()))
        return postgres_bin_dir(self._major)

    def _launch(self, previous_pid: int | None) -> None:
        if not self.data_dir.exists():
            self._create()
        # PostgreSQL would take an unreaped or reused pid for a live server.
        if self._postmaster_lines()[:1] == [str(previous_pid)]:
            (self.data_dir / "postmaster.pid").unlink()
        settings = SETTINGS | {
            "unix_socket_directories": self.socket_dir,
            "shared_buffers": f"{_shared_buffers_megabytes()}MB",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        with _opened_for(self.data_dir, self.account) as (path, descriptor):
            self._spawn([self.bin_dir / "postgres", "-D", path, *options], [descriptor])

    def _is_ready(self) -> bool:
        lines = self._postmaster_lines()
        return lines[:1] == [str(self.pid)] and lines[-1] == "ready"

    def _postmaster_lines(self) -> list[str]:
        try:
            text = (self.data_dir / "postmaster.pid").read_text(errors="replace")
        except FileNotFoundError:
            return []
        return [line.strip() for line in text.splitlines()]

    def _create(self) -> None:
        """Create the cluster in a draft folder and rename it, so that none is left half made."""
        initdb, account = self.bin_dir / "initdb", Account.for_initdb()
        draft = self.folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        options = ["--auth=trust", "--encoding=UTF8", "--locale=C", "--data-checksums"]
        with _opened_for(draft, account) as (path, descriptor), self.log_file.open("ab") as log:
            process = subprocess.Popen(
                [initdb, "-D", path, "-U", USER, *options],
                stdout=subprocess.DEVNULL,
                stderr=log,
                # With the lock, the next start waits for an initdb that outlived us.
                pass_fds=[descriptor, self._pid_file.fileno()],
                **account.process_options(),
            )
        try:
            process.wait()
        finally:
            # Killed on an interrupt, as by `subprocess.run`, it would leave its children writing.
            process.terminate()
            process.wait()
        if process.returncode:
            raise StartupError(f"Could not create the database. The reason is in {self.log_file}")
        draft.rename(self.data_dir)
        # Were the rename lost in a power cut, the next start would discard the data as a draft.
        descriptor = os.open(self.folder, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


@contextmanager
def _opened_for(folder: Path, account: Account) -> Iterator[tuple[str, int]]:
    """Yield a path by which `account` reaches `folder`, and a descriptor that it must inherit.

    Going through an open descriptor skips the folders above, so a mode 700 home stays shut.
    """
    account.take_ownership(folder)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    shortcut = Path(f"/proc/self/fd/{descriptor}")
    try:
        yield str(shortcut if account.is_other and shortcut.exists() else folder), descriptor
    finally:
        os.close(descriptor)


def _shared_buffers_megabytes() -> int:
    """Return an eighth of the memory, since the machine also runs other programs."""
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # A container's limit, where there is one.
        memory_bytes = min(memory_bytes, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(max(memory_bytes // 8 // 2**20, 32), 4096)
