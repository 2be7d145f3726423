"""A client whose key expires keeps its rows, and says why it cannot send them."""

import time
from datetime import UTC, datetime

import truetally
from tests.client.test_shipping import record, ship_what_is_left, stored
from tests.support.credentials import LIFE_SECONDS


def test_rows_outlast_their_key_and_the_warning_names_the_cause(team, caplog):
    ends_at = int(time.time()) + LIFE_SECONDS
    expiry = datetime.fromtimestamp(ends_at, UTC)
    old = team.ok("POST", "/keys", {"expires_at": expiry.isoformat()})
    with truetally.Client(team.server.url, old["key"]) as tally:
        record(tally, 2)
        assert tally.flush()
        time.sleep(max(0, ends_at - time.time()))
        record(tally, 5)
        assert [tally.flush() for _ in range(2)] == [False, False]
        assert (tally.stats().waiting, stored(team)) == (5, 2)
    (warning,) = caplog.messages
    assert f"The key {old['id']} expired at {expiry:%Y-%m-%d %H:%M:%S} UTC" in warning
    assert "Rows stay in the ledger" in warning
    assert (ship_what_is_left(team.server.url, team.key).accepted, stored(team)) == (5, 7)
