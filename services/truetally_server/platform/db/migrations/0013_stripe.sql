-- One row for each line of a statement that has an amount. docs/stripe.md explains the states.
CREATE TABLE stripe_charges (
    team_id integer NOT NULL,
    statement integer NOT NULL,
    line integer NOT NULL,
    -- These never change. `reference` is in the item's metadata and in its idempotency key.
    reference text NOT NULL,
    description text NOT NULL,
    cents numeric NOT NULL,
    starts_at timestamptz NOT NULL,
    ends_at timestamptz NOT NULL,

    -- The team's customer and the key's mode when the statement closed, or the operator last acted.
    customer text,
    mode text CHECK (mode IN ('live', 'test')),
    -- It was once meant for another customer, who may have its item.
    is_redirected boolean NOT NULL DEFAULT false,
    -- The operator has seen that Stripe's items for its period differ from these records.
    is_difference_accepted boolean NOT NULL DEFAULT false,

    state text NOT NULL CHECK (state IN ('waiting', 'in_review', 'failed', 'sent', 'skipped')),
    reason text,
    detail text,
    state_since timestamptz NOT NULL,
    item_id text,

    -- Raised by whoever takes the charge over, so that the one before can no longer change it.
    version integer NOT NULL DEFAULT 0,
    next_attempt_at timestamptz NOT NULL,
    key_number integer NOT NULL DEFAULT 0,
    -- When this key may first be used. Until then a request under the key before may still land.
    key_usable_at timestamptz NOT NULL,
    -- The last request that may have made an item.
    uncertain_at timestamptz,
    PRIMARY KEY (team_id, statement, line)
);
CREATE INDEX stripe_charges_unsent ON stripe_charges (team_id)
    WHERE state IN ('waiting', 'in_review', 'failed');
SELECT add_team_table('stripe_charges');
