import json
import os
import re
import socket
import subprocess
import tomllib

import pytest
import yaml
from click.testing import CliRunner

from tests.support.programs import program
from tests.support.servers import (
    OPERATOR_TOKEN,
    TRUETALLY,
    clean_environment,
    free_port,
    row,
)
from truetally_cli.main import main
from truetally_core.senders.setups import HOOK_KEY_VARIABLE, SETUPS, Destination, limit_hook

PARSERS = {"json": json.loads, "toml": tomllib.loads, "yaml": yaml.safe_load}
TWO_REQUESTS = {"meter": "requests", "included": 2, "enforcement": "hard"}


def connect(server, *arguments, key=OPERATOR_TOKEN):
    return CliRunner().invoke(main, ["connect", *arguments, "--url", server.url, "--key", key])


def key_in(result):
    assert result.exit_code == 0, result.output
    (key,) = set(re.findall(r"tt_[\w-]+", result.stdout))
    return key


def run_hook(command, key, given='{"prompt": "Hello"}'):
    """Return the hook's decision, or None if it lets the prompt through."""
    folders = os.pathsep.join([str(program("curl").parent), os.defpath])
    proxy = f"http://127.0.0.1:{free_port()}"
    env = {"PATH": folders, HOOK_KEY_VARIABLE: key, "http_proxy": proxy}
    options = {"capture_output": True, "text": True, "timeout": 30}
    done = subprocess.run(["sh", "-c", command], env=env, input=given, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout) if done.stdout else None


def printed_hook(team, *arguments, event="UserPromptSubmit"):
    settings = json.loads(connect(team.server, "claude-code", team.name, *arguments).stdout)
    command = settings["hooks"][event][0]["hooks"][0]["command"]
    return lambda *given: run_hook(command, settings["env"][HOOK_KEY_VARIABLE], *given)


@pytest.mark.parametrize("tool", SETUPS)
def test_the_operator_gets_a_valid_configuration_with_a_new_ingest_key(server, team, tool):
    result = connect(server, tool, team.name, "--member", "ada", "--json")
    assert OPERATOR_TOKEN not in result.output
    me = server.ok("GET", "/v1/me", key=key_in(result))
    assert me == {"team": team.name, "member": "ada", "scopes": ["ingest"]}
    for snippet in json.loads(result.stdout)["snippets"]:
        if parse := PARSERS.get((snippet["file"] or "").rpartition(".")[2]):
            assert isinstance(parse(snippet["text"]), dict)
    assert team.usage(**SETUPS[tool].row_filter)["totals"]["rows"] == 0


def test_only_a_key_that_cannot_manage_is_put_into_a_configuration(server, team):
    assert key_in(connect(server, "codex", key=team.key)) == team.key
    admin = team.new_key("admin", "ingest")
    made = key_in(connect(server, "codex", key=admin))
    assert server.ok("GET", "/v1/me", key=made)["scopes"] == ["ingest"]


def test_a_key_that_does_not_suit_is_refused_with_the_reason(server, team):
    fleet = server.ok("POST", "/v1/keys", {"scopes": ["ingest"]})["key"]
    for key, arguments, reason in [
        (fleet, [team.name], "fleet key"),
        (team.new_key("read"), [], "cannot send rows"),
        (team.key, ["--member", "ada"], "not bound"),
        (team.key, ["another"], f"belongs to the team {team.name}"),
        (team.new_key("ingest"), ["--wait"], "can read"),
    ]:
        result = connect(server, "codex", *arguments, key=key)
        assert (result.exit_code, result.stdout) == (3, "")
        assert reason in result.stderr


def test_the_team_may_be_left_out_only_while_there_is_one(start_server):
    server = start_server()
    only = server.new_team()
    assert json.loads(connect(server, "python", "--json").stdout)["team"] == only.name
    server.new_team()
    assert "Name a team" in connect(server, "python").stderr


def test_wait_ends_with_a_new_row_of_that_tool(server, team):
    team.send(row(agent="codex"))
    timed_out = connect(server, "codex", team.name, "--wait", "--timeout", "0")
    assert (timed_out.exit_code, "No row came" in timed_out.stderr) == (1, True)
    command = [TRUETALLY, "connect", "codex", "--wait", "--timeout", "60"]
    env = clean_environment(url=server.url, key=team.key)
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=env, **pipes) as waiting:
        assert any(line.startswith("Waiting") for line in waiting.stderr)
        team.send(row(agent="another"), row(agent="codex"))
        assert "Connected: 1 row arrived" in waiting.stderr.read()
    assert waiting.returncode == 0


def test_the_hook_stops_a_prompt_only_at_the_limit_and_sets_nothing_aside(server):
    team = server.new_team(TWO_REQUESTS)
    hook, another_members = printed_hook(team), printed_hook(team, "--member", "ada")
    team.send(row())
    assert (hook(), another_members()) == (None, None)
    assert team.ok("POST", "/holds", {"request_id": "last", "amount": 1}, key=team.key)["granted"]
    team.send(row(request_id="last"))
    for decision in (hook(), another_members()):
        assert decision["decision"] == "block"
        assert "(blocked by main)" in decision["reason"]


def test_the_hook_stops_only_the_member_at_a_limit_and_everyone_in_a_suspended_team(server):
    daily = {"name": "daily", "meter": "requests", "window": "day", "per": "member", "amount": 1}
    team = server.new_team({"limits": [daily | {"enforcement": "hard"}]})
    ada, bob = (printed_hook(team, "--member", name) for name in ("ada", "bob"))
    team.send(row(member="ada"))
    assert "daily" in ada()["reason"]
    assert bob() is None
    team.ok("PUT", "", {"status": "suspended"})
    assert "suspended" in bob()["reason"]


def test_the_hook_before_a_tool_stops_the_turn_of_a_model_at_its_limit(server):
    opus = {"name": "opus", "meter": "cost_usd", "window": "day", "amount": "0.01"}
    team = server.new_team({"limits": [opus | {"models": ["*opus*"], "enforcement": "hard"}]})
    hook = printed_hook(team, event="PreToolUse")

    def before_a_tool(model):
        tool = {"model": "claude-opus-4-1", "text": "x" * 200_000}
        given = {"model": model, "hook_event_name": "PreToolUse", "tool_input": tool}
        return hook(json.dumps(given, separators=(",", ":")))

    assert before_a_tool("claude-opus-4-1[1m]") is None
    assert "has no price" in before_a_tool("home-made-opus")["stopReason"]
    team.send(row(model="claude-opus-4-1", billed_output_tokens=1000))
    stop = before_a_tool("claude-opus-4-1[1m]")
    assert (stop["continue"], "no more (blocked by opus)" in stop["stopReason"]) == (False, True)
    assert [before_a_tool(other) for other in ("claude-sonnet-4-6", None, "$(id)")] == [None] * 3


def test_the_hook_lets_a_prompt_through_if_the_server_is_away_and_sends_no_text():
    def hook_for(port):
        return limit_hook(Destination(f"http://127.0.0.1:{port}", "acme", "", may_use_proxy=False))

    assert run_hook(hook_for(free_port()), "tt_key") is None
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert run_hook(hook_for(silent.getsockname()[1]), "tt_key") is None
        with silent.accept()[0] as connection:
            request = connection.makefile().read()
    assert "Bearer tt_key" in request
    assert "Hello" not in request
