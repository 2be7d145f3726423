-- Overrides take new forms, rows can be priced again, and the price list is kept here.

-- As `truetally_core.prices.overrides.terms_to_json` gives them.
-- Citus would find nulls in the coordinator's unused copy, and refuses `jsonb_build_object` here.
ALTER TABLE price_overrides ADD terms jsonb NOT NULL DEFAULT '{}';
UPDATE price_overrides SET terms = jsonb_set(jsonb_object(ARRAY['rates', rates]), '{tiers}', tiers);
ALTER TABLE price_overrides ALTER terms DROP DEFAULT;
ALTER TABLE price_overrides DROP rates, DROP tiers;

-- What to assume of cache writes in rows that cannot state their lifetime.
ALTER TABLE teams ADD cache_lifetime text NOT NULL DEFAULT '5m';

-- The prices that repricings replaced: [{since, until, rates, cost_nanos, saved_nanos}, ...].
-- Each held from the commit `since` up to the commit `until`. At any other, the row had none.
ALTER TABLE booked_rows ADD replaced_prices jsonb;

CREATE OR REPLACE VIEW usage_rows AS
SELECT r.team_id, day, commit_number, ts, received_at, member_id, cost_nanos, saved_nanos,
       priced_commit, voided_commit, counterfactual_input_tokens, billed_input_tokens,
       billed_cache_read_tokens, billed_cache_write_tokens, billed_cache_write_1h_tokens,
       billed_output_tokens, tokens_before, tokens_after, deliverable_tokens, overhead_tokens,
       saving, overhead, approximate, cap, state = 'estimated' AS estimated,
       fail_open IS TRUE AS fail_open, implausible IS TRUE AS implausible, request_id, state,
       method, model, agent, source, op, conv_id, channel, fail_open_reason,
       CASE WHEN priced_commit IS NULL THEN rates ELSE later_rates END AS rates,
       usage_only, partial IS TRUE AS partial, provider, tier, units, tags, label_set_id,
       replaced_prices, grouped_model
FROM booked_rows r LEFT JOIN label_sets l ON l.team_id = r.team_id AND l.id = r.label_set_id;

-- It has one row.
CREATE TABLE price_list (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    -- 'bundled', 'download' or 'file'. The bundled list has no data and no digest.
    source text NOT NULL,
    data bytea,
    digest bytea,
    -- When the list was last installed, or found to be unchanged.
    updated_at timestamptz NOT NULL,
    -- Why the latest download failed, if it did.
    last_error text,
    -- The newest release of genai-prices that a replica has run with.
    bundled_version integer[] NOT NULL
);
INSERT INTO price_list (source, updated_at, bundled_version) VALUES ('bundled', now(), '{}');

-- The teams whose prices have changed since their unpriced rows were last looked at.
CREATE TABLE price_changes (
    team_id integer PRIMARY KEY,
    -- New with each change, so that a pass under older prices cannot mark it as done.
    id uuid NOT NULL,
    changed_at timestamptz NOT NULL,
    -- How far the pass over the team's rows has come.
    position text
);
SELECT add_team_table('price_changes');
