-- From here on, signing_keys.private_key and the url and secret of webhook_endpoints are encrypted.
-- That needs the key, so stored_secrets.py does it, in this same transaction.
-- With the new names, a replica of 0.1.0 can store no secret in the clear, and cannot use up a
-- delivery's attempts on a URL that it cannot read.
ALTER TABLE signing_keys RENAME private_key TO encrypted_private_key;
ALTER TABLE webhook_endpoints RENAME secret TO encrypted_secret;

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
