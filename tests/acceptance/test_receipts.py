import json
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest
import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.servers import row, sql
from tests.support.signed import assert_holds, export_of, recount
from tests.support.strategies import row_fields
from truetally_server.billing.receipts.keys import configured_key
from truetally_server.platform.errors import StartupError
from truetally_server.platform.settings import Settings


@settings(max_examples=15)
@given(rows=st.lists(row_fields(), max_size=30, unique_by=lambda fields: fields["request_id"]))
def test_a_receipt_has_the_totals_of_usage_and_its_rows_give_them(server, rows):
    team = server.new_team()
    team.send(row(request_id="gone"), *rows)
    team.ok("POST", "/voids", {"request_ids": ["gone"], "reason": "A test run"})
    receipt = team.ok("POST", "/receipts", key=team.key)
    assert receipt["totals"] == team.usage()["totals"]
    assert (receipt["rows"]["count"], receipt["rows"]["voided"]) == (len(rows) + 1, 1)
    assert_holds(team, receipt)


def test_the_answer_is_canonical_json_that_any_ed25519_library_checks(team):
    team.send(row(), row(), row(counterfactual_input_tokens=None), row(fail_open=True))
    answer = team.call("POST", "/receipts")
    receipt = answer.json()
    assert answer.content == rfc8785.dumps(receipt)
    (key, *_) = team.server.http.get("/v1/signing-keys").json()
    signature = bytes.fromhex(receipt.pop("signature"))
    public = Ed25519PublicKey.from_public_bytes(b64decode(key["public_key"]))
    public.verify(signature, rfc8785.dumps(receipt))


def test_awkward_text_and_long_context_rates_verify(team):
    team.send(
        *(row(request_id=f"{t}1", member=t, model=t) for t in ('a",b', "\\", "null", "=é😀", "'")),
        row(model="claude-sonnet-4-5", billed_cache_write_tokens=250_000),
        row(model="claude-sonnet-4-5", billed_cache_write_tokens=9, billed_cache_write_1h_tokens=5),
    )
    assert_holds(team, team.ok("POST", "/receipts"))


def test_a_receipt_outlives_later_rows_voids_prices_and_anonymity(team):
    team.send(row(request_id="a", member="dev-1"), row(model="house-model", member="dev-2"))
    receipt = team.ok("POST", "/receipts")
    team.send(row())
    team.ok("POST", "/voids", {"request_ids": ["a"], "reason": "A test run"})
    team.ok("PUT", "/prices/house-model", {"input": "1", "output": "2"})
    team.ok("POST", "/late-prices")
    team.ok("POST", "/members/anonymize", {"member": "dev-1"})
    assert_holds(team, receipt)
    assert b"dev-" not in json.dumps(receipt).encode()
    assert b"dev-1" not in export_of(team, receipt)
    latest = team.ok("POST", "/receipts")
    assert latest["totals"]["cost_usd"] == "0.0006"
    assert_holds(team, latest)
    assert "later_row" in recount(receipt, export_of(team, latest))


def test_receipts_made_during_ingest_hold(team):
    with ThreadPoolExecutor(3) as pool:
        sends = [pool.submit(team.send, *(row() for _ in range(20))) for _ in range(60)]
        receipts = [team.ok("POST", "/receipts") for _ in range(8)]
    assert not any(send.exception() for send in sends)
    for receipt in receipts:
        assert_holds(team, receipt)


def test_who_may_get_receipts_and_rotate(server, team):
    bound = team.new_key("read", member="dev-1")
    assert team.call("POST", "/receipts", key=bound).status_code == 403
    assert team.call("GET", "/statements", key=bound).status_code == 403
    assert server.call("POST", "/v1/signing-keys", key=team.new_key("admin")).status_code == 403
    backwards = {"from": "2027-01-02", "to": "2027-01-02"}
    assert team.call("POST", "/receipts", backwards).status_code == 422


def test_replicas_share_one_key_and_old_receipts_survive_rotation(start_server, database_url):
    replicas = [start_server(), start_server()]
    team = replicas[0].new_team()
    team.send(row())
    with ThreadPoolExecutor(8) as pool:
        old = list(pool.map(lambda each: each.ok("POST", f"{team.path}/receipts"), replicas * 4))
    (old_id,) = {receipt["key_id"] for receipt in old}
    new_id = replicas[1].ok("POST", "/v1/signing-keys")["id"]
    assert [key["id"] for key in replicas[0].ok("GET", "/v1/signing-keys")] == [new_id, old_id]
    assert team.ok("POST", "/receipts")["key_id"] == new_id
    assert_holds(team, old[0])
    kept = sql(database_url, "SELECT id FROM signing_keys WHERE encrypted_private_key IS NOT NULL")
    assert [key["id"] for key in kept] == [new_id]


def test_a_configured_key_signs_and_only_its_public_half_is_stored(start_server, database_url):
    server = start_server(signing_key=b64encode(bytes(range(32))).decode())
    team = server.new_team()
    assert_holds(team, team.ok("POST", "/receipts"))
    (stored,) = sql(database_url, "SELECT * FROM signing_keys")
    assert stored["encrypted_private_key"] is None
    assert server.call("POST", "/v1/signing-keys").json()["code"] == "signing_key_configured"


def test_a_malformed_key_is_named_but_not_shown():
    with pytest.raises(StartupError, match="TRUETALLY_SIGNING_KEY must be") as caught:
        configured_key(Settings(signing_key="not-a-key"))
    assert "not-a-key" not in str(caught.value)
