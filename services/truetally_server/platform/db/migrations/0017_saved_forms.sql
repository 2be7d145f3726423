-- The console's forms that were saved, so that sending one again changes nothing. Each row is
-- written in the transaction of its change, and holds nothing that was typed and no secret.
CREATE TABLE saved_forms (
    -- Of the form's id and all its fields.
    digest text PRIMARY KEY,
    form_id text NOT NULL,
    -- What the person was told. It names no team and no member.
    message text NOT NULL,
    saved_at timestamptz NOT NULL
);
CREATE INDEX saved_forms_by_form ON saved_forms (form_id);
ALTER TABLE console_sessions DROP COLUMN spent_forms;

-- Not unique, since teams that differ only in case may be stored already.
CREATE INDEX teams_by_lower_name ON teams (lower(name));
CREATE INDEX api_keys_newest_first ON api_keys (team_id, created_at DESC, id);
CREATE INDEX daily_totals_unpriced ON daily_totals (team_id)
WHERE grain = 'model' AND unpriced_rows > 0;
