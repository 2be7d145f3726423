-- Rows get six new fields, and become narrower: each refers to its set of labels, stored once.
-- Every row is copied, in this one transaction, so a run that is killed changes nothing.

SET LOCAL work_mem = '64MB';
SET LOCAL maintenance_work_mem = '256MB';
SET LOCAL jit = off;

CREATE TYPE row_state AS ENUM ('measured', 'hole', 'usage_only', 'unanswered', 'estimated');

-- Never updated. A set serves one calendar month, so that it is purged with its rows.
CREATE TABLE label_sets (
    team_id integer NOT NULL,
    month date NOT NULL,
    id bigint NOT NULL,
    usage_only boolean NOT NULL,
    model text COLLATE "C",
    agent text COLLATE "C",
    source text COLLATE "C",
    op text COLLATE "C",
    method text COLLATE "C" NOT NULL,
    fail_open_reason text COLLATE "C",
    channel text COLLATE "C",
    provider text COLLATE "C",
    tier text COLLATE "C",
    -- Sorted by name: 'repo=shop version=1.4.2'.
    tags text COLLATE "C",
    rates text COLLATE "C",
    -- What totals are kept under: the same as above, with '(other)' for a value past its limit.
    grouped_model text COLLATE "C",
    grouped_tags text COLLATE "C"
);
-- With statistics, a team that came after them would seem to have no sets, and the planner would
-- read all of them for each row instead of finding one by its id.
ALTER TABLE label_sets ALTER team_id SET STATISTICS 0;

-- The models and tag values that have totals of their own in a month.
CREATE TABLE grouped_values (
    team_id integer NOT NULL,
    month date NOT NULL,
    -- 'model', 'tag.NAME' for a tag's values, or 'tag' for the names themselves.
    dimension text COLLATE "C" NOT NULL,
    value text COLLATE "C" NOT NULL,
    PRIMARY KEY (team_id, month, dimension, value)
);

-- Wide columns come first to save padding. A count of 0 that has that default is null, and so is a
-- flag that is false.
CREATE TABLE booked_rows (
    team_id integer NOT NULL,
    day date NOT NULL,
    commit_number bigint NOT NULL,
    ts timestamptz NOT NULL,
    received_at timestamptz NOT NULL,
    label_set_id bigint NOT NULL,
    member_id bigint,
    cost_nanos bigint,
    saved_nanos bigint,
    -- Set where a later commit priced or voided the row.
    priced_commit bigint,
    voided_commit bigint,
    state row_state NOT NULL,
    counterfactual_input_tokens integer,
    billed_input_tokens integer,
    billed_cache_read_tokens integer,
    billed_cache_write_tokens integer,
    billed_cache_write_1h_tokens integer,
    billed_output_tokens integer,
    tokens_before integer,
    tokens_after integer,
    deliverable_tokens integer,
    overhead_tokens integer,
    saving integer,
    overhead integer,
    approximate integer,
    cap integer,
    fail_open boolean,
    implausible boolean,
    partial boolean,
    request_id text COLLATE "C" NOT NULL,
    conv_id text COLLATE "C",
    -- Sorted by name: 'output_image_tokens=1120 web_searches=2'.
    units text COLLATE "C",
    -- With `priced_commit`, these take the place of the label set's rates.
    later_rates text COLLATE "C"
);

-- Marks a new table for erasure and, if Citus has distributed the others, distributes it too.
CREATE FUNCTION add_team_table(name regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(
        'COMMENT ON TABLE %s IS %L', name, 'Truetally: rows belong to the team in team_id.');
    IF to_regclass('pg_dist_partition') IS NOT NULL THEN
        IF EXISTS (SELECT FROM pg_dist_partition
                   WHERE logicalrelid = 'team_state'::regclass AND partmethod = 'h') THEN
            PERFORM create_distributed_table(name, 'team_id', colocate_with => 'team_state');
        END IF;
    END IF;
END
$$;
REVOKE ALL ON FUNCTION add_team_table FROM PUBLIC;
SELECT add_team_table('label_sets');
SELECT add_team_table('grouped_values');
SELECT add_team_table('booked_rows');

DO $$
DECLARE
    -- A seed that no sender can know, so that no two sets can be made to share an id.
    label_set_id text := format(
        'hashtextextended(ROW(date_part(''year'', day), date_part(''month'', day), model, agent,
             source, op, method, fail_open_reason, channel, rates)::text, %s)',
        (random() * 1e18)::bigint);
BEGIN
    EXECUTE format($copy$
        INSERT INTO label_sets (team_id, month, id, usage_only, model, agent, source, op, method,
                                fail_open_reason, channel, rates, grouped_model)
        SELECT DISTINCT team_id, date_trunc('month', day::timestamp)::date, %s, false, model, agent,
               source, op, method, fail_open_reason, channel, rates, model
        FROM (SELECT DISTINCT team_id, day, model, agent, source, op, method, fail_open_reason,
                     channel, rates FROM usage_rows) labels
    $copy$, label_set_id);
    EXECUTE format($copy$
        INSERT INTO booked_rows
        SELECT team_id, day, commit_number, ts, received_at, %s, member_id, cost_nanos, saved_nanos,
               priced_commit, voided_commit, state::row_state,
               counterfactual_input_tokens, billed_input_tokens, billed_cache_read_tokens,
               billed_cache_write_tokens, billed_cache_write_1h_tokens, billed_output_tokens,
               tokens_before, tokens_after, deliverable_tokens, overhead_tokens,
               saving, overhead, approximate, cap,
               nullif(fail_open, false), nullif(implausible, false), NULL, request_id, conv_id, NULL,
               CASE WHEN priced_commit IS NOT NULL THEN rates END
        FROM usage_rows
    $copy$, label_set_id);
END
$$;

ALTER TABLE label_sets ADD PRIMARY KEY (team_id, id);
CREATE INDEX label_sets_past_limits ON label_sets (team_id, month)
    WHERE grouped_model <> model OR grouped_tags <> tags;
ALTER TABLE booked_rows ADD PRIMARY KEY (team_id, request_id);
-- The condition always holds. It keeps the index from queries that name no day: on a table with
-- no statistics yet, the planner would use it to look up ids, reading all of a team's rows for each.
CREATE INDEX booked_rows_by_day ON booked_rows (team_id, day, commit_number) WHERE day IS NOT NULL;

ALTER TABLE team_state
    ADD usage_only_live bigint NOT NULL DEFAULT 0,
    ADD usage_only_late bigint NOT NULL DEFAULT 0,
    ADD partial_live bigint NOT NULL DEFAULT 0;
ALTER TABLE period_totals
    ADD usage_only_rows bigint NOT NULL DEFAULT 0,
    ADD partial_rows bigint NOT NULL DEFAULT 0,
    ADD unpriced_saving_rows bigint NOT NULL DEFAULT 0;
-- The grain 'method' also splits by provider, tier and reason. The new grains are 'member+model',
-- and 'tag.NAME' and 'tag.NAME+model' for each tag.
ALTER TABLE daily_totals
    ADD usage_only_rows bigint NOT NULL DEFAULT 0,
    ADD partial_rows bigint NOT NULL DEFAULT 0,
    ADD unpriced_saving_rows bigint NOT NULL DEFAULT 0,
    ADD provider text COLLATE "C" NOT NULL DEFAULT '',
    ADD tier text COLLATE "C" NOT NULL DEFAULT '',
    ADD fail_open_reason text COLLATE "C" NOT NULL DEFAULT '',
    ADD tags text COLLATE "C" NOT NULL DEFAULT '',
    -- Eight tags can be too long for an index.
    ADD tags_digest uuid NOT NULL DEFAULT md5('')::uuid;
ALTER TABLE daily_totals DROP CONSTRAINT daily_totals_pkey;
ALTER TABLE daily_totals ADD PRIMARY KEY (
    team_id, grain, day, member_id, model, agent, source, op, method, provider, tier,
    fail_open_reason, tags_digest
);

-- Totals were not split by reason before. Each row that has one moves from its cell to a new one.
INSERT INTO daily_totals AS t (
    team_id, day, grain, member_id, model, agent, source, op, method, fail_open_reason,
    measured_rows, hole_rows, unanswered_rows, fail_open_rows, implausible_rows, overhead_tokens,
    gross_saved_tokens, approximate_saved_tokens, billed_input_tokens, billed_cache_read_tokens,
    billed_cache_write_tokens, billed_output_tokens, answered_requests, unpriced_rows,
    unpriced_requests, valued_rows, estimated_valued_rows, estimated_rows, estimated_saved_tokens,
    cost_nanos, saved_nanos
)
SELECT team_id, day, grain,
       CASE grain WHEN 'all' THEN coalesce(member_id, 0) ELSE 0 END,
       CASE grain WHEN 'all' THEN coalesce(model, '') ELSE '' END,
       CASE grain WHEN 'all' THEN coalesce(agent, '') ELSE '' END,
       CASE grain WHEN 'all' THEN coalesce(source, '') ELSE '' END,
       CASE grain WHEN 'all' THEN coalesce(op, '') ELSE '' END,
       method, CASE sign WHEN 1 THEN fail_open_reason ELSE '' END,
       sum(sign * (state = 'measured')::int), sum(sign * (state = 'hole')::int),
       sum(sign * (state = 'unanswered')::int), sum(metered * fail_open::int),
       sum(metered * implausible::int), sum(metered * coalesce(overhead, 0)),
       sum(metered * coalesce(saving, 0)), sum(metered * coalesce(approximate, 0)),
       sum(metered * coalesce(billed_input_tokens, 0)),
       sum(metered * coalesce(billed_cache_read_tokens, 0)),
       sum(metered * coalesce(billed_cache_write_tokens, 0)),
       sum(metered * coalesce(billed_output_tokens, 0)),
       sum(metered * is_answered::int), sum(metered * (cost_nanos IS NULL)::int),
       sum(metered * (is_answered AND cost_nanos IS NULL)::int),
       sum(sign * (saved_nanos IS NOT NULL)::int),
       sum(sign * (estimated AND (saving IS NOT NULL OR overhead IS NOT NULL))::int),
       sum(sign * estimated::int),
       sum(sign * estimated::int * (coalesce(saving, 0) - coalesce(overhead, 0))),
       sum(sign * coalesce(cost_nanos, 0)), sum(sign * coalesce(saved_nanos, 0))
FROM (
    SELECT r.*, grain, sign, sign * (NOT estimated)::int AS metered,
           billed_input_tokens IS NOT NULL AND state <> 'unanswered' AS is_answered
    FROM usage_rows r JOIN team_state s USING (team_id),
         unnest(ARRAY['all', 'method']) AS grain, unnest(ARRAY[1, -1]) AS sign
    WHERE fail_open_reason IS NOT NULL AND voided_commit IS NULL
      AND commit_number <= s.rolled_commit AND day >= coalesce(s.purged_before, '-infinity')
) moved
GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
ON CONFLICT (
    team_id, grain, day, member_id, model, agent, source, op, method, provider, tier,
    fail_open_reason, tags_digest
) DO UPDATE SET
    measured_rows = t.measured_rows + excluded.measured_rows,
    hole_rows = t.hole_rows + excluded.hole_rows,
    unanswered_rows = t.unanswered_rows + excluded.unanswered_rows,
    fail_open_rows = t.fail_open_rows + excluded.fail_open_rows,
    implausible_rows = t.implausible_rows + excluded.implausible_rows,
    overhead_tokens = t.overhead_tokens + excluded.overhead_tokens,
    gross_saved_tokens = t.gross_saved_tokens + excluded.gross_saved_tokens,
    approximate_saved_tokens = t.approximate_saved_tokens + excluded.approximate_saved_tokens,
    billed_input_tokens = t.billed_input_tokens + excluded.billed_input_tokens,
    billed_cache_read_tokens = t.billed_cache_read_tokens + excluded.billed_cache_read_tokens,
    billed_cache_write_tokens = t.billed_cache_write_tokens + excluded.billed_cache_write_tokens,
    billed_output_tokens = t.billed_output_tokens + excluded.billed_output_tokens,
    answered_requests = t.answered_requests + excluded.answered_requests,
    unpriced_rows = t.unpriced_rows + excluded.unpriced_rows,
    unpriced_requests = t.unpriced_requests + excluded.unpriced_requests,
    valued_rows = t.valued_rows + excluded.valued_rows,
    estimated_valued_rows = t.estimated_valued_rows + excluded.estimated_valued_rows,
    estimated_rows = t.estimated_rows + excluded.estimated_rows,
    estimated_saved_tokens = t.estimated_saved_tokens + excluded.estimated_saved_tokens,
    cost_nanos = t.cost_nanos + excluded.cost_nanos,
    saved_nanos = t.saved_nanos + excluded.saved_nanos;

-- Count the stored rows that have a saving or overhead, and no price.
UPDATE daily_totals t SET unpriced_saving_rows = c.rows
FROM (
    SELECT team_id, day, grain,
           CASE WHEN grain IN ('all', 'member') THEN coalesce(member_id, 0) ELSE 0 END AS member_id,
           CASE WHEN grain IN ('all', 'model') THEN coalesce(model, '') ELSE '' END AS model,
           CASE WHEN grain IN ('all', 'agent') THEN coalesce(agent, '') ELSE '' END AS agent,
           CASE WHEN grain IN ('all', 'source') THEN coalesce(source, '') ELSE '' END AS source,
           CASE WHEN grain IN ('all', 'op') THEN coalesce(op, '') ELSE '' END AS op,
           CASE WHEN grain IN ('all', 'method') THEN method ELSE '' END AS method,
           CASE WHEN grain IN ('all', 'method') THEN coalesce(fail_open_reason, '') ELSE '' END
               AS reason,
           sum(rows) AS rows
    FROM (
        SELECT team_id, day, member_id, model, agent, source, op, method, fail_open_reason,
               count(*) AS rows
        FROM usage_rows r JOIN team_state s USING (team_id)
        WHERE cost_nanos IS NULL AND NOT estimated AND voided_commit IS NULL
          AND coalesce(saving, 0) <> coalesce(overhead, 0) AND commit_number <= s.rolled_commit
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9
    ) cells, unnest(ARRAY['all', 'member', 'model', 'agent', 'source', 'op', 'method']) AS grain
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
) c
WHERE t.team_id = c.team_id AND t.grain = c.grain AND t.day = c.day AND t.member_id = c.member_id
  AND t.model = c.model AND t.agent = c.agent AND t.source = c.source AND t.op = c.op
  AND t.method = c.method AND t.fail_open_reason = c.reason;

INSERT INTO daily_totals (
    team_id, day, grain, member_id, model, agent, source, op, method,
    measured_rows, hole_rows, unanswered_rows, fail_open_rows, implausible_rows, overhead_tokens,
    gross_saved_tokens, approximate_saved_tokens, billed_input_tokens, billed_cache_read_tokens,
    billed_cache_write_tokens, billed_output_tokens, answered_requests, unpriced_rows,
    unpriced_requests, valued_rows, estimated_valued_rows, estimated_rows, estimated_saved_tokens,
    cost_nanos, saved_nanos, unpriced_saving_rows
)
SELECT team_id, day, 'member+model', member_id, model, '', '', '', '',
       sum(measured_rows), sum(hole_rows), sum(unanswered_rows), sum(fail_open_rows),
       sum(implausible_rows), sum(overhead_tokens), sum(gross_saved_tokens),
       sum(approximate_saved_tokens), sum(billed_input_tokens), sum(billed_cache_read_tokens),
       sum(billed_cache_write_tokens), sum(billed_output_tokens), sum(answered_requests),
       sum(unpriced_rows), sum(unpriced_requests), sum(valued_rows), sum(estimated_valued_rows),
       sum(estimated_rows), sum(estimated_saved_tokens), sum(cost_nanos), sum(saved_nanos),
       sum(unpriced_saving_rows)
FROM daily_totals WHERE grain = 'all' GROUP BY team_id, day, member_id, model;

UPDATE period_totals t SET unpriced_saving_rows = c.rows
FROM (
    SELECT team_id, period, CASE WHEN is_team THEN 0 ELSE member_id END AS member_id,
           sum(rows) AS rows
    FROM (
        SELECT team_id, day, member_id, count(*) AS rows FROM usage_rows
        WHERE cost_nanos IS NULL AND NOT estimated AND voided_commit IS NULL
          AND coalesce(saving, 0) <> coalesce(overhead, 0)
        GROUP BY 1, 2, 3
    ) cells JOIN (
        SELECT team_id, period,
               lead(period, 1, 'infinity') OVER (PARTITION BY team_id ORDER BY period) AS until
        FROM period_totals WHERE member_id = 0
    ) periods USING (team_id), unnest(ARRAY[true, false]) AS is_team
    WHERE day >= period AND day < until
    GROUP BY 1, 2, 3
) c
WHERE t.team_id = c.team_id AND t.period = c.period AND t.member_id = c.member_id;

DROP TABLE usage_rows;
DROP TYPE booked_row;

-- Rows with their labels, for reading.
CREATE VIEW usage_rows AS
SELECT r.team_id, day, commit_number, ts, received_at, member_id, cost_nanos, saved_nanos,
       priced_commit, voided_commit, counterfactual_input_tokens, billed_input_tokens,
       billed_cache_read_tokens, billed_cache_write_tokens, billed_cache_write_1h_tokens,
       billed_output_tokens, tokens_before, tokens_after, deliverable_tokens, overhead_tokens,
       saving, overhead, approximate, cap, state = 'estimated' AS estimated,
       fail_open IS TRUE AS fail_open, implausible IS TRUE AS implausible, request_id, state,
       method, model, agent, source, op, conv_id, channel, fail_open_reason,
       CASE WHEN priced_commit IS NULL THEN rates ELSE later_rates END AS rates,
       usage_only, partial IS TRUE AS partial, provider, tier, units, tags, label_set_id
FROM booked_rows r LEFT JOIN label_sets l ON l.team_id = r.team_id AND l.id = r.label_set_id;

-- Names are now compared in Unicode's form NFC. No stored member is renamed or merged here.
CREATE INDEX members_not_normalized ON members (team_id, normalize(name))
WHERE name IS NOT NORMALIZED;
-- A copy, because Citus cannot update the coordinator's api_keys from a distributed table.
CREATE TEMP TABLE unnormalized_members ON COMMIT DROP AS
SELECT m.team_id, m.id, m.name, twin.id IS NOT NULL AS has_normalized_twin
FROM members m LEFT JOIN members twin ON twin.team_id = m.team_id AND twin.name = normalize(m.name)
WHERE m.name IS NOT NORMALIZED;
-- A key is bound to a name as it is stored, or as it will be once the member has a row.
UPDATE api_keys k SET member = normalize(member)
WHERE member IS NOT NORMALIZED AND NOT EXISTS (
    SELECT FROM unnormalized_members m WHERE m.team_id = k.team_id AND m.name = k.member
);
UPDATE api_keys k SET member = stored.name
FROM (
    SELECT team_id, normalize(name) AS normal_name, (array_agg(name ORDER BY id))[1] AS name
    FROM unnormalized_members WHERE NOT has_normalized_twin GROUP BY team_id, normalize(name)
) stored
WHERE k.team_id = stored.team_id AND k.member = stored.normal_name;

ANALYZE booked_rows, label_sets;
