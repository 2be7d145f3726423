import json

import pytest

from tests.senders.stock_tools import (
    ANSWER,
    PROMPT,
    Provider,
    Workstation,
    event_stream,
    npm_package,
)
from tests.support.servers import row

MODEL = "claude-sonnet-4-6"
USAGE = {
    "input_tokens": 1000,
    "cache_read_input_tokens": 20_000,
    "cache_creation_input_tokens": 3000,
    "cache_creation": {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 2000},
    "output_tokens": 1,
}
# Dollars a million: 3 for input, 0.30 for reads, 3.75 and 6 for writes, and 15 for output.
ONE_CALL = (1, (1000, 20_000, 3000, 400), 0.03075)


def reply(number, uses_tool=False):
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": MODEL}
    text = {"type": "text_delta", "text": ANSWER}
    block = {"type": "text", "text": ""}
    if uses_tool:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": "Bash", "input": {}}
        text = {"type": "input_json_delta", "partial_json": json.dumps({"command": "echo hi"})}
    return event_stream(
        {"type": "message_start", "message": message | {"content": [], "usage": USAGE}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": text},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if uses_tool else "end_turn"},
            "usage": {"output_tokens": 400},
        },
        {"type": "message_stop"},
    )


@pytest.fixture
def provider():
    with Provider("/v1/messages?", reply) as running:
        yield running


def ask(workstation, provider, *arguments):
    modules = npm_package("@anthropic-ai/claude-code", "2.1.358")
    # The program itself is in a package for this platform.
    claude = min(modules.glob("@anthropic-ai/claude-code-*/claude"))
    return workstation.run(
        *(claude, "-p", *(arguments or [PROMPT]), "--model", MODEL),
        ANTHROPIC_BASE_URL=provider.url,
        ANTHROPIC_API_KEY="made-up",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
    )


def test_a_call_is_metered_exactly_and_the_next_prompt_is_stopped_at_the_limit(
    server, relay, provider, environment
):
    team = server.new_team({"meter": "cost_usd", "included": "0.03", "enforcement": "hard"})
    workstation = Workstation("claude-code", team, relay, environment)
    assert ANSWER in ask(workstation, provider)
    assert workstation.metered() == ONE_CALL
    assert team.usage(member="ada", agent="claude-code")["totals"]["rows"] == 1

    assert "Truetally stopped this prompt" in ask(workstation, provider)
    assert provider.calls == 1
    assert b"the-private" not in relay.sent

    imported = workstation.truetally("import", "--claude-code", key=team.key)
    assert "0 accepted, 1 duplicate, 0 conflict" in imported
    assert workstation.metered() == ONE_CALL


def test_a_prompt_goes_through_in_an_outage_and_its_transcript_recovers_the_call(
    team, relay, provider, environment
):
    workstation = Workstation("claude-code", team, relay, environment)
    relay.answer = lambda *_: (502, {}, b"Bad gateway")
    assert ANSWER in ask(workstation, provider)
    assert team.usage()["totals"]["rows"] == 0
    assert "1 accepted" in workstation.truetally("import", "--claude-code", key=team.key)
    assert workstation.metered() == ONE_CALL


@pytest.mark.parametrize(("models", "calls"), [("*sonnet*", 1), ("*opus*", 4)])
def test_a_turn_is_stopped_at_a_limit_on_its_model(server, relay, environment, models, calls):
    limit = {"name": "one", "meter": "requests", "window": "day", "amount": 1, "models": [models]}
    team = server.new_team({"limits": [limit | {"enforcement": "hard"}]})
    team.send(row(model=MODEL), row(model="claude-opus-4-1"))
    with Provider("/v1/messages?", lambda number: reply(number, number < 4)) as provider:
        ask(Workstation("claude-code", team, relay, environment), provider)
    assert provider.calls == calls


def test_without_request_ids_both_routes_count_once_and_a_compaction_is_reported(
    team, relay, provider, environment
):
    workstation = Workstation("claude-code", team, relay, environment)
    provider.names_requests = False
    for arguments in ([PROMPT], [PROMPT, "-c"], ["/compact", "-c"]):
        ask(workstation, provider, *arguments)
    imported = workstation.truetally("import", "--claude-code", key=team.key)
    assert "0 accepted, 2 duplicate, 0 conflict, 0 rejected, 1 skipped" in imported
    assert workstation.metered()[0] == provider.calls > 2
