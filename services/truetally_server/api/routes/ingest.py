"""Describes ingest in OpenAPI. The gate answers these requests before they reach FastAPI."""

from typing import Any, Literal

import msgspec
from fastapi import APIRouter
from pydantic import BaseModel

from truetally_core.formats.parsec import SAME_NAMES
from truetally_core.rows import LABEL_PATTERN, MAX_IDENTIFIER_LENGTH, MAX_TAGS, MAX_UNITS, Row
from truetally_server.api.permissions import Sender
from truetally_server.api.problem_documents import PROBLEM_CONTENT
from truetally_server.ingest.report import Report

router = APIRouter(tags=["ingest"])

REQUEST = {
    "request_id": "r1",
    "model": "claude-sonnet-4-6",
    "counterfactual_input_tokens": 52000,
    "billed_input_tokens": 2000,
    "billed_cache_read_tokens": 36000,
    "billed_output_tokens": 610,
}


_LABEL_NAMES = {"propertyNames": {"pattern": LABEL_PATTERN}}
# What the types of a row's fields do not say.
_FIELD_DETAILS: dict[str, dict[str, Any]] = {
    "member": {
        "description": "A name, which may hold inner spaces, or a whole number.",
        "anyOf": [
            {"type": "string", "maxLength": MAX_IDENTIFIER_LENGTH},
            {"type": "integer"},
            {"type": "null"},
        ],
    },
    "usage_only": {
        "description": "No saving was attempted. Not with a counterfactual or `fail_open`."
    },
    "partial": {"description": "The billed counts are known to be too low."},
    "provider": {"description": "Who billed it, by genai-prices' id.", "examples": ["azure"]},
    "tier": {"description": "Absent for the standard tier.", "examples": ["batch"]},
    "units": {
        "description": "Further billed quantities, by genai-prices' unit names. `summed_turns` and "
        "`unclear_counts` are flags, for counts that may not give the right cost.",
        "examples": [{"web_searches": 2}],
        "maxProperties": MAX_UNITS,
        **_LABEL_NAMES,
    },
    "tags": {
        "description": "Your own labels. A value is 1 to 128 characters with no whitespace.",
        "examples": [{"repo": "shop"}],
        "maxProperties": MAX_TAGS,
        **_LABEL_NAMES,
    },
}


class Stored(BaseModel):
    accepted: Literal[True]


def _row_schema() -> dict[str, Any]:
    schema: dict[str, Any] = msgspec.json.schema(Row)["$defs"]["Row"]
    for name, details in _FIELD_DETAILS.items():
        schema["properties"][name] |= details
    shapes = "With `billed_input_tokens` a request; with `tokens_after` a reduction; never both."
    return schema | {"description": shapes}


def _body(row: dict[str, Any], example: dict[str, Any]) -> dict[str, Any]:
    rows = {"type": "array", "items": row, "minItems": 1, "maxItems": 10_000}
    batch = [example, example | {"request_id": "r3"}]
    content = {
        "application/json": {
            "schema": {"anyOf": [row, rows]},
            "examples": {"one row": {"value": example}, "a batch": {"value": batch}},
        },
        "application/x-ndjson": {"schema": {"type": "string", "description": "One row a line."}},
    }
    description = "Any Content-Type, optionally gzipped. At most 10,000 rows and 8 MiB."
    return {"requestBody": {"required": True, "description": description, "content": content}}


_ROW = _row_schema()
_PARSEC_ROW = {
    "type": "object",
    "required": ["request_id", "billed_input_tokens"],
    "properties": {name: _ROW["properties"][name] for name in (*SAME_NAMES, "model", "conv_id")},
}
_EXAMPLE = {"accepted": 2, "duplicate": 1, "conflict": 0, "rejected": 0, "problems": []} | {
    "enforced": False
}
_ANSWERS: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "Every row is accepted or a duplicate.",
        "content": {"application/json": {"example": _EXAMPLE}},
    },
    207: {"model": Report, "description": "Only some rows are."},
    409: {"model": Report, "description": "Every row is a conflict."},
    413: {"description": "Too many rows or bytes.", "content": PROBLEM_CONTENT},
    422: {"model": Report, "description": "No row is stored.", "content": PROBLEM_CONTENT},
    429: {"description": "Over the key's rate; see `Retry-After`.", "content": PROBLEM_CONTENT},
}


@router.post("/v1/events", responses=_ANSWERS, openapi_extra=_body(_ROW, REQUEST))
async def post_events(caller: Sender) -> Report:
    """Store rows, each exactly once. A 2xx comes only after the commit; retrying is always safe."""
    raise AssertionError("answered by the gate")


@router.post(
    "/ledger",
    responses=_ANSWERS | {201: {"model": Stored, "description": "The one row is stored."}},
    openapi_extra=_body(_PARSEC_ROW, {"contract_version": "savings-ledger/v0", **REQUEST}),
)
async def post_ledger(caller: Sender) -> Report:
    """For parsec's proxy: unknown fields are ignored, and `X-Parsec-Key` may hold the key."""
    raise AssertionError("answered by the gate")
