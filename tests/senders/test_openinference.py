"""OpenInference and the Anthropic SDK each make a span of every call."""

import json

import pytest

from tests.senders.installs import installed, python_packages
from tests.senders.stock_tools import PROMPT, Provider, Workstation
from tests.senders.test_claude_code import MODEL, USAGE, reply

PACKAGES = (
    "anthropic==2.25.0",
    "openinference-instrumentation-anthropic==3.1.0",
    "opentelemetry-distro==0.67b2",
    "opentelemetry-exporter-otlp-proto-http==1.46.2",
)
# The twins of `messages.stream` do not even share a trace.
PROGRAM = f"""
import anthropic
messages = anthropic.Anthropic().messages
asked = dict(model="{MODEL}", max_tokens=9, messages=[{{"role": "user", "content": "{PROMPT}"}}])
messages.create(**asked)
list(messages.create(**asked, stream=True))
for _ in range(2):
    with messages.stream(**asked) as stream:
        stream.get_final_message()
"""


def whole_then_streams(number):
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": MODEL, "content": []}
    whole = json.dumps(message | {"usage": USAGE | {"output_tokens": 400}})
    return ("application/json", whole) if number == 1 else reply(number)


@pytest.mark.parametrize(
    ("settings", "cost"),
    [
        ({}, 0.123),
        ({"OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "1"}, 0.123),
        # OpenInference alone does not say which cache writes last an hour.
        ({"ANTHROPIC_OPEN_TELEMETRY": "false"}, 0.105),
    ],
    ids=["one request", "a request each", "no twins"],
)
def test_four_equal_calls_are_four_rows(team, relay, environment, settings, cost):
    programs = installed("openinference-anthropic-3.1.0", python_packages(*PACKAGES)) / "bin"
    workstation = Workstation("opentelemetry", team, relay, environment)
    with Provider("/v1/messages", whole_then_streams) as provider:
        workstation.run(
            *(programs / "opentelemetry-instrument", programs / "python", "-c", PROGRAM),
            ANTHROPIC_BASE_URL=provider.url,
            ANTHROPIC_API_KEY="made-up",
            **settings,
        )
    assert b"openinference" in relay.sent
    assert (b"com.anthropic.sdk" in relay.sent) == ("ANTHROPIC_OPEN_TELEMETRY" not in settings)
    assert workstation.metered() == (4, (4000, 80_000, 12_000, 1600), cost)
