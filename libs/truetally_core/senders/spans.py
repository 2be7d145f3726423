"""Model calls from the spans of GenAI instrumentations."""

import re
from functools import lru_cache

from truetally_core.hosts import billed_model, provider_at
from truetally_core.prices.model_ids import VERTEX, provider_id, without_date
from truetally_core.rows import InvalidRow, Row, is_identifier, is_label
from truetally_core.senders import claude_code, gemini_events
from truetally_core.senders.calls import (
    OTLP,
    Attributes,
    Record,
    count,
    hashed_id,
    text,
    tier_of,
    time_of,
    usage_row,
    with_cache_apart,
)
from truetally_core.senders.twins import SpanOrigin

# The first of these attributes that a span has decides: it is a model call if its value ends so.
# Any other span may be a parent that carries the sums of its children.
CALL_KINDS = {
    "gen_ai.operation.name": ("chat", "text_completion", "generate_content", "embeddings"),
    "ai.operationId": (".doGenerate", ".doStream", ".doEmbed"),
    "openinference.span.kind": ("LLM", "EMBEDDING"),
    "llm.request.type": ("chat", "completion", "embedding"),
}
# In each list, the first attribute that is present is read.
_INPUT = (
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
    "ai.usage.inputTokens",
    "ai.usage.tokens",
)
_OUTPUT = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
)
_CACHE_READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "llm.token_count.prompt_details.cache_read",
    "ai.usage.inputTokenDetails.cacheReadTokens",
)
_CACHE_WRITE = (
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "llm.token_count.prompt_details.cache_write",
    "ai.usage.inputTokenDetails.cacheWriteTokens",
)
_CACHE_WRITE_1H = (
    "anthropic.usage.cache_creation.ephemeral_1h_input_tokens",
    "gen_ai.usage.details.ephemeral_1h_input_tokens",
)
_COUNTS = (_INPUT, _OUTPUT, _CACHE_READ, _CACHE_WRITE, _CACHE_WRITE_1H)
_ID = ("gen_ai.response.id", "ai.response.id")
_REPLIED_MODEL = ("gen_ai.response.model", "llm.model_name", "embedding.model_name")
_REQUESTED_MODEL = ("gen_ai.request.model", "ai.model.id")
_PROVIDER = (
    "gen_ai.provider.name",
    "gen_ai.system",
    "llm.provider",
    "llm.system",
    "ai.model.provider",
)
_TIER = (
    "openai.response.service_tier",
    "gen_ai.openai.response.service_tier",
    "anthropic.response.service_tier",
)
ATTRIBUTES = (
    *CALL_KINDS,
    *(name for names in _COUNTS for name in names),
    *_ID,
    *_REPLIED_MODEL,
    *_REQUESTED_MODEL,
    *_PROVIDER,
    *_TIER,
    "server.address",
    "gen_ai.conversation.id",
)
# Of a span's resource. They are only hashed.
PROCESS_ATTRIBUTES = ("service.name", "service.instance.id")
_OWN_ID = "span"

# These tools report each call as an event too.
_SCOPES_OF_REPEATS = (claude_code.TRACING_SCOPE, gemini_events.TRACING_SCOPE)
# Clouds host other makers' models, and are named with them: "vertex.anthropic.messages".
_PROVIDER_BY_WORD = {
    "bedrock": "aws",
    "vertex": VERTEX,
    "aiplatform": VERTEX,
    "azure": "azure",
    "az.ai": "azure",
    "gcp": "google",
    "google": "google",
    "mistral": "mistral",
    "x_ai": "x-ai",
}
# These stand between a program and its provider, and bill nothing.
_FRAMEWORKS = ("langchain", "litellm", "llamaindex", "function", "_other")
# Ollama draws its ids from a thousand numbers.
_is_reused_id = re.compile(r"(chat)?cmpl-[0-9]{1,3}").fullmatch


def read_span(record: Record) -> Row | None:
    """Return the row of a model call's span, or None for any other. Raises `InvalidRow`."""
    given = record.attributes
    kind = next((name for name in CALL_KINDS if name in given), None)
    if kind is None or record.scope in _SCOPES_OF_REPEATS:
        return None
    operation = str(given[kind])
    if not operation.endswith(CALL_KINDS[kind]):
        return None
    counts = [count(given, *names) for names in _COUNTS]
    if record.has_failed and not any(counts):
        return None
    requested, replied = text(given, *_REQUESTED_MODEL), text(given, *_REPLIED_MODEL)
    provider = _provider(text(given, *_PROVIDER), text(given, "server.address"))
    model = billed_model(provider, requested, replied)
    if provider == "anthropic" and model and ("@" in model or "anthropic." in model):
        # Anthropic's SDK also calls Vertex AI and Bedrock, whose ids these are.
        provider = None
    has_output = "embed" in operation.lower() or _has_any(given, _OUTPUT)
    return usage_row(
        call_id(record),
        with_cache_apart(*counts),
        source=OTLP,
        agent=None,
        ts=time_of(record),
        model=model,
        conv_id=given.get("gen_ai.conversation.id"),
        provider=provider,
        tier=tier_of(text(given, *_TIER)),
        partial=not (has_output and _has_any(given, _INPUT)),
    )


def call_id(record: Record) -> str:
    """Return the response's id, which a call's twin spans share, or else the span's own."""
    response_id = text(record.attributes, *_ID)
    if response_id and _is_reused_id(response_id):
        return hashed_id("response", record.trace_id, response_id)
    if response_id and response_id not in ("None", "null", "undefined"):
        return response_id if is_identifier(response_id) else hashed_id("response", response_id)
    if not (record.trace_id.strip("0") and record.span_id.strip("0")):
        raise InvalidRow("missing_field", "span_id", "is required of a span with no response id")
    return hashed_id(_OWN_ID, record.trace_id, record.span_id)


def origin_of(record: Record, resource: Attributes, row: Row) -> SpanOrigin:
    """Return what tells the twins of a call's span from the spans of other calls.

    Twins that both have the response's id need no matching, so all such spans are one route.
    """
    model = text(record.attributes, *_REPLIED_MODEL, *_REQUESTED_MODEL) or ""
    process = (resource.get(name) for name in PROCESS_ATTRIBUTES)
    route = "" if has_response_id(row.request_id) else f"scope {record.scope}"
    return SpanOrigin(route, (*process, without_date(model.lower())))


def has_response_id(request_id: str | None) -> bool:
    """Return whether a span's row is named after its response, and not after the span itself."""
    return not (request_id or "").startswith(f"{_OWN_ID}-")


def _has_any(attributes: Attributes, names: tuple[str, ...]) -> bool:
    return not attributes.keys().isdisjoint(names)


@lru_cache(maxsize=256)
def _provider(name: str | None, address: str | None) -> str | None:
    """Return who billed a call. Its address comes first, as many hosts share OpenAI's SDK."""
    name = (name or "").lower()
    if is_identifier(address) and (host := provider_at(f"https://{address}/")):
        name = f"{host}.{address}" if host == "google" else host
    for word, provider in _PROVIDER_BY_WORD.items():
        if word in name:
            return provider
    maker = name.partition(".")[0]
    return provider_id(maker) if is_label(maker) and maker not in _FRAMEWORKS else None
