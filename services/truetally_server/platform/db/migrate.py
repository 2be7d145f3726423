"""Apply the numbered SQL files in `migrations/`."""

import re
from importlib.resources import files
from importlib.resources.abc import Traversable

from truetally_server.platform.db.pool import Database, Lock, take_lock
from truetally_server.platform.db.privileges import keeping_private
from truetally_server.platform.db.stored_secrets import encrypt_stored_secrets
from truetally_server.platform.encryption import Cipher
from truetally_server.platform.errors import StartupError
from truetally_server.platform.logs import log

# A migration may copy every row, and one that is cut short starts again from nothing.
_TIMEOUT_SECONDS = 7 * 86_400
# Up to a semicolon that is not in a comment, a string or a $$ block.
_STATEMENT = re.compile(r"(?:--[^\n]*|'[^']*'|\$\$.*?\$\$|[^;])++;", re.DOTALL)


def migration_files() -> dict[int, Traversable]:
    """Return every migration by its number."""
    return {
        int(file.name.partition("_")[0]): file
        for file in files("truetally_server.platform.db").joinpath("migrations").iterdir()
        if file.name.endswith(".sql")
    }


async def migrate(database: Database, cipher: Cipher) -> None:
    """Apply the missing migrations in one transaction, under a lock that other replicas wait on.

    The same transaction encrypts the stored secrets, so a wrong key leaves everything as it was.
    """
    known = migration_files()
    texts = {number: known[number].read_text("utf-8") for number in sorted(known)}
    async with database.transaction(_TIMEOUT_SECONDS) as connection:
        # Hosts often give a role a short timeout.
        await connection.execute("SET LOCAL statement_timeout = 0")
        # Only so can Citus mix changes to tables and types in one transaction.
        await connection.execute("SET LOCAL citus.multi_shard_modify_mode = 'sequential'")
        await take_lock(connection, Lock.MIGRATIONS)
        await connection.execute(
            "CREATE TABLE IF NOT EXISTS migrations "
            "(number integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
        )
        applied = {number for (number,) in await connection.fetch("SELECT number FROM migrations")}
        if unknown := applied - known.keys():
            raise StartupError(
                f"The database is newer than this program: it has migration {max(unknown)}, "
                f"and this release knows up to {max(known)}. Upgrade truetally."
            )
        async with keeping_private(connection, texts.values()):
            for number in sorted(known.keys() - applied):
                if applied:
                    log.info("upgrading the database", extra={"migration": known[number].name})
                # One at a time, because Citus passes the whole text of a call on to its workers.
                for statement in _STATEMENT.findall(texts[number]):
                    await connection.execute(statement)
                await connection.execute("INSERT INTO migrations (number) VALUES ($1)", number)
        await encrypt_stored_secrets(connection, cipher)
