-- What each further limit has counted, and a main limit in a period where only some days count.
CREATE TABLE limit_counters (
    team_id integer NOT NULL,
    window_start date NOT NULL,
    -- A digest of what is counted. Limits that count the same rows share their counters.
    scope bigint NOT NULL,
    -- 0 is the whole team.
    member_id bigint NOT NULL,
    -- These say how much of `units` was measured and priced.
    measured_rows bigint NOT NULL,
    hole_rows bigint NOT NULL,
    unanswered_rows bigint NOT NULL,
    fail_open_rows bigint NOT NULL,
    unpriced_requests bigint NOT NULL,
    unpriced_saving_rows bigint NOT NULL,
    -- The day after which the counter's age is counted. Null for a main limit's, which is kept.
    window_end date,
    -- In the scope's meter. Overhead can make it negative.
    units numeric NOT NULL,
    PRIMARY KEY (team_id, scope, window_start, member_id)
) WITH (fillfactor = 60);
CREATE INDEX limit_counters_of_teams ON limit_counters (window_start) WHERE member_id = 0;

-- Each team's team-wide limits, worked out from its terms, for queries over all teams. A team's
-- rows hold for one version of it, on the days from `since` up to `until`.
CREATE TABLE current_limits (
    team_id integer NOT NULL,
    name text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    since date NOT NULL,
    until date NOT NULL,
    -- 0 where the period's totals serve.
    scope bigint NOT NULL,
    window_kind text NOT NULL,
    meter text NOT NULL,
    limit_units numeric,
    -- Late rows of an earlier period can still draw on a top-up that this limit includes.
    is_provisional boolean NOT NULL,
    -- A scheduled change has taken effect, and thresholds have not been checked since.
    needs_threshold_check boolean NOT NULL,
    PRIMARY KEY (team_id, name)
);

SELECT add_team_table('limit_counters');
SELECT add_team_table('current_limits');

DROP TYPE limit_watch;

ALTER TABLE webhook_endpoints ADD format text NOT NULL DEFAULT 'standard';
