"""Each sender's mapping, and the two decoders under bad input."""

import json
import random
import tracemalloc
from contextlib import suppress

import pytest

from tests.support.otlp import (
    JSON,
    PROTOBUF,
    chat_span,
    claude_call,
    codex_call,
    encode,
    event,
    gemini_call,
    logs,
    span,
    traces,
)
from truetally_core.bodies import MAX_BODY_BYTES, UnreadableBody
from truetally_core.duplicates import conflicting_fields
from truetally_core.otlp import from_json, from_protobuf
from truetally_core.otlp.calls import Calls
from truetally_core.otlp.signals import LOGS, TRACES
from truetally_core.rows import FIELDS, Row, content, parse_row
from truetally_core.senders import claude_code
from truetally_core.senders.calls import TRANSCRIPT, Tokens

DECODERS = {JSON: from_json.decode, PROTOBUF: from_protobuf.decode}
USAGE = "gen_ai.usage."


def read_body(body, media_type, signal):
    calls = Calls(signal, None, reads_members=True)
    for decoded in filter(None, DECODERS[media_type](body, signal)):
        calls.add(*decoded)
    return [row for each in calls.by_team().values() for row in each.rows]


def read(request):
    """The rows of a request, which both encodings must agree on."""
    signal = LOGS if "resourceLogs" in request else TRACES
    of_json, of_protobuf = (read_body(encode(request, kind), kind, signal) for kind in DECODERS)
    assert of_json == of_protobuf
    return of_json


def buckets(row):
    assert row.usage_only
    return (
        row.billed_input_tokens,
        row.billed_cache_read_tokens,
        row.billed_cache_write_tokens,
        row.billed_cache_write_1h_tokens,
        row.billed_output_tokens,
    )


def test_claude_code_events():
    fast = claude_call({"request_id": "req_1", "speed": "fast", "user.email": "Ann@Example.com"})
    first, second = read(
        logs(event("user_prompt"), fast, claude_call(), resource={"enduser.id": "bo"})
    )
    assert buckets(first) == (100, 2000, 300, 200, 50)
    assert (first.request_id, first.tier, first.member) == ("req_1", "fast", "ann@example.com")
    assert (second.tier, second.member, second.agent) == (None, "bo", "claude-code")


def test_an_event_without_an_id_keeps_its_own_across_retries_and_resumes():
    times = ("2027-01-02T09:00:00.001Z", "2027-01-02T09:00:00.001Z", "2027-01-02T10:00:00.000Z")
    for make in (claude_call, codex_call, gemini_call):
        ids = [
            read(logs(make({"request_id": None, "event.timestamp": time})))[0].request_id
            for time in times
        ]
        assert ids[0] == ids[1] != ids[2]


def test_codex_events():
    twin = event("codex.sse_event", {"model": "gpt-5", "event.kind": "response.completed"})
    warm_up = codex_call({"output_token_count": "0", "ttft_ms": None})
    (row,) = read(logs(twin, warm_up, codex_call({"service_tier": "priority"})))
    assert (buckets(row), row.tier) == ((300, 600, 100, 0, 50), "priority")


def test_gemini_events():
    repeat = event("gen_ai.client.inference.operation.details", {USAGE + "input_tokens": 1000})
    row, on_vertex = read(
        logs(repeat, gemini_call(), gemini_call({"auth_type": "vertex-ai", "session.id": "other"}))
    )
    assert buckets(row) == (400, 600, 0, 0, 75)
    assert (row.provider, on_vertex.provider) == (None, "vertex_ai")


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "gen_ai.operation.name": "chat",
            USAGE + "input_tokens": 1000,
            USAGE + "output_tokens": 50,
            USAGE + "cache_read.input_tokens": 600,
            USAGE + write: 100,
        }
        for write in ("cache_write.input_tokens", "cache_creation.input_tokens")
    ]
    + [
        {
            "llm.request.type": "chat",
            USAGE + "prompt_tokens": 1000,
            USAGE + "completion_tokens": 50,
            USAGE + "cache_read_input_tokens": 600,
            USAGE + "cache_creation_input_tokens": 100,
        },
        {
            "ai.operationId": "ai.streamText.doStream",
            USAGE + "input_tokens": 1000.0,
            USAGE + "output_tokens": 50,
            "ai.usage.inputTokenDetails.cacheReadTokens": 600,
            "ai.usage.inputTokenDetails.cacheWriteTokens": 100,
        },
        {
            "openinference.span.kind": "LLM",
            "llm.token_count.prompt": 1000,
            "llm.token_count.completion": 50,
            "llm.token_count.prompt_details.cache_read": 600,
            "llm.token_count.prompt_details.cache_write": 100,
        },
    ],
)
def test_each_spelling_of_a_span(attributes):
    (row,) = read(traces(span(attributes)))
    assert (buckets(row), row.partial) == ((300, 600, 100, 0, 50), False)


@pytest.mark.parametrize(
    ("name", "address", "provider"),
    [
        ("openai.responses", None, "openai"),
        ("OpenAI", "127.0.0.1", "openai"),
        ("openai", "api.groq.com", "groq"),
        ("aws.bedrock", None, "aws"),
        ("vertex.anthropic.messages", None, "vertex_ai"),
        ("gcp.gemini", "us-east5-aiplatform.googleapis.com", "vertex_ai"),
        ("gcp.gemini", "generativelanguage.googleapis.com", "google"),
        ("azure.ai.openai", None, "azure"),
        ("ollama", None, "ollama"),
        ("Langchain", None, None),
    ],
)
def test_a_spans_provider(name, address, provider):
    (row,) = read(traces(chat_span({"gen_ai.provider.name": name, "server.address": address})))
    assert row.provider == provider


def test_a_spans_tier():
    spans = [chat_span({"openai.response.service_tier": t}) for t in ("auto", "default", "flex")]
    assert [row.tier for row in read(traces(*spans))] == [None, None, "flex"]


def test_parents_and_repeats_are_no_calls():
    agent = chat_span({"gen_ai.operation.name": "invoke_agent"})
    text = chat_span({"gen_ai.operation.name": None, "ai.operationId": "ai.generateText"})
    assert read(traces(agent, text, span({"http.request.method": "POST"}))) == []
    assert read(traces(chat_span(), scope={"name": claude_code.TRACING_SCOPE})) == []


def test_a_span_with_no_counts_is_missing_unless_it_failed_or_has_a_twin():
    bare = {USAGE + "input_tokens": None, USAGE + "output_tokens": None, "gen_ai.response.id": "m"}
    (missing,) = read(traces(chat_span(bare)))
    assert (missing.code, missing.request_id) == ("missing_counts", "m")
    assert read(traces(chat_span(bare, status={"code": 2}))) == []
    (row,) = read(traces(chat_span(bare), chat_span({"gen_ai.response.id": "m"})))
    assert row.billed_input_tokens == 1000
    assert read(traces(chat_span({USAGE + "output_tokens": None})))[0].partial


def test_a_reused_response_id_does_not_merge_two_calls():
    one, two = read(traces(*(chat_span({"gen_ai.response.id": "chatcmpl-42"}) for _ in range(2))))
    assert one.request_id != two.request_id


def test_a_transcripts_row_and_an_events_are_one_call_in_either_order():
    (by_event,) = read(logs(claude_call({"model": "claude-sonnet-4-6[1m]"})))

    def conflicts(tokens):
        by_file = claude_code.call_row(
            by_event.request_id, tokens, source=TRANSCRIPT, ts=1, model="m", session_id="a-fork"
        )
        orders = ((by_event, by_file), (by_file, by_event))
        return [bool(conflicting_fields("r", content(a), content(b))) for a, b in orders]

    assert conflicts(Tokens(100, 50, 2000, 300)) == [False, False]
    assert conflicts(Tokens(101, 50, 2000, 300)) == [True, True]
    assert conflicts(Tokens(100, 60, 2000, 300)) == [True, True]


@pytest.mark.parametrize("count", [-1, 1.5, "many", 2**40, "9" * 900])
def test_a_bad_count_rejects_only_its_record(count):
    bad, good = read(logs(claude_call({"input_tokens": count}), claude_call()))
    assert (bad.code, bad.field, type(good)) == ("invalid_field", "input_tokens", Row)


def test_long_or_cut_text_loses_no_call():
    request = logs(claude_call({"prompt": "x" * 100_000}), claude_call({"response": "cut"}))
    rows = read(request)
    assert [type(row) for row in rows] == [Row, Row]
    assert read_body(encode(request, JSON).replace(b"cut", rb"\ud83d"), JSON, LOGS) == rows
    broken = encode(request, PROTOBUF).replace(b"cut", b"\xed\xa0\xbd")
    assert read_body(broken, PROTOBUF, LOGS) == rows


def field(number, data):
    size, length = len(data), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + data


def test_deep_nesting_is_survived():
    value = b""
    for _ in range(3000):
        value = field(5, field(1, value))
    body = field(1, field(2, field(2, field(5, value) + field(12, b"api_request"))))
    assert read_body(body, PROTOBUF, LOGS) == []
    with pytest.raises(UnreadableBody, match="nested"):
        read_body(b'{"resourceLogs":[{"x":' + b"[" * 200_000, JSON, LOGS)


def test_a_body_of_tiny_messages_is_refused_in_little_memory():
    many = MAX_BODY_BYTES // 2 - 20
    one_record = field(1, field(2, field(2, field(12, b"api_request") + b"\x32\x00" * many)))
    assert [each.code for each in read_body(one_record, PROTOBUF, LOGS)] == ["invalid_record"]
    for kind, body in [
        (PROTOBUF, b"\x0a\x00" * many),
        (PROTOBUF, field(1, field(2, b"\x12\x00" * many))),
        (JSON, b'{"resourceLogs":[' + b"0," * many + b"0]}"),
    ]:
        tracemalloc.start()
        with pytest.raises(UnreadableBody, match=r"at most|holds over"):
            read_body(body, kind, LOGS)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak_bytes < 2 * MAX_BODY_BYTES


def assert_rows_or_refusal(body, kind, signal):
    with suppress(UnreadableBody):
        for row in read_body(body, kind, signal):
            if isinstance(row, Row):
                fields = {name: getattr(row, name) for name in FIELDS}
                assert isinstance(parse_row(fields | {"ts": None}), Row), body


SAMPLES = [
    (LOGS, logs(claude_call(), codex_call(), gemini_call(), resource={"enduser.id": "bo"})),
    (TRACES, traces(chat_span({"server.address": "a"}), chat_span({"gen_ai.response.id": None}))),
]


@pytest.mark.parametrize("kind", DECODERS)
def test_damaged_bytes_give_valid_rows_or_a_refusal(kind):
    rng = random.Random(1)
    for signal, request in SAMPLES:
        whole = encode(request, kind)
        for _ in range(4000):
            body = bytearray(whole)
            for _ in range(rng.randint(1, 3)):
                at = rng.randrange(len(body))
                body[at : at + rng.choice((0, 1, 1, 1, 1, 9))] = rng.randbytes(1)
            assert_rows_or_refusal(bytes(body), kind, signal)


def test_any_json_value_in_any_place_gives_valid_rows_or_a_refusal():
    rng = random.Random(2)
    odd = [None, True, -1, 0, 1e308, 2**70, "", "NaN", "a b", "\0", "٣", "9" * 5000, [], {}, [None]]

    def mutated(value):
        if rng.random() < 0.01:
            return rng.choice(odd)
        if isinstance(value, dict):
            return {name: mutated(each) for name, each in value.items()}
        return [mutated(each) for each in value] if isinstance(value, list) else value

    for signal, request in SAMPLES:
        for _ in range(2000):
            assert_rows_or_refusal(json.dumps(mutated(request)).encode(), JSON, signal)
