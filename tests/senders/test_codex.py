import json

from tests.senders.stock_tools import (
    ANSWER,
    PROMPT,
    Provider,
    Workstation,
    event_stream,
    npm_package,
)

USAGE = {
    "input_tokens": 5000,
    "input_tokens_details": {"cached_tokens": 4000},
    "output_tokens": 300,
    "output_tokens_details": {"reasoning_tokens": 200},
    "total_tokens": 5300,
}
COMMAND = {
    "type": "function_call",
    "call_id": "call_1",
    "name": "exec_command",
    "arguments": json.dumps({"cmd": "cat ../notes.txt"}),
}
MESSAGE = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "output_text", "text": ANSWER}],
}


def reply(number):
    response = {"id": f"resp_{number}"}
    return event_stream(
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": COMMAND if number == 1 else MESSAGE},
        {"type": "response.completed", "response": response | {"usage": USAGE}},
    )


def test_two_calls_with_equal_counts_are_metered_exactly(team, relay, environment):
    codex = npm_package("@openai/codex", "0.177.4") / ".bin/codex"
    workstation = Workstation("codex", team, relay, environment)
    (workstation.home / "notes.txt").write_text("the-private-output")
    with Provider("/responses", reply) as provider:
        settings = (
            "model_provider=mock",
            f'model_providers.mock={{name="mock", base_url="{provider.url}", env_key="MOCK_KEY"}}',
            "analytics.enabled=false",
            "check_for_update_on_startup=false",
            "features.plugins=false",
        )
        options = ["--skip-git-repo-check", "--model=gpt-5", *(f"-c{each}" for each in settings)]
        assert ANSWER in workstation.run(codex, "exec", *options, PROMPT, MOCK_KEY="made-up")
    # Dollars a million: 1.25 for input, 0.125 for reads and 10 for output.
    assert workstation.metered() == (2, (2000, 8000, 0, 600), 0.0095)
    assert b"codex.tool_result" in relay.sent
    assert b"the-private" not in relay.sent

    by_session_files = team.server.new_team()
    workstation.truetally("import", "--codex", key=by_session_files.key)
    assert workstation.metered(by_session_files) == workstation.metered()

    again = workstation.truetally("import", "--codex", key=team.key)
    assert "0 accepted, 2 duplicate, 0 conflict" in again
    assert workstation.metered() == (2, (2000, 8000, 0, 600), 0.0095)
