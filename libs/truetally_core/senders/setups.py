"""How to connect each sender: its configuration, and what its route can lose."""

import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

HOOK_KEY_VARIABLE = "TRUETALLY_HOOK_KEY"
HOOK_WAIT_SECONDS = 2
# What a hook prints to stop Claude Code. "@" stands for the cause.
STOP_PROMPT: Mapping[str, object] = {
    "decision": "block",
    "reason": "Truetally stopped this prompt: @.",
}
STOP_TURN: Mapping[str, object] = {
    "continue": False,
    "stopReason": "Truetally stopped this turn: @.",
}


@dataclass(frozen=True)
class Destination:
    """Where a sender reports. `key` is a team's ingest key."""

    url: str
    team: str
    key: str = field(repr=False)
    may_use_proxy: bool = True


@dataclass(frozen=True)
class Snippet:
    """Text to paste. `file` is where it goes, or None for a shell."""

    instruction: str
    file: str | None
    text: str


@dataclass(frozen=True)
class Setup:
    """One sender's configuration. `row_filter` picks its rows in a usage query."""

    title: str
    snippets: Callable[[Destination], list[Snippet]]
    caveats: tuple[str, ...]
    row_filter: Mapping[str, str]


def limit_hook(to: Destination, stop: Mapping[str, object] = STOP_PROMPT) -> str:
    """Return the shell command with which Claude Code stops at a hard limit, by printing `stop`.

    It asks for a hold of nothing, which is refused only once a limit is reached. Of its input it
    sends only the model, and it needs no Python. Claude Code gives any other output to the model,
    so it prints a refusal or nothing. The key is piped to curl, which keeps it out of the list of
    processes.
    """
    # A tool's own input, which comes after the event's name, may have a model too.
    find_model = r's/"hook_event_name".*//; s/.*\("model":"[A-Za-z0-9._:@/-]\{1,128\}\).*/\1",/p; q'
    hold = {"request_id": "claude-code-hook", "amounts": {"requests": 0}, "ttl_seconds": 1}
    curl = ["curl", "-q", "-sf", "-m", str(HOOK_WAIT_SECONDS), "-H", "@-"]
    if not to.may_use_proxy:
        curl += ["--noproxy", "*"]
    curl.append(f"{to.url}/v1/teams/{to.team}/holds")
    refusals = {
        "reason:model_unpriced,": f"the model has no price, and {to.team} has a limit in dollars",
        "": f"the plan of {to.team} allows no more",
    }
    explain = "".join(
        rf"s/^{{granted:false,{reason}.*blocked_by:\[\([^]]*\)\].*/{_stop_text(stop, why)}/p;"
        for reason, why in refusals.items()
    )
    steps = (
        f'echo "Authorization: Bearer ${HOOK_KEY_VARIABLE}"',
        f'{shlex.join(curl)} -d "{{$model"{shlex.quote(json.dumps(hold)[1:])}',
        shlex.join(["tr", "-d", '" ']),
        shlex.join(["sed", "-n", explain]),
    )
    return f"model=$({shlex.join(['sed', '-n', find_model])}); {' | '.join(steps)}"


def _stop_text(stop: Mapping[str, object], why: str) -> str:
    """Return `stop` as the replacement in a command of sed, whose first group has the limits."""
    return json.dumps(stop).replace("@", rf"{why} (blocked by \1)")


def _claude_code(to: Destination) -> list[Snippet]:
    hook = {"type": "command", "timeout": HOOK_WAIT_SECONDS + 3}
    # Only the second event names the model.
    stops = {"UserPromptSubmit": STOP_PROMPT, "PreToolUse": STOP_TURN}
    settings = {
        "env": {
            "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
            "OTEL_LOGS_EXPORTER": "otlp",
            "OTEL_EXPORTER_OTLP_LOGS_PROTOCOL": "http/protobuf",
            "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": f"{to.url}/v1/logs",
            "OTEL_EXPORTER_OTLP_LOGS_HEADERS": f"Authorization=Bearer {to.key}",
            "OTEL_LOG_USER_PROMPTS": "0",
            "OTEL_LOG_ASSISTANT_RESPONSES": "0",
            "OTEL_LOG_SYSTEM_PROMPTS": "0",
            "OTEL_LOG_TOOL_DETAILS": "0",
            "OTEL_LOG_TOOL_CONTENT": "0",
            "OTEL_LOG_RAW_API_BODIES": "0",
            HOOK_KEY_VARIABLE: to.key,
        },
        "hooks": {
            event: [{"hooks": [hook | {"command": limit_hook(to, stop)}]}]
            for event, stop in stops.items()
        },
    }
    return [_file("~/.claude/settings.json", json.dumps(settings, indent=2))]


def _codex(to: Destination) -> list[Snippet]:
    text = f"""\
[otel]
log_user_prompt = false
tool_result = {{ max_bytes = 0 }}

[otel.exporter.otlp-http]
endpoint = {json.dumps(f"{to.url}/v1/logs")}
protocol = "binary"
headers = {{ Authorization = {json.dumps(f"Bearer {to.key}")} }}"""
    return [_file("~/.codex/config.toml", text)]


def _gemini_cli(to: Destination) -> list[Snippet]:
    telemetry = {
        "enabled": True,
        "target": "local",
        "otlpProtocol": "http",
        "otlpEndpoint": to.url,
        "otlpHeaders": {"Authorization": f"Bearer {to.key}"},
        "logPrompts": False,
    }
    return [
        _file("~/.gemini/settings.json", json.dumps({"telemetry": telemetry}, indent=2)),
        _exports(
            "Add this to your shell's profile, or a prompt given with -p is sent too",
            OTEL_NODE_RESOURCE_DETECTORS="env",
        ),
    ]


def _opentelemetry(to: Destination) -> list[Snippet]:
    return [
        _exports(
            "Set these where your instrumented program starts",
            OTEL_TRACES_EXPORTER="otlp",
            OTEL_METRICS_EXPORTER="none",
            OTEL_LOGS_EXPORTER="none",
            OTEL_EXPORTER_OTLP_TRACES_PROTOCOL="http/protobuf",
            OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=f"{to.url}/v1/traces",
            OTEL_EXPORTER_OTLP_TRACES_HEADERS=f"Authorization=Bearer%20{to.key}",
            OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="NO_CONTENT",
            TRACELOOP_TRACE_CONTENT="false",
            OPENINFERENCE_HIDE_INPUTS="true",
            OPENINFERENCE_HIDE_OUTPUTS="true",
        )
    ]


def _litellm(to: Destination) -> list[Snippet]:
    return [
        _file("config.yaml", "litellm_settings:\n  callbacks: truetally.litellm.meter"),
        _exports(
            "Install Truetally's client beside LiteLLM, and set these where the gateway starts",
            TRUETALLY_URL=to.url,
            TRUETALLY_KEY=to.key,
        ),
    ]


def _parsec(to: Destination) -> list[Snippet]:
    instruction = "Set these where the proxy starts, together with your own PARSEC_BRAIN_KEY"
    return [_exports(instruction, PARSEC_PLATFORM_URL=to.url, PARSEC_API_KEY=to.key)]


def _python(to: Destination) -> list[Snippet]:
    code = """\
import openai
import truetally

tally = truetally.Client()
client = tally.wrap(openai.OpenAI())  # or anthropic.Anthropic()"""
    return [
        _exports("Set these where your program starts", TRUETALLY_URL=to.url, TRUETALLY_KEY=to.key),
        Snippet("Make your model calls through a wrapped client", "app.py", code),
    ]


def _file(path: str, text: str) -> Snippet:
    return Snippet(f"Merge this into {path}", path, text)


def _exports(instruction: str, **variables: str) -> Snippet:
    lines = (f"export {name}={shlex.quote(value)}" for name, value in variables.items())
    return Snippet(instruction, None, "\n".join(lines))


_NOT_STOPPED = "Its calls count against hard limits, but are not stopped by them."
_LEDGER_ON_DISK = (
    "Rows wait on disk through an outage. They are lost if that disk is, so in a container put "
    "TRUETALLY_HOME on a volume."
)
_FAILS_OPEN = "While the server is slow or away, calls go on without a check of the limits."

SETUPS = {
    "claude-code": Setup(
        "Claude Code",
        _claude_code,
        (
            "Events are retried only briefly, so an outage or a killed process loses calls. "
            "`truetally import --claude-code` recovers all but compactions, and counts none twice.",
            "At a hard limit the hooks stop a new prompt, and a turn at its next tool. A limit on "
            "only some models stops turns, but lets each prompt make its first call.",
            f"The hooks need curl. They let Claude Code go on if the server has not refused "
            f"within {HOOK_WAIT_SECONDS} seconds.",
        ),
        {"agent": "claude-code"},
    ),
    "codex": Setup(
        "Codex",
        _codex,
        (
            "Codex never retries, so calls made during an outage are lost. `truetally import "
            "--codex` recovers them, and counts none twice.",
            "Codex has no switch for the commands and patches in its events. They reach the "
            "server, which neither stores nor logs them.",
            _NOT_STOPPED,
        ),
        {"agent": "codex"},
    ),
    "gemini-cli": Setup(
        "Gemini CLI",
        _gemini_cli,
        (
            "Events are retried only briefly, so an outage or a killed process loses calls.",
            "Gemini CLI has no switch for the system instructions in its events. They reach the "
            "server, which neither stores nor logs them.",
            _NOT_STOPPED,
        ),
        {"agent": "gemini-cli"},
    ),
    "opentelemetry": Setup(
        "an OpenTelemetry GenAI instrumentation",
        _opentelemetry,
        (
            "Spans are retried only briefly, so an outage or a killed process loses calls. So "
            "does a sampler that drops spans.",
            "An OpenAI chat stream has no counts without include_usage.",
            "For OpenAI in Python use opentelemetry-instrumentation-genai-openai: openai-v2 "
            "reports no cached tokens, so its costs are too high.",
            "Pydantic AI and Vercel's AI SDK switch text off in code: include_content, and "
            "recordInputs and recordOutputs. The server neither stores nor logs it.",
            _NOT_STOPPED,
        ),
        {"source": "otlp", "agent": "(none)"},
    ),
    "litellm": Setup(
        "LiteLLM",
        _litellm,
        (
            "This key books every call to one team. For a gateway that serves several, use one "
            "from `truetally key create --fleet`.",
            _LEDGER_ON_DISK,
            "A stream that its caller abandons reports too few tokens.",
            _FAILS_OPEN,
        ),
        {"source": "litellm"},
    ),
    "parsec": Setup(
        "parsec",
        _parsec,
        (
            "Without PARSEC_BRAIN_KEY, the proxy sends this key to parsec's own scorer as well.",
            "The proxy never retries. After an outage, run `truetally import "
            "~/.parsec/ledger.jsonl`: rows that had arrived count once.",
            _NOT_STOPPED,
        ),
        {"source": "proxy"},
    ),
    "python": Setup("a Python program", _python, (_LEDGER_ON_DISK, _FAILS_OPEN), {}),
}
