-- From here on, signing_keys.private_key and the url and secret of webhook_endpoints are encrypted.
-- That needs the key, so stored_secrets.py does it, in this same transaction.

-- One known value, by which a start with the wrong key is refused.
CREATE TABLE secret_key_check (
    id text PRIMARY KEY,
    value text NOT NULL
);

-- Our objects that have been stripped of the database's default privileges, which happens once to
-- each, so that later grants stand. A restored dump has other ids, and gets the defaults anew.
CREATE TABLE private_objects (
    name text NOT NULL,
    object_id oid NOT NULL,
    PRIMARY KEY (name, object_id)
);
