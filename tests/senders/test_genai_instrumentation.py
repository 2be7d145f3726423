import json

from tests.senders.installs import installed, python_packages
from tests.senders.stock_tools import ANSWER, PROMPT, Provider, Workstation

PACKAGES = (
    "opentelemetry-instrumentation-genai-openai==1.3b0",
    "opentelemetry-util-genai==1.3b0",
    "opentelemetry-distro==0.67b2",
    "opentelemetry-exporter-otlp-proto-http==1.46.2",
    "openai==3.77.0",
)
PROGRAM = f"""
import openai
messages = [{{"role": "user", "content": "{PROMPT}"}}]
print(openai.OpenAI().chat.completions.create(model="gpt-5", messages=messages))
"""
USAGE = {
    "prompt_tokens": 5000,
    "prompt_tokens_details": {"cached_tokens": 4000},
    "completion_tokens": 300,
    "total_tokens": 5300,
}


def reply(number):
    message = {"role": "assistant", "content": ANSWER}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    completion = {"id": f"chatcmpl-mock{number}", "model": "gpt-5", "choices": choices}
    return "application/json", json.dumps(completion | {"usage": USAGE})


def test_an_instrumented_call_is_metered_exactly(team, relay, environment):
    programs = installed("genai-openai-1.3b0", python_packages(*PACKAGES)) / "bin"
    workstation = Workstation("opentelemetry", team, relay, environment)
    with Provider("/chat/completions", reply) as provider:
        assert ANSWER in workstation.run(
            *(programs / "opentelemetry-instrument", programs / "python", "-c", PROGRAM),
            OPENAI_BASE_URL=provider.url,
            OPENAI_API_KEY="made-up",
        )
    # Dollars a million: 1.25 for input, 0.125 for reads and 10 for output.
    assert workstation.metered() == (1, (1000, 4000, 0, 300), 0.00475)
    assert team.usage(source="otlp", agent="(none)")["totals"]["rows"] == 1
    assert b"the-private" not in relay.sent
