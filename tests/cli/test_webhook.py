import json

import pytest
from click.testing import CliRunner
from standardwebhooks import Webhook

from tests.support.receiver import Receiver
from tests.support.servers import OPERATOR_TOKEN, Server, create_database
from truetally_cli.main import main


@pytest.fixture(scope="module")
def server(postgres_url):
    with Server(create_database(postgres_url), webhooks_allow_private=True) as running:
        yield running


def webhook(server, key, *arguments):
    return CliRunner().invoke(main, ["webhook", *arguments, "--url", server.url, "--key", key])


def test_an_admin_adds_tests_retries_and_deletes_a_webhook(server, team):
    def run(*arguments):
        return webhook(server, key, *arguments)

    key = team.new_key("admin")
    assert "No webhooks" in run("list").stdout
    with Receiver() as receiver:
        hook = json.loads(run("create", receiver.url, "--label", "[red]alerts", "--json").stdout)
        listed = run("list").stdout
        assert hook["id"] in listed
        assert "[red]alerts" in listed
        receiver.status = 500
        failed = run("test", hook["id"])
        assert failed.exit_code == 1
        assert "the endpoint answered 500" in failed.stderr
        assert "the endpoint answered 500" in run("deliveries", "--state", "pending").stdout
        (pending,) = json.loads(run("deliveries", "--webhook", hook["id"], "--json").stdout)
        receiver.status = 200
        retried = run("retry", pending["id"])
        assert (retried.exit_code, retried.stdout.split()[0]) == (0, "Delivered")
        _, headers, body = receiver.received[-1]
        assert Webhook(hook["secret"]).verify(body, headers)["type"] == "webhook.test"
    assert run("delete").exit_code == 2
    assert run("delete", team.name, hook["id"]).exit_code == 0
    assert run("delete", hook["id"]).exit_code == 4
    assert run("create", "hooks.example").exit_code == 2
    assert run("list", "--all-teams").exit_code == 3


def test_the_operator_says_whose_webhooks_it_means(server, team):
    def run(*arguments):
        return webhook(server, OPERATOR_TOKEN, *arguments)

    unclear = run("list")
    assert (unclear.exit_code, "--all-teams" in unclear.stderr) == (2, True)
    with Receiver() as receiver:
        assert "whsec_" in run("create", receiver.url, "--all-teams").stdout
        (hook,) = json.loads(run("list", "--all-teams", "--json").stdout)
        assert json.loads(run("list", team.name, "--json").stdout) == []
        tested = json.loads(run("test", hook["id"], "--all-teams", "--json").stdout)
        assert (tested["state"], tested["team"]) == ("delivered", None)
