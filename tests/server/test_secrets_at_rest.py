"""What the database holds of secrets, and each rotation that SECURITY.md describes."""

import asyncio
import re
from contextlib import ExitStack
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from tests.frozen.release import WEBHOOKS, restore
from tests.support.receiver import Receiver
from tests.support.servers import (
    METRICS_TOKEN,
    OPERATOR_TOKEN,
    SECRET_KEY,
    Server,
    eventually,
    sql,
)
from tests.support.signed import assert_holds
from truetally_server.platform.db.preflight import prepare_database
from truetally_server.platform.errors import StartupError
from truetally_server.platform.settings import Settings

NEW_KEY = "5a" * 32
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"
GUIDE = Path(__file__).parents[2] / "SECURITY.md"


def prepare(url, key):
    asyncio.run(prepare_database(Settings(database_url=url, secret_key=key)))


def everything(url):
    parts = (f"SELECT t::text FROM {table} t" for (table,) in sql(url, TABLES))
    return "\n".join(sorted(text for (text,) in sql(url, " UNION ALL ".join(parts))))


@pytest.fixture
def released_url(databases):
    with databases.without_tables() as url:
        restore(url, "http://127.0.0.1:9/a-secret-path")
        yield url


def test_the_upgrade_encrypts_what_the_release_stored_in_the_clear(released_url):
    ((private_key,),) = sql(released_url, "SELECT max(private_key) FROM signing_keys")
    secrets = [private_key, "a-secret-path", *(hook["secret"] for hook in WEBHOOKS.values())]
    before = everything(released_url)
    assert all(secret in before for secret in secrets)
    prepare(released_url, SECRET_KEY)
    after = everything(released_url)
    assert [secret for secret in secrets if secret in after] == []


def test_a_wrong_key_is_refused_and_changes_nothing(released_url):
    prepare(released_url, SECRET_KEY)
    # One value is under a key that is left out, and is found after others have been rewritten.
    sql(released_url, "UPDATE webhook_endpoints SET url = encrypted_secret WHERE team_id = 0")
    before = everything(released_url)
    for keys in (NEW_KEY, f"{NEW_KEY},{SECRET_KEY}"):
        with pytest.raises(StartupError, match="does not decrypt"):
            prepare(released_url, keys)
        assert everything(released_url) == before


def test_another_key_is_refused_before_there_is_any_secret(database_url):
    prepare(database_url, SECRET_KEY)
    with pytest.raises(StartupError, match="does not decrypt"):
        prepare(database_url, NEW_KEY)


def test_the_steps_for_a_lost_key_keep_the_bill(released_url):
    prepare(released_url, SECRET_KEY)
    (steps,) = re.findall(r"```sql\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    for statement in steps.splitlines():
        sql(released_url, statement)
    with Server(released_url, secret_key=NEW_KEY) as server:
        receipt = server.ok("POST", "/v1/teams/acme/receipts")
        new, old, *_ = server.ok("GET", "/v1/signing-keys")
        assert receipt["key_id"] == new["id"] != old["id"]
        assert server.ok("GET", "/v1/teams/acme/statements")["items"]


def test_two_replicas_serve_throughout_a_rotation_of_the_key_and_both_tokens(database_url):
    old = {
        "secret_key": SECRET_KEY,
        "operator_token": OPERATOR_TOKEN,
        "metrics_token": METRICS_TOKEN,
    }
    new = {"secret_key": NEW_KEY, "operator_token": "o" * 32, "metrics_token": "m" * 32}
    replicas = [Server(database_url, webhooks_allow_private=True) for _ in range(2)]
    with ExitStack() as stack:
        receiver = stack.enter_context(Receiver())
        for replica in replicas:
            stack.enter_context(replica)
        team = replicas[0].new_team()
        first_receipt = team.ok("POST", "/receipts")
        hooks = []

        def check(tokens):
            """Each replica stores a secret, and both can use all that there are."""
            path, key = f"{team.path}/webhooks", tokens["operator_token"]
            for replica in replicas[: 10 - len(hooks)]:
                hooks.append(replica.ok("POST", path, {"url": receiver.url}, key=key))
            for replica in replicas:
                listed = replica.ok("GET", path, key=key)["items"]
                assert [hook["url"] for hook in listed] == [receiver.url] * len(hooks)
                receipt = replica.ok("POST", f"{team.path}/receipts", key=key)
                assert receipt["key_id"] == first_receipt["key_id"]
                assert replica.call("GET", "/metrics", key=tokens["metrics_token"]).is_success

        for form, in_use in (("{old},{new}", old), ("{new},{old}", new), ("{new}", new)):
            for replica in replicas:
                replica.stop()
                replica.settings |= {n: form.format(old=old[n], new=new[n]) for n in old}
                replica.start()
                check(in_use)

        for token in (OPERATOR_TOKEN, METRICS_TOKEN):
            assert replicas[0].call("GET", "/metrics", key=token).status_code == 401
        team.ok("POST", f"/webhooks/{hooks[0]['id']}/test", key=new["operator_token"])
        (delivery,) = eventually(lambda: receiver.received)
        assert Webhook(hooks[0]["secret"]).verify(delivery.body, delivery.headers)
    stored = everything(database_url)
    assert not any(secret in stored for secret in (receiver.url, *(h["secret"] for h in hooks)))
    with pytest.raises(StartupError):
        prepare(database_url, SECRET_KEY)


def test_a_replica_that_lacks_the_new_key_loses_no_delivery(database_url):
    with Receiver() as receiver, Server(database_url, webhooks_allow_private=True) as server:
        team = server.new_team()
        receipt = team.ok("POST", "/receipts")
        hook = team.ok("POST", "/webhooks", {"url": receiver.url})
        delivery = team.ok("POST", f"/webhooks/{hook['id']}/test")
        path = f"/webhooks/deliveries/{delivery['id']}"
        eventually(lambda: team.ok("GET", path)["state"] == "delivered")
        receiver.received.clear()
        prepare(database_url, f"{NEW_KEY},{SECRET_KEY}")
        assert team.call("POST", "/receipts").json()["code"] == "wrong_secret_key"
        make_due = "UPDATE webhook_deliveries SET state = 'pending', next_attempt_at = now()"
        sql(database_url, make_due)
        assert "wrong secret key" in eventually(lambda: team.ok("GET", path)["last_error"])
        prepare(database_url, f"{SECRET_KEY},{NEW_KEY}")
        assert team.ok("GET", path)["state"] == "pending"
        team.ok("POST", f"{path}/retry")
        eventually(lambda: receiver.received)
        assert_holds(team, receipt)
