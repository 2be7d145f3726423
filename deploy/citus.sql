-- Distributes Truetally's tables by team. Run it on the coordinator once the schema exists, and
-- again after an upgrade: it leaves alone what it has done before. See docs/scaling.md.
DO $$
DECLARE
    -- All of one team's rows in these lie on one worker.
    by_team text[] := ARRAY[
        'team_state', 'team_changes', 'top_ups', 'member_caps', 'members', 'booked_rows', 'voids',
        'label_sets', 'grouped_values', 'price_changes', 'call_reports',
        'limit_counters', 'current_limits', 'team_concerns',
        'stripe_charges',
        'period_totals', 'daily_totals', 'recent_totals', 'events', 'ingest_problems',
        'webhook_deliveries', 'statements', 'last_statements', 'settlements'
    ];
    -- Small, rarely written, and joined with any team's rows.
    on_every_node text[] := ARRAY['teams', 'price_overrides', 'webhook_endpoints'];
    -- Left where they are, like the tables with no team_id: found by another key, or tiny.
    on_coordinator text[] := ARRAY[
        'api_keys', 'audit_log', 'canary', 'console_sessions', 'integrity_samples'
    ];
    done text[] := ARRAY(SELECT table_name::text FROM citus_tables WHERE citus_table_type <> 'local');
    name text;
    role text;
BEGIN
    -- Citus makes reference and distributed tables in one transaction only so.
    SET LOCAL citus.multi_shard_modify_mode = 'sequential';
    FOREACH name IN ARRAY on_every_node LOOP
        CONTINUE WHEN name = ANY(done);
        PERFORM create_reference_table(name);
    END LOOP;
    FOREACH name IN ARRAY by_team LOOP
        CONTINUE WHEN name = ANY(done);
        PERFORM create_distributed_table(name, 'team_id',
            colocate_with => CASE name WHEN by_team[1] THEN 'none' ELSE by_team[1] END);
        -- The rows were copied to the workers, and the coordinator's own are never read again.
        PERFORM truncate_local_data_after_distributing_table(name);
    END LOOP;
    -- Shards, and the workers' copies of views and sequences, are new and got default privileges.
    -- Those are taken from each role that an admin has granted nothing on the original.
    FOR name, role IN
        SELECT o.name, CASE d.grantee WHEN 0 THEN 'PUBLIC' ELSE d.grantee::regrole::text END
        FROM private_objects o JOIN pg_class c ON c.oid = o.object_id,
             (SELECT DISTINCT (aclexplode(defaclacl)).grantee FROM pg_default_acl) d
        WHERE d.grantee <> c.relowner AND d.grantee NOT IN (SELECT grantee FROM aclexplode(c.relacl))
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', name, role);
    END LOOP;
END
$$;
