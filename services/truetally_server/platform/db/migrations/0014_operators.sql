-- People who run the service. Only a digest of each token is stored.
CREATE TABLE operators (
    id text COLLATE "C" PRIMARY KEY,
    name text NOT NULL,
    role text NOT NULL CHECK (role IN ('owner', 'viewer')),
    digest bytea NOT NULL UNIQUE,
    expires_at timestamptz,
    -- The token before the last rotation, which works on for a while.
    previous_digest bytea UNIQUE,
    previous_expires_at timestamptz,
    created_at timestamptz NOT NULL,
    last_used_at timestamptz,
    revoked_at timestamptz
);
CREATE UNIQUE INDEX operators_by_name ON operators (lower(name)) WHERE revoked_at IS NULL;

ALTER TABLE api_keys ADD COLUMN expires_at timestamptz;
CREATE INDEX api_keys_expiring ON api_keys (expires_at) WHERE expires_at IS NOT NULL;

-- A session has either a key or a person, who is encrypted with the session's token as a key is.
ALTER TABLE console_sessions
    ALTER COLUMN sealed_key_digest DROP NOT NULL,
    ADD COLUMN sealed_person bytea;

-- {"seats": {"old": 10, "new": 12}}. Null for events, and in entries from before this column.
ALTER TABLE audit_log ADD COLUMN changes jsonb;
-- Finds an actor's recent sign-ins, exports and receipts, whose number is bounded.
CREATE INDEX audit_log_by_actor ON audit_log (coalesce(team_id, 0), actor, action, at);
