"""Keys expire by the service's clock, in a worker's cache too."""

from datetime import timedelta

import pytest

from tests.server.in_process import in_process
from truetally_server.platform.errors import Problem
from truetally_server.tenants.credentials import digest_of

DAY_SECONDS = 86_400


@pytest.fixture
def app(database_url):
    with in_process(database_url) as app:
        yield app


def new_key(app, path, days):
    expires_at = app.service.now() + timedelta(days=days)
    return app.request("POST", path, {"expires_at": expires_at.isoformat()})


@pytest.mark.parametrize("is_fleet", [False, True])
def test_a_cached_key_stops_at_the_very_second(app, is_fleet):
    path = "/v1/keys" if is_fleet else f"/v1/teams/{app.new_team().name}/keys"
    key = new_key(app, path, days=1)
    ring, digest = app.service.keys, digest_of(key["key"].encode())
    app.run(ring.find(digest))
    app.now += DAY_SECONDS - 1
    app.run(ring.sync())
    assert ring.cached(digest).id == key["id"]
    app.now += 1
    assert ring.cached(digest) is None
    with pytest.raises(Problem, match="expired at 2027-01-11 12:00:00 UTC") as refusal:
        app.run(ring.find(digest))
    assert (refusal.value.status, refusal.value.code) == (401, "key_expired")


def test_lists_show_the_keys_that_soon_expire(app):
    team = app.new_team()
    path = f"/v1/teams/{team.name}/keys"
    past, soon, revoked, later = (new_key(app, path, days)["id"] for days in (1, 15, 15, 16))
    never = app.request("POST", path, {})["id"]
    fleet = new_key(app, "/v1/keys", days=2)["id"]
    app.request("DELETE", f"{path}/{revoked}")
    app.now += DAY_SECONDS
    assert {key["id"]: key["state"] for key in app.request("GET", path)["items"]} == {
        past: "expired",
        soon: "expiring",
        revoked: "revoked",
        later: "active",
        never: "active",
    }
    expiring = app.request("GET", "/v1/expiring-keys")["items"]
    assert [(key["team"], key["id"]) for key in expiring] == [(None, fleet), (team.name, soon)]


def test_a_key_cannot_be_made_expired(app):
    with pytest.raises(Problem, match="expires_at: must be in the future"):
        new_key(app, "/v1/keys", days=0)
