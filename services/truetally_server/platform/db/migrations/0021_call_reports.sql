-- The reports of calls that can also come by another route, under another id. See ingest/twins.py.
CREATE TABLE call_reports (
    team_id integer NOT NULL,
    -- The id that the report came with, and that of its call's row.
    request_id text NOT NULL,
    row_id text NOT NULL,
    fingerprint bigint NOT NULL,
    route bigint NOT NULL,
    -- These four are of the call's first report. The session is a hash, or 0.
    unix_time double precision NOT NULL,
    session bigint NOT NULL,
    output_tokens bigint NOT NULL,
    partial boolean NOT NULL,
    PRIMARY KEY (team_id, request_id)
);
CREATE INDEX call_reports_alike ON call_reports (team_id, fingerprint, unix_time);
CREATE INDEX call_reports_by_time ON call_reports (team_id, unix_time);
SELECT add_team_table('call_reports');
