-- Plans become JSON, a team's terms a list of changes, and stated amounts settlements.
-- The old tables are read through temporary copies, since Citus could not join them as they are.
CREATE TEMPORARY TABLE old_plans AS SELECT * FROM plans;
CREATE TEMPORARY TABLE old_terms AS SELECT * FROM team_terms;
CREATE TEMPORARY TABLE old_top_ups AS SELECT * FROM top_ups;
CREATE TEMPORARY TABLE old_stated AS SELECT * FROM stated_amounts;
CREATE TEMPORARY TABLE old_closed AS SELECT * FROM last_statements;

ALTER TABLE teams DROP COLUMN plan;
ALTER TABLE teams DROP COLUMN seats;
ALTER TABLE teams ADD COLUMN stripe_customer text;
-- A local date, excluded. Null is for the top-up's own period only.
ALTER TABLE top_ups ADD COLUMN expires date;
ALTER TABLE top_ups ADD COLUMN cancelled_at timestamptz;
DROP TABLE plans;
DROP TABLE team_terms;
DROP TABLE stated_amounts;

-- Every definition that a plan has had, as `plan_json` writes it. Never updated or deleted.
CREATE TABLE plan_versions (
    id serial PRIMARY KEY,
    name text COLLATE "C" NOT NULL,
    definition jsonb NOT NULL,
    -- Null for those that are copied below, which their teams have already.
    made_at timestamptz
);
CREATE INDEX plan_versions_by_name ON plan_versions (name);

CREATE TABLE plans (
    name text COLLATE "C" PRIMARY KEY,
    version integer NOT NULL,
    -- Behind `version` while an edit has yet to reach all the plan's teams.
    applied_version integer NOT NULL
);

-- Each request to change a team's terms. The terms of any day are worked out from these.
CREATE TABLE team_changes (
    team_id integer NOT NULL,
    number integer NOT NULL,
    -- Null leaves the plan as it is, and 0 is no plan.
    plan_version integer,
    -- As `change_json` writes it, without the plan.
    change jsonb NOT NULL,
    PRIMARY KEY (team_id, number)
);
CREATE INDEX team_changes_by_plan ON team_changes (plan_version) WHERE plan_version > 0;

-- What a closed period's statement and all adjustments to it since add up to: a `Settlement`.
-- A closed period with no row has an empty one.
CREATE TABLE settlements (
    team_id integer NOT NULL,
    period date NOT NULL,
    settlement jsonb NOT NULL,
    PRIMARY KEY (team_id, period)
);

SELECT add_team_table('team_changes');
SELECT add_team_table('settlements');

-- A plan had dollars where a team's copy of it had nanos.
CREATE TEMPORARY TABLE old_definitions AS
SELECT team_id, since, name, jsonb_build_object(
    'plan', name, 'meter', meter, 'enforcement', enforcement, 'thresholds', thresholds,
    'included', trim_scale(included * unit)::text, 'per_seat', trim_scale(per_seat * unit)::text,
    'member_cap', trim_scale(member_cap * unit)::text) AS definition
FROM (
    SELECT NULL::integer AS team_id, NULL::date AS since, name, meter, enforcement, thresholds,
           included, per_seat, member_cap, 1 AS unit
    FROM old_plans
    UNION ALL
    SELECT team_id, since, plan, meter, enforcement, thresholds,
           included_units, per_seat_units, member_cap_units,
           CASE meter WHEN 'cost_usd' THEN 0.000000001 ELSE 1 END
    FROM old_terms WHERE plan IS NOT NULL
) amounts;

INSERT INTO plan_versions (name, definition) SELECT DISTINCT name, definition FROM old_definitions;

INSERT INTO plans (name, version, applied_version)
SELECT d.name, v.id, v.id FROM old_definitions d JOIN plan_versions v USING (definition)
WHERE d.team_id IS NULL;

INSERT INTO team_changes (team_id, number, plan_version, change)
SELECT team_id, number, coalesce(v.id, 0),
       jsonb_build_object('number', number, 'made_on', since, 'day', since, 'seats', seats)
FROM (SELECT *, row_number() OVER (PARTITION BY team_id ORDER BY since) AS number
      FROM old_terms) terms
LEFT JOIN old_definitions d USING (team_id, since)
LEFT JOIN plan_versions v USING (definition);

-- Usage beyond a period's allowance drew on its top-ups, in the order of their ids.
WITH counting AS (
    SELECT u.team_id, u.period, u.id, u.units, least(u.units,
               coalesce(s.used_units, 0) - terms.allowance_units + u.units
               - sum(u.units) OVER (PARTITION BY u.team_id, u.period ORDER BY u.id)) AS drawn
    FROM old_top_ups u
    JOIN old_closed closed ON closed.team_id = u.team_id AND u.period < closed.period_end
    LEFT JOIN old_stated s ON s.team_id = u.team_id AND s.period = u.period
    JOIN (SELECT *, lead(since, 1, 'infinity') OVER (PARTITION BY team_id ORDER BY since) AS until
          FROM old_terms) terms
      ON terms.team_id = u.team_id AND terms.since <= u.period AND u.period < terms.until
    WHERE terms.meter = u.meter AND terms.allowance_units IS NOT NULL
), prepaid AS (
    SELECT team_id, period, sum(units) AS units,
           jsonb_object_agg(id, trunc(drawn)) FILTER (WHERE drawn > 0) AS draws
    FROM counting GROUP BY team_id, period
)
INSERT INTO settlements (team_id, period, settlement)
SELECT team_id, period, jsonb_strip_nulls(jsonb_build_object(
    'used', trunc(used_units), 'overage', trunc(overage_units), 'draws', draws,
    'top_up_units', trunc(units), 'is_used_incomplete', incomplete))
FROM old_stated FULL JOIN prepaid USING (team_id, period);

DROP TABLE old_plans, old_terms, old_top_ups, old_stated, old_closed, old_definitions;
