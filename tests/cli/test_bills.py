import csv
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.cli.test_receipts import VERIFY, save_keys
from tests.console.visitor import Visitor
from tests.server.in_process import in_process
from tests.support.plans import PRICES, M
from tests.support.servers import OPERATOR_TOKEN, SECRET_KEY, Server, row, sql
from truetally_cli.errors import Exit
from truetally_core.receipts.signing import parse_private_key, sign
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.platform.db.stored_secrets import PRIVATE_SIGNING_KEY
from truetally_server.platform.settings import Settings

FIRST = (datetime.now(UTC).replace(day=1, hour=12) - timedelta(days=1)).replace(day=1)


@pytest.fixture(scope="module")
def server(databases):
    """Last month is closed for two teams, and one of them has had a row of it voided since."""
    with databases.new() as url:
        with in_process(url, close_grace_hours=0) as app:
            app.now = FIRST.timestamp()
            app.request("PUT", "/v1/plans/pro", {"per_seat": M, "charges": PRICES})
            app.request("PUT", "/v1/teams/free", {})
            app.request("PUT", "/v1/teams/acme", {"plan": "pro", "seats": 100})
            team = app.run(app.service.teams.named("acme"))
            fields = {"counterfactual_input_tokens": M + 600}
            app.ingest(team, *(row(request_id=f"a{n}", **fields) for n in range(103)))
            app.now = datetime.now(UTC).timestamp()
            app.job(close_due_periods)
            app.run(app.voiding(team, "a0"))
        with Server(url) as running:
            yield running


def words(text):
    return [line.split() for line in text.splitlines()]


def test_the_bill_shows_the_lines_and_the_amount_due(cli, server):
    said = cli("bill", "acme", server=server)
    assert "plan pro, 100 seats" in said
    assert ["Seats", "$1,000.00"] in words(said)
    assert "-$2.00" in said
    assert ["Amount", "due", "$1,028.00"] in words(said)
    assert json.loads(cli("bill", "free", "--json", server=server))["amount_due_usd"] == "0.00"


def test_finance_gets_every_team_as_a_table_json_or_csv(cli, server):
    every, day = ("statement", "list", "--all"), str(FIRST.date())
    amounts = ["$30.00", "$1,000.00", "$6.00", "$0.00", "$0.00", "$1,036.00"]
    _, acme, free, total = words(cli(*every, server=server))
    assert (acme, free[0], total) == (["acme", day, "pro", *amounts], "free", ["Total", *amounts])
    listed = json.loads(cli(*every, "--day", day, "--json", server=server))
    assert [each["amount_due_usd"] for each in listed] == ["1036.00", "0.00"]
    text = cli(*every, "--csv", server=server)
    assert text.startswith("\ufeffteam,")
    acme, free = csv.DictReader(text[1:].splitlines())
    expected = {"team": "acme", "seats": "100", "seats_usd": "1000.00", "overage": "3000000"}
    assert acme.items() >= (expected | {"amount_due_usd": "1036.00"}).items()
    assert (free["plan"], free["limit"], free["fee_usd"]) == ("", "", "0.00")
    assert "No statement yet" in cli(*every, "--day", "2020-01-01", server=server)
    assert "$1,036.00 due" in cli("statement", "list", "acme", server=server)
    cli(*every, "acme", server=server, status=Exit.USAGE)


def test_verify_recomputes_the_amount_due(cli, server, tmp_path):
    cli("statement", "get", "acme", "-o", "receipt.json", server=server)
    cli("export", "--receipt", "receipt.json", "-o", "rows.jsonl", server=server)
    save_keys(cli, server, tmp_path)
    assert ["Amount", "due", "$1,036.00"] in words(cli(*VERIFY, "--rows", "rows.jsonl"))

    statement = json.loads((tmp_path / "receipt.json").read_text())
    statement["lines"][2]["amount_usd"] = "7.00"
    (tmp_path / "receipt.json").write_text(json.dumps(statement))
    assert "changed after signing" in cli(*VERIFY, "--rows", "rows.jsonl", status=1)
    del statement["signature"]
    (stored,) = sql(server.database_url, "SELECT id, encrypted_private_key FROM signing_keys")
    private_key = PRIVATE_SIGNING_KEY.decrypt(Settings(secret_key=SECRET_KEY).cipher, *stored)
    signed = sign(statement, parse_private_key(private_key))
    (tmp_path / "receipt.json").write_text(json.dumps(signed))
    said = cli(*VERIFY, "--rows", "rows.jsonl", status=1)
    assert 'lines.2.amount_usd: signed "7.00", the rows give "6.00"' in said


def test_the_console_shows_the_same_amounts(server):
    with Visitor(server.url) as visitor:
        visitor.sign_in(OPERATOR_TOKEN)
        page = visitor.get("/teams/acme/statements/1").text
        for text in ("Seats", "$1,000.00", "Amount due", "$1,036.00"):
            assert text in page
        assert "$1,036.00" in visitor.get("/teams/acme/billing").text
