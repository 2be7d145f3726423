"""The outbox: events are stored with the change that caused them, and dispatched later.

These functions return SQL, so that a caller can make it part of one larger statement.
"""


def insert_events(select: str) -> str:
    """Return SQL that stores the (team_id, key, type, data) rows of a query."""
    return f"INSERT INTO events (team_id, key, type, data) {select}"


def mark_dispatched(team_id: str, keys: str) -> str:
    """Return SQL that marks a team's waiting events with these keys, and returns them."""
    return f"""
    UPDATE events SET dispatched = true
    WHERE team_id = {team_id} AND key = ANY({keys}) AND NOT dispatched
    RETURNING type, data, created_at
    """


def free_keys(select: str, suffix: str) -> str:
    """Return SQL that lets the events whose (team_id, key) a query gives happen again.

    Each stays, with `suffix` after its key, so one that is still waiting is dispatched too.
    """
    return f"""
    WITH chosen AS MATERIALIZED ({select})
    UPDATE events SET key = key || ' ' || {suffix}::text
    WHERE (team_id, key) IN (SELECT * FROM chosen)
    """


def holds_its_key(key: str) -> str:
    """Return the SQL condition that `free_keys` has not freed an event's key."""
    return f"strpos({key}, ' ') = 0"


def delete_events(select: str) -> str:
    """Return SQL that deletes the events whose (team_id, key) a query gives."""
    return f"""
    WITH chosen AS MATERIALIZED ({select})
    DELETE FROM events WHERE (team_id, key) IN (SELECT * FROM chosen)
    """
