"""Check the database and bring its schema up to date, before any worker starts."""

import asyncpg

from truetally_server.platform.db.migrate import migrate
from truetally_server.platform.db.pool import OUTAGES, Database
from truetally_server.platform.db.url import MALFORMED, remedy_for
from truetally_server.platform.errors import StartupError, Unavailable
from truetally_server.platform.logs import log
from truetally_server.platform.settings import Settings

_OLDEST_VERSION = 15
_SERVER = """
SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding'),
       'off' IN (current_setting('fsync'), current_setting('synchronous_commit'))
"""


async def prepare_database(settings: Settings) -> None:
    """Check the server and migrate the schema. Raises `StartupError` with the remedy."""
    cipher = settings.cipher
    try:
        async with Database.open(settings, size=1) as database:
            ((version, encoding, lossy),) = await database.fetch(_SERVER)
            if version < _OLDEST_VERSION:
                raise StartupError(f"PostgreSQL {_OLDEST_VERSION}+ is needed; this is {version}.")
            if encoding != "UTF8":
                raise StartupError(f"The database's encoding must be UTF8; it is {encoding}.")
            if lossy:
                log.warning(
                    "fsync or synchronous_commit is off: a crash can lose acknowledged rows"
                )
            await migrate(database, cipher)
    except asyncpg.ClientConfigurationError as error:
        raise StartupError(f"TRUETALLY_DATABASE_URL cannot be used: {error}") from None
    except ValueError:
        # The parser's message may quote the password.
        raise StartupError(MALFORMED) from None
    except (Unavailable, asyncpg.PostgresError, *OUTAGES) as error:
        cause = str(error.__cause__ or error) or "it did not answer in time"
        message = f"Cannot use the database at TRUETALLY_DATABASE_URL: {cause.rstrip('.')}."
        raise StartupError(f"{message} {remedy_for(error.__cause__ or error)}".strip()) from None
