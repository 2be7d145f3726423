"""The server's export: one flat object a line, a row's fields followed by what was derived."""

DERIVED_FIELDS = (
    "member_id",
    "day",
    "received_at",
    "commit",
    "state",
    "saved_tokens",
    "approximate_saved_tokens",
    "implausible",
    "cap",
    "rates",
    "cost_usd",
    "saved_usd",
    "voided",
)
