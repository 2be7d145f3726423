"""The columns that hold secrets, and the start-up step that puts them all under the first key."""

from dataclasses import dataclass

from truetally_server.platform.db.pool import Connection
from truetally_server.platform.encryption import PREFIX, Cipher, WrongSecretKey
from truetally_server.platform.errors import StartupError
from truetally_server.platform.logs import log


@dataclass(frozen=True)
class SecretColumn:
    """A column of encrypted text, in a table whose `id` tells its rows apart."""

    table: str
    name: str

    def encrypt(self, cipher: Cipher, row_id: str, text: str) -> str:
        """Return a text as it is stored in one row."""
        return cipher.encrypt(text, self.place(row_id))

    def decrypt(self, cipher: Cipher, row_id: str, stored: str) -> str:
        """Return the text that one row stores, or raise `WrongSecretKey`."""
        return cipher.decrypt(stored, self.place(row_id))

    def place(self, row_id: str) -> str:
        """Return the name that a value is bound to. It is part of the stored format."""
        return f"{self.table}.{self.name}/{row_id}"


PRIVATE_SIGNING_KEY = SecretColumn("signing_keys", "encrypted_private_key")
WEBHOOK_SECRET = SecretColumn("webhook_endpoints", "encrypted_secret")
# Whoever knows the URL of a Slack webhook can post to its channel.
WEBHOOK_URL = SecretColumn("webhook_endpoints", "url")
# With it, replicas whose keys differ are refused even before there is a secret to store.
_KEY_CHECK = SecretColumn("secret_key_check", "value")

_ADD_KEY_CHECK = "INSERT INTO secret_key_check VALUES ('check', $1) ON CONFLICT DO NOTHING"
_WRONG_KEY = (
    "The secret key does not decrypt the secrets in this database, and nothing was changed. Put "
    "the earlier key back in TRUETALLY_SECRET_KEY, or in local mode's file `secret-key`. To change "
    "the key, give both, as NEW,OLD. SECURITY.md says what to do if the key is lost."
)


async def encrypt_stored_secrets(connection: Connection, cipher: Cipher) -> None:
    """Encrypt with the first key each secret that is under another key, or in the clear.

    Call it in a transaction. It raises `StartupError` if no key decrypts one of them.
    """
    await connection.execute(_ADD_KEY_CHECK, _KEY_CHECK.encrypt(cipher, "check", "check"))
    try:
        await _encrypt_column(connection, cipher, _KEY_CHECK)
        counts = [
            await _encrypt_column(connection, cipher, column)
            for column in (PRIVATE_SIGNING_KEY, WEBHOOK_SECRET, WEBHOOK_URL)
        ]
    except WrongSecretKey:
        raise StartupError(_WRONG_KEY) from None
    if any(counts):
        log.info("stored secrets were encrypted with the first key", extra={"values": sum(counts)})


async def _encrypt_column(connection: Connection, cipher: Cipher, column: SecretColumn) -> int:
    """Bring one column under the first key, and return how many values that changed."""
    table, name = column.table, column.name
    changes = []
    for row_id, stored in await connection.fetch(
        f"SELECT id, {name} FROM {table} WHERE {name} IS NOT NULL"
    ):
        if not cipher.is_current(stored, column.place(row_id)):
            text = column.decrypt(cipher, row_id, stored) if stored.startswith(PREFIX) else stored
            changes.append((row_id, stored, column.encrypt(cipher, row_id, text)))
    if changes:
        # Other replicas are serving, so a value that has changed since it was read is left alone.
        await connection.execute(
            f"""UPDATE {table} t SET {name} = c.new
                FROM unnest($1::text[], $2::text[], $3::text[]) c (id, old, new)
                WHERE t.id = c.id AND t.{name} = c.old""",
            *zip(*changes, strict=True),
        )
    return len(changes)
