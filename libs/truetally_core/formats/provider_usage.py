"""A provider's usage block as the billed fields of a row."""

from collections.abc import Mapping


def billed_fields(usage: object) -> dict[str, int]:
    """Takes a block of Anthropic, OpenAI Chat, OpenAI Responses or Gemini: JSON or an SDK's object.

    Raises `ValueError` for anything else.
    """
    written = one_hour = 0
    if (prompt := _gemini(usage, "prompt_token_count")) is not None:
        read = _gemini(usage, "cached_content_token_count") or 0
        uncached = prompt - read + (_gemini(usage, "tool_use_prompt_token_count") or 0)
        output = _gemini(usage, "candidates_token_count") or 0
        output += _gemini(usage, "thoughts_token_count") or 0
    elif (prompt := _count(usage, "prompt_tokens")) is not None:
        read, written = _openai_cache(part_of(usage, "prompt_tokens_details"))
        uncached = prompt - read - written
        output = _count(usage, "completion_tokens") or 0
    elif (prompt := _count(usage, "input_tokens")) is not None:
        output = _count(usage, "output_tokens") or 0
        # The same name includes the cache at OpenAI and leaves it out at Anthropic.
        if (details := part_of(usage, "input_tokens_details")) is not None:
            read, written = _openai_cache(details)
            uncached = prompt - read - written
        else:
            uncached = prompt
            read = _count(usage, "cache_read_input_tokens") or 0
            written = _count(usage, "cache_creation_input_tokens") or 0
            one_hour = _count(part_of(usage, "cache_creation"), "ephemeral_1h_input_tokens") or 0
    else:
        raise ValueError("expected a usage block of Anthropic, OpenAI or Gemini")
    optional = {
        "billed_cache_read_tokens": read,
        "billed_cache_write_tokens": written,
        "billed_cache_write_1h_tokens": one_hour,
        "billed_output_tokens": output,
    }
    return {"billed_input_tokens": uncached} | {name: n for name, n in optional.items() if n}


def compactions(usage: object) -> list[dict[str, int]]:
    """Anthropic bills for summarising a long context, but leaves that out of the main counts."""
    steps = part_of(usage, "iterations")
    if not isinstance(steps, list):
        return []
    return [billed_fields(step) for step in steps if part_of(step, "type") == "compaction"]


def part_of(value: object, name: str) -> object:
    return value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)


def _openai_cache(details: object) -> tuple[int, int]:
    return _count(details, "cached_tokens") or 0, _count(details, "cache_write_tokens") or 0


def _gemini(usage: object, name: str) -> int | None:
    """Its JSON is in camel case and its SDK in snake case."""
    first, *others = name.split("_")
    count = _count(usage, first + "".join(map(str.title, others)))
    return _count(usage, name) if count is None else count


def _count(block: object, name: str) -> int | None:
    value = part_of(block, name)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or type(value) is int:
        return value
    raise ValueError(f"{name} must be a whole number")
