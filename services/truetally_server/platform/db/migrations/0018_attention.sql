-- What needs attention in each team. A job keeps it current, so that pages need judge nothing.
CREATE TABLE team_concerns (
    team_id integer NOT NULL,
    kind text COLLATE "C" NOT NULL,
    -- Ranks the teams that have the same kind.
    severity float8 NOT NULL,
    detail text NOT NULL,
    PRIMARY KEY (team_id, kind)
);
SELECT add_team_table('team_concerns');

-- Its rows are a cache, which the next reader fills again.
DELETE FROM current_limits;
ALTER TABLE current_limits
    ADD status text NOT NULL,
    -- Once reached, it refuses every call, whatever the model.
    ADD blocks_team boolean NOT NULL;

-- For a month's statements over all teams, without reading their documents.
CREATE INDEX statements_by_end ON statements (period_end)
    INCLUDE (team_id, number, amount_due_cents, incomplete);
