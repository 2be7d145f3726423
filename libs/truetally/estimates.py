"""Estimate from a request the most that it can use. The server prices that for its hold."""

import string
from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from truetally.sdk.bodies import hosted_tools
from truetally_core.expected_usage import ExpectedUsage
from truetally_core.formats.provider_responses import read_tier
from truetally_core.formats.usage_names import part_of
from truetally_core.rows import MAX_COUNT, is_identifier, is_label

# Allowances, in tokens, for what a request does not show.
UNSTATED_OUTPUT = 16_384
MEDIA_ITEM = 5_000
TOOL_INSTRUCTIONS = 800
UNSEEN_INPUT = 20_000
GENERATED_PICTURE = 8_000
# And in other units.
UNSTATED_SEARCHES = 10
UNSEEN_AUDIO_SECONDS = 1800
# A hold lasts a minute, and as long as a slow model takes to write the most that it may.
BASE_TTL_SECONDS = 60
SLOW_TOKENS_PER_SECOND = 40
MAX_TTL_SECONDS = 3600

# What a call makes. "other" is billed for its input alone, as an embedding is.
Output = Literal["text", "pictures", "transcript", "other"]

_INPUT_FIELDS = (
    *("system", "instructions", "messages", "input", "prompt", "suffix", "contents"),
    *("tools", "functions", "response_format", "text", "output_config"),
)
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_STORED_INPUT_FIELDS = ("previous_response_id", "conversation", "thread")
_PICTURES = ("image", "image_url", "input_image", "computer_screenshot")
_FILES = ("document", "file", "input_file", "input_audio")
# By the start of a tool's type, the unit that each use of it is billed in.
_SEARCH_UNITS = {"web_search": "web_searches", "file_search": "storage_searches"}
_LETTERS = string.ascii_lowercase.encode()


def estimate(body: Mapping[str, Any], output: Output = "text") -> ExpectedUsage:
    """Return the most that a request in the shape of Anthropic's or OpenAI's APIs will use."""
    units: Counter[str] = Counter()
    sent = sum(_tokens(body[name], units) for name in _INPUT_FIELDS if name in body)
    if body.get("tools") or body.get("functions"):
        sent += TOOL_INSTRUCTIONS
    tools = hosted_tools(dict(body))
    if body.get("web_search_options") is not None:
        tools.append({"type": "web_search"})
    if tools or any(map(body.get, _STORED_INPUT_FIELDS)):
        sent += UNSEEN_INPUT
    for tool in tools:
        _add_searches(body, tool, units)
    written = 0
    if output == "text":
        written = _output_tokens(body)
    elif output == "pictures":
        written = GENERATED_PICTURE * (_largest(body, ("n",)) or 1)
    elif output == "transcript":
        sent, written = sent + UNSEEN_INPUT, UNSTATED_OUTPUT
        units["input_audio_tokens"] += UNSEEN_INPUT
        units["audio_seconds"] = units["input_audio_seconds"] = UNSEEN_AUDIO_SECONDS
    return ExpectedUsage(
        min(sent, MAX_COUNT), min(written, MAX_COUNT), tier=read_tier(None, body), units=dict(units)
    )


def hold_fields(
    usage: ExpectedUsage, model: object, provider: object, saved_tokens: int | None = None
) -> dict[str, Any]:
    """Return the fields of a hold. Without `saved_tokens`, limits on savings do not apply."""
    counts = msgspec.structs.asdict(usage) | {"saved_tokens": saved_tokens}
    seconds = BASE_TTL_SECONDS + usage.output_tokens // SLOW_TOKENS_PER_SECOND
    return {
        "model": model if is_identifier(model) else None,
        "provider": provider if isinstance(provider, str) and is_label(provider) else None,
        "usage": {name: value for name, value in counts.items() if value},
        "usage_only": saved_tokens is None,
        "ttl_seconds": min(seconds, MAX_TTL_SECONDS),
    }


def _add_searches(body: Mapping[str, Any], tool: object, units: Counter[str]) -> None:
    for start, unit in _SEARCH_UNITS.items():
        if str(part_of(tool, "type")).startswith(start):
            stated = {"most": part_of(tool, "max_uses") or body.get("max_tool_calls")}
            units[unit] += _largest(stated, ("most",)) or UNSTATED_SEARCHES


def _tokens(value: object, units: Counter[str]) -> int:
    """Count a token for each byte, the most that there can be, but half of one for a to z.

    Those of pictures and sounds, which may have rates of their own, are also added to `units`.
    """
    if isinstance(value, str):
        data = value.encode(errors="replace")
        return (len(data) + len(data.translate(None, _LETTERS))) // 2 + 1
    if isinstance(value, list | tuple):
        return sum(_tokens(item, units) for item in value)
    if isinstance(value, dict):
        kind = value.get("type")
        if kind in _PICTURES:
            units["input_image_tokens"] += MEDIA_ITEM
            return MEDIA_ITEM
        tokens = sum(_tokens(key, units) + _tokens(item, units) for key, item in value.items())
        if kind in _FILES and not _is_plain_text(value):
            # Its bytes are no text, and one that is only named has a size that is not known.
            tokens = max(UNSEEN_INPUT, tokens // 10)
        if kind == "input_audio":
            units["input_audio_tokens"] += tokens
        return tokens
    if hasattr(value, "model_dump"):
        return _tokens(value.model_dump(exclude_unset=True), units)
    return 1


def _is_plain_text(document: dict[str, Any]) -> bool:
    source = document.get("source")
    return isinstance(source, dict) and source.get("type") in ("text", "content")


def _output_tokens(body: Mapping[str, Any]) -> int:
    limit = _largest(body, _OUTPUT_LIMITS) or UNSTATED_OUTPUT
    return limit * (_largest(body, ("n", "best_of")) or 1)


def _largest(body: Mapping[str, Any], names: tuple[str, ...]) -> int:
    values = (value for value in map(body.get, names) if isinstance(value, int | float))
    return max((int(min(value, MAX_COUNT)) for value in values if value > 0), default=0)
