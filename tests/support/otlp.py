"""OTLP bodies shaped like those of real senders, in both encodings."""

import base64
import copy
import json
import secrets
from datetime import UTC, datetime

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

JSON, PROTOBUF = "application/json", "application/x-protobuf"


def any_value(value):
    if value is None:
        return {}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(each) for each in value]}}
    kind = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}
    return {kind[type(value)]: value}


def pairs(attributes):
    """An attribute of None is left out."""
    return [{"key": k, "value": any_value(v)} for k, v in attributes.items() if v is not None]


def event(name, attributes=None, **fields):
    stamp = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    given = {"event.name": name, "event.timestamp": stamp, **(attributes or {})}
    return {"attributes": pairs(given), **fields}


def span(attributes, **fields):
    ids = {"traceId": secrets.token_hex(16), "spanId": secrets.token_hex(8)}
    return {**ids, "name": "chat", "attributes": pairs(attributes), **fields}


def claude_call(changes=None, **fields):
    given = {
        "session.id": "session-1",
        "event.sequence": 1,
        "request_id": f"req_{secrets.token_hex(12)}",
        "model": "claude-sonnet-4-6",
        "input_tokens": 100,
        "output_tokens": 50,
        "cache_read_tokens": 2000,
        "cache_creation_tokens": 300,
        "cache_creation_1h_tokens": 200,
        "speed": "normal",
    }
    return event("api_request", given | (changes or {}), **fields)


def codex_call(changes=None, **fields):
    given = {
        "conversation.id": "conversation-1",
        "model": "gpt-5",
        "input_token_count": "1000",
        "output_token_count": "50",
        "cached_token_count": 600,
        "cache_write_token_count": 100,
        "tool_token_count": "1050",
        "ttft_ms": 20,
    }
    return event("codex.sse_event", given | (changes or {}), timeUnixNano="0", **fields)


def gemini_call(changes=None, **fields):
    given = {
        "session.id": "session-2",
        "model": "gemini-2.5-pro",
        "input_token_count": 1000,
        "output_token_count": 50,
        "cached_content_token_count": 600,
        "thoughts_token_count": 25,
    }
    return event("gemini_cli.api_response", given | (changes or {}), **fields)


def chat_span(changes=None, **fields):
    given = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.response.id": f"msg_{secrets.token_hex(12)}",
        "gen_ai.response.model": "claude-sonnet-4-6",
        "gen_ai.usage.input_tokens": 1000,
        "gen_ai.usage.output_tokens": 50,
    }
    return span(given | (changes or {}), **fields)


def logs(*records, resource=None, scope=None):
    scoped = {"scope": scope or {"name": "events"}, "logRecords": list(records)}
    group = {"resource": {"attributes": pairs(resource or {})}, "scopeLogs": [scoped]}
    return {"resourceLogs": [group]}


def traces(*spans, resource=None, scope=None):
    scoped = {"scope": scope or {"name": "instrumentation"}, "spans": list(spans)}
    group = {"resource": {"attributes": pairs(resource or {})}, "scopeSpans": [scoped]}
    return {"resourceSpans": [group]}


def encode(request, media_type):
    if media_type == JSON:
        return json.dumps(request).encode()
    if "resourceLogs" in request:
        return ParseDict(request, ExportLogsServiceRequest()).SerializeToString()
    # OTLP's JSON has ids in hex, where protobuf's own has base64.
    request = copy.deepcopy(request)
    for group in request["resourceSpans"]:
        for each in (each for scoped in group["scopeSpans"] for each in scoped["spans"]):
            for name in ("traceId", "spanId"):
                each[name] = base64.b64encode(bytes.fromhex(each[name])).decode()
    return ParseDict(request, ExportTraceServiceRequest()).SerializeToString()


def export(server, key, request, media_type=PROTOBUF, **headers):
    path = "/v1/logs" if "resourceLogs" in request else "/v1/traces"
    headers |= {"Authorization": f"Bearer {key}", "Content-Type": media_type}
    return server.http.post(path, content=encode(request, media_type), headers=headers)
