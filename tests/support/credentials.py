"""One of every kind of credential, live and dead, for the tests that walk every route."""

import time
from datetime import UTC, datetime

from tests.support.servers import METRICS_TOKEN, OPERATOR_TOKEN

# What the docs promise.
REVOCATION_SECONDS = 2
# Long enough to use each once on a loaded machine.
LIFE_SECONDS = 8
_EVERY_SCOPE = {"scopes": ["ingest", "read", "admin"]}


def new_operator(server, name, role, **fields):
    return server.ok("POST", "/v1/operators", {"name": name, "role": role, **fields})


def live_credentials(team):
    server = team.server
    return {
        "metrics": METRICS_TOKEN,
        "ingest": team.new_key("ingest"),
        "fleet": server.ok("POST", "/v1/keys", {})["key"],
        "bound": team.new_key("read", member="dev-1"),
        "read": team.new_key("read"),
        "admin": team.new_key("admin"),
        "viewer": new_operator(server, "viewer", "viewer")["token"],
        "owner": new_operator(server, "owner", "owner")["token"],
        "operator": OPERATOR_TOKEN,
    }


class Doomed:
    """Credentials that can do the most of their kinds, and end by the real clock or by request."""

    def __init__(self, team):
        self._team, server = team, team.server
        self._expires_at = time.time() + LIFE_SECONDS
        expiry = {"expires_at": datetime.fromtimestamp(self._expires_at, UTC).isoformat()}
        self._made = {
            "expired key": team.ok("POST", "/keys", _EVERY_SCOPE | expiry),
            "expired fleet key": server.ok("POST", "/v1/keys", expiry),
            "expired owner": new_operator(server, "expired", "owner", **expiry),
            "revoked key": team.ok("POST", "/keys", _EVERY_SCOPE),
            "revoked fleet key": server.ok("POST", "/v1/keys", {}),
            "revoked owner": new_operator(server, "revoked", "owner"),
            "rotated owner": new_operator(server, "rotated", "owner"),
        }
        self.keys = {name: made.get("key") or made["token"] for name, made in self._made.items()}

    def end(self):
        """Return when none may work any longer, on any replica."""
        server, ids = self._team.server, {name: made["id"] for name, made in self._made.items()}
        self._team.ok("DELETE", f"/keys/{ids['revoked key']}")
        server.ok("DELETE", f"/v1/keys/{ids['revoked fleet key']}")
        server.ok("DELETE", f"/v1/operators/{ids['revoked owner']}")
        server.ok("POST", f"/v1/operators/{ids['rotated owner']}/tokens", {"overlap_seconds": 0})
        time.sleep(max(REVOCATION_SECONDS, self._expires_at - time.time()))
