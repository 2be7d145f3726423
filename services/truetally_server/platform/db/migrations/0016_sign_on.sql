-- Single sign-ons that have led to a session, so that none can lead to a second. One that is still
-- under way is only in its browser's cookie.
CREATE TABLE finished_sign_ons (
    state text PRIMARY KEY,
    expires_at timestamptz NOT NULL
);
