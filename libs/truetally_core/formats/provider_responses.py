"""Read what a provider's response bills: its usage, model and tier, and the tools that it ran."""

from collections import Counter
from dataclasses import dataclass, field

from truetally_core.formats.provider_usage import UNKNOWN_MODEL, BilledUsage, read_usage_block
from truetally_core.formats.samplings import billed_samplings
from truetally_core.formats.usage_names import counts_tools_run, list_at, part_of, plain_name
from truetally_core.rows import STANDARD_TIERS, is_identifier, is_label

_USAGE_PATHS = (
    ("usage",),
    ("usageMetadata",),
    ("usage_metadata",),
    ("usage_info",),
    ("tokenUsage",),
    ("x_groq", "usage"),
    ("meta", "billed_units"),
    ("amazon-bedrock-invocationMetrics",),
)
# Events and some hosts put the response inside one of these.
_ENVELOPES = ("response", "message", "result", "metadata")
_MODEL_PATHS = (
    ("model",),
    ("modelVersion",),
    ("model_version",),
    ("response_metadata", "model_name"),
)
_TIER_KEYS = ("service_tier", "serviceTier", "trafficType", "traffic_type")
_ORDINARY_TIERS = {*STANDARD_TIERS, "", "auto", "standard_only", "on_demand", "unspecified"}
# Items of a response that show a tool which the provider ran between two samplings.
_HOSTED_TOOL_ITEMS = (
    "server_tool_use",
    "mcp_tool_use",
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
    "x_search_call",
)
# A response holds a tool's result only if the provider ran that tool, whatever its name.
_TOOL_RESULT_ENDINGS = ("_tool_result", "_output")
_TOOL_UNITS = ("web_searches", "social_searches", "storage_searches", "input_tool_tokens")
# Google bills these for each grounded prompt, and later models for each search.
_BILLED_BY_GROUNDED_PROMPT = ("gemini-1", "gemini-2")


@dataclass(slots=True)
class BilledResponse:
    """What one response bills. The default is a request that was not answered."""

    # One for each row. The first is the request's own.
    usages: list[BilledUsage] = field(default_factory=lambda: [BilledUsage()])
    model: str | None = None
    tier: str | None = None
    # The provider's id of a result that can be fetched again, and must count once.
    result_id: str | None = None
    # False if the billed input is not that of the request alone, so no count of it compares.
    input_is_the_request: bool = True
    # False if the call failed, or if the provider cut the input itself.
    may_have_saving: bool = True


def read_response(response: object, provider: str | None = None) -> BilledResponse:
    """Return what a response, a line of a batch's results or a bare usage block bills.

    Each may be JSON or an SDK's object. Raises `ValueError` if it has no usage.
    """
    if part_of(response, "custom_id") is not None:
        return _read_batch_line(response, provider)
    response, block = _find_usage(response)
    model = next(filter(is_identifier, (part_of(response, *path) for path in _MODEL_PATHS)), None)
    if model and model.startswith("voyage"):
        provider = "voyageai"
    whole = read_usage_block(block, provider)
    whole.counts |= _searches(response, model)
    item_types = [
        part_of(item, "type") for key in ("content", "output") for item in list_at(response, key)
    ]
    ran_tools = (
        any(kind in _HOSTED_TOOL_ITEMS for kind in item_types)
        or any(plain_name(kind).endswith(_TOOL_RESULT_ENDINGS) for kind in item_types)
        or any(whole.counts[unit] for unit in _TOOL_UNITS)
        or counts_tools_run(block)
    )
    usages = billed_samplings(response, block, whole, ran_tools) + _image_tool_usages(response)
    if "image_generation_call" in item_types and len(usages) == 1:
        whole.doubts.append("it does not give the usage of the image that it generated")
    iteration_types = [part_of(each, "type") for each in list_at(block, "iterations")]
    # An image has a `background` too, which is a word such as "opaque".
    is_background = part_of(response, "background") is True
    has_failed = part_of(response, "status") == "failed"
    return BilledResponse(
        usages,
        model,
        read_tier(response, block),
        result_id=_text(part_of(response, "id")) if is_background else None,
        input_is_the_request=not ran_tools and iteration_types in ([], ["message"]),
        may_have_saving=not has_failed and "compaction" not in iteration_types,
    )


def _read_batch_line(line: object, provider: str | None) -> BilledResponse:
    response = part_of(line, "result", "message") or part_of(line, "response", "body")
    billed = read_response(response, provider)
    ids = part_of(line, "id"), part_of(response, "id"), part_of(line, "response", "request_id")
    billed.result_id = next(filter(None, map(_text, ids)), None)
    # OpenAI's results name the default tier, though they are billed as a batch.
    if not (billed.tier or "").startswith("batch"):
        billed.tier = "batch"
    return billed


def _find_usage(value: object) -> tuple[object, object]:
    """Return the response and its usage block. A bare block stands for both."""
    for response in (value, *(part_of(value, name) for name in _ENVELOPES)):
        for path in _USAGE_PATHS:
            if block := part_of(response, *path):
                return response, block
    return value, value


def read_tier(response: object, block: object) -> str | None:
    """Return the tier, or None for the standard one.

    Several at once are joined, as in "priority.fast". No rate is listed for such a name, so the
    row gets no cost instead of the cost of one of them.
    """
    given = (part_of(holder, key) for holder in (block, response) for key in _TIER_KEYS)
    service_tier = next(filter(None, given), None)
    # Bedrock gives {"type": "flex"}, and Vertex "ON_DEMAND_FLEX".
    name = plain_name(part_of(service_tier, "type") or service_tier)
    for prefix in ("on_demand_", "traffic_type_", "service_tier_"):
        name = name.removeprefix(prefix)
    # Anthropic charges more for inference that stays in the United States.
    region = "us-only" if part_of(block, "inference_geo") == "us" else ""
    names = (name, plain_name(part_of(block, "speed")), region)
    tier = ".".join(each for each in names if each not in _ORDINARY_TIERS)
    if not tier:
        return None
    return tier if is_label(tier) else "unknown"


def _searches(response: object, model: str | None) -> Counter[str]:
    """Count the searches that OpenAI and Google bill, but report outside the usage block."""
    searches: Counter[str] = Counter()
    for item in list_at(response, "output"):
        kind = part_of(item, "type")
        if kind == "web_search_call" and part_of(item, "action", "type") in (None, "search"):
            searches["web_searches"] += 1
        elif kind == "file_search_call":
            searches["storage_searches"] += 1
    reported = part_of(response, "tool_usage", "web_search", "num_requests")
    if type(reported) is int and reported >= 0:
        searches["web_searches"] = reported
    queries = {
        str(query)
        for candidate in list_at(response, "candidates")
        for query in list_at(candidate, "groundingMetadata", "webSearchQueries")
        or list_at(candidate, "grounding_metadata", "web_search_queries")
        if query
    }
    if queries:
        by_prompt = (model or "").removeprefix("models/").startswith(_BILLED_BY_GROUNDED_PROMPT)
        searches["web_searches"] = 1 if by_prompt else len(queries)
    return searches


def _image_tool_usages(response: object) -> list[BilledUsage]:
    """Return the usage of the other models that OpenAI ran to draw an image."""
    usages = []
    if part_of(block := part_of(response, "tool_usage", "image_gen"), "total_tokens"):
        tools = (t for t in list_at(response, "tools") if part_of(t, "type") == "image_generation")
        usages.append(_other_models_usage(block, part_of(next(tools, None), "model")))
    for holder in (response, *list_at(response, "output")):
        if block := part_of(holder, "svg_usage"):
            usages.append(_other_models_usage(block, part_of(block, "model")))
    return usages


def _other_models_usage(block: object, model: object) -> BilledUsage:
    usage = read_usage_block(block)
    usage.model = model if is_identifier(model) else UNKNOWN_MODEL
    return usage


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None
