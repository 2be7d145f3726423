-- Replicas of release 0.1.0 may still be running. Every table is locked now, since a lock that is
-- taken later can deadlock with their queries, and undo the copying of every row.
DO $$
BEGIN
    LOOP
        BEGIN
            LOCK TABLE teams, team_state, api_keys, audit_log, canary, console_sessions,
                daily_totals, erasures, events, ingest_problems, integrity_samples, job_runs,
                last_statements, member_caps, members, period_totals, plans, price_overrides,
                recent_totals, signing_keys, stated_amounts, statements, team_terms, top_ups,
                usage_rows, voids, webhook_deliveries, webhook_endpoints;
            EXIT;
        EXCEPTION WHEN deadlock_detected THEN
            -- The locks taken so far are released, which lets the other query finish.
        END;
    END LOOP;
END
$$;
-- Afterwards those replicas must not answer from the teams that they have cached, which they cannot
-- load again, nor take a turn at a job.
UPDATE team_state SET version = version + 1;
ALTER TABLE job_runs RENAME due_at TO next_run_at;

-- One row: the latest time that a replica and Postgres agreed on, or that the operator confirmed.
CREATE TABLE trusted_time (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    trusted_at timestamptz NOT NULL
);
-- The clock may be wrong during this very upgrade, so start from when the database was last used.
INSERT INTO trusted_time (trusted_at) SELECT coalesce(
    (SELECT min(next_run_at) FROM job_runs WHERE isfinite(next_run_at)),
    (SELECT max(applied_at) FROM migrations)
);

-- Events and deliveries are taken team by team.
DROP INDEX events_to_dispatch;
CREATE INDEX events_to_dispatch ON events (team_id, created_at) WHERE NOT dispatched;
DROP INDEX webhook_deliveries_queue;
CREATE INDEX webhook_deliveries_queue ON webhook_deliveries (endpoint_id, team_id, next_attempt_at)
    WHERE state = 'pending';

-- Erasing a team deletes from the tables that have this comment.
DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY[
        'api_keys', 'audit_log', 'canary', 'console_sessions', 'daily_totals', 'events',
        'ingest_problems', 'integrity_samples', 'last_statements', 'member_caps', 'members',
        'period_totals', 'price_overrides', 'recent_totals', 'stated_amounts', 'statements',
        'team_state', 'team_terms', 'top_ups', 'usage_rows', 'voids', 'webhook_deliveries',
        'webhook_endpoints'
    ] LOOP
        EXECUTE format(
            'COMMENT ON TABLE %I IS %L', name, 'Truetally: rows belong to the team in team_id.');
    END LOOP;
END
$$;
