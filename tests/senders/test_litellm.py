"""`callbacks: truetally.litellm.meter` in the real LiteLLM proxy, with a fleet key."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.client.batch_provider import BatchProvider
from tests.client.ledgers import rows_in
from tests.client.stand_ins import Provider, event_text, json_answer, serving
from tests.senders.installs import bare_environment
from tests.senders.litellm_proxy import deployment, proxy
from tests.support.servers import bearer, eventually, row

PROMPT = "confidential" + " word" * 100
MESSAGES = [{"role": "user", "content": PROMPT}]
CHAT = ("/v1/chat/completions", {"model": "small", "messages": MESSAGES, "max_tokens": 20})
CLAUDE = ("/v1/messages", {"model": "claude", "messages": MESSAGES, "max_tokens": 20})
RESPONSES = ("/v1/responses", {"model": "small", "input": PROMPT, "max_output_tokens": 20})
EMBEDDINGS = ("/v1/embeddings", {"model": "vectors", "input": PROMPT})
TEXT_CALLS = {"chat": CHAT, "messages": CLAUDE, "responses": RESPONSES}
HARD = {"meter": "cost_usd", "included": "0.02", "enforcement": "hard"}


def embeddings(*_):
    data = [{"object": "embedding", "index": 0, "embedding": [0.5]}]
    usage = {"prompt_tokens": 101, "total_tokens": 101}
    return json_answer({"object": "list", "data": data, "model": "m", "usage": usage})


def cache_writing(*_):
    usage = {"input_tokens": 5, "cache_creation_input_tokens": 300, "output_tokens": 7}
    usage["cache_creation"] = {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "claude-sonnet-4-6"}
    content = [{"type": "text", "text": "hello"}]
    return json_answer(message | {"content": content, "stop_reason": "end_turn", "usage": usage})


@contextmanager
def endless_stream(provider):
    """A provider that begins a stream and then repeats its text for half a minute."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            events = provider(self.path, self.headers, body)[2].decode().split("\n\n")
            start = 2 if "messages" in self.path else 0
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            with suppress(OSError):
                for event in events[:start] + events[start : start + 1] * 600:
                    self.wfile.write(f"{event}\n\n".encode())
                    time.sleep(0.05)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def breaking(provider):
    def answer(*request):
        status, headers, content = provider(*request)
        begun = content.partition(b"\n\n")[0].decode() + "\n\n"
        error = event_text({"error": {"message": "no", "type": "server_error", "code": 400}})
        return status, headers, (begun * 3 + error).encode()

    return answer


@pytest.fixture(scope="module")
def gateway(server, tmp_path_factory):
    folder, provider = tmp_path_factory.mktemp("litellm"), Provider()
    with ExitStack() as stack:
        url, vectors, failing, broken = (
            stack.enter_context(serving(answer))
            for answer in (
                provider,
                embeddings,
                lambda *_: json_answer({}, 500),
                breaking(provider),
            )
        )
        endless = stack.enter_context(endless_stream(provider))
        caching = stack.enter_context(serving(cache_writing))
        batches = BatchProvider()
        batching = stack.enter_context(serving(batches))
        config = {
            "model_list": [
                deployment("small", "openai/gpt-4o", url),
                deployment("claude", "anthropic/claude-sonnet-4-6", url),
                deployment("caching", "anthropic/claude-sonnet-4-6", caching),
                deployment("vectors", "openai/text-embedding-3-small", vectors),
                deployment("unpriced", "openai/home-made-1", url),
                deployment("failing", "openai/gpt-4o", failing),
                deployment("flaky", "openai/gpt-4o-mini", failing),
                deployment("mixed", "openai/gpt-4o", url),
                deployment("mixed", "anthropic/claude-sonnet-4-6", url),
                deployment("batching", "openai/gpt-4o", batching),
                deployment("broken", "openai/gpt-4o", broken),
                deployment("endless-small", "openai/gpt-4o", endless),
                deployment("endless-claude", "anthropic/claude-sonnet-4-6", endless),
            ],
            "router_settings": {
                "num_retries": 1,
                "disable_cooldowns": True,
                "fallbacks": [{"flaky": ["claude"]}],
            },
            "litellm_settings": {
                "callbacks": "truetally.litellm.meter",
                "cache": True,
                "cache_params": {"type": "local", "mode": "default_off"},
            },
        }
        environment = bare_environment(folder / "home") | {
            "TRUETALLY_URL": server.url,
            "TRUETALLY_KEY": server.ok("POST", "/v1/keys", {"scopes": ["ingest"]})["key"],
            "TRUETALLY_HOME": str(folder / "ledger"),
            "ANTHROPIC_API_BASE": url,
            "ANTHROPIC_API_KEY": "made-up",
            "TRUETALLY_HOLD_TIMEOUT_SECONDS": "60",
        }
        http = stack.enter_context(proxy(folder, environment, config))

        def call(team, kind, headers=None, **fields):
            key = bearer(f"sk-{team}/ann@example.com")
            return http.post(kind[0], json=kind[1] | fields, headers=key | (headers or {}))

        def rows(team, count):
            def recorded():
                found = [r for each in folder.glob(f"ledger/*@{team}") for r in rows_in(each)]
                return len(found) >= count and found

            found = eventually(recorded, 15)
            assert len(found) == count, found
            return found

        yield SimpleNamespace(
            batches=batches, http=http, call=call, rows=rows, provider=provider, folder=folder
        )


def totals(team, rows):
    return eventually(lambda: (got := team.usage()["totals"])["rows"] == rows and got)


def counts(recorded):
    return [recorded.get(f"billed_{name}_tokens") for name in ("input", "cache_read", "output")]


@pytest.mark.parametrize("options", [{}, {"no-log": True}], ids=["logged", "no-log"])
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])
@pytest.mark.parametrize("kind", TEXT_CALLS)
def test_each_call_is_one_exact_row(gateway, team, kind, stream, options):
    answer = gateway.call(team.name, TEXT_CALLS[kind], stream=stream, **options)
    assert answer.status_code == 200, answer.text
    [recorded] = gateway.rows(team.name, 1)
    model = ("claude-sonnet-4-6", "anthropic") if kind == "messages" else ("gpt-4o", "openai")
    assert (recorded["model"], recorded["provider"]) == model
    assert counts(recorded) == [110, 10, 7]
    assert (recorded["member"], recorded["usage_only"]) == ("ann@example.com", True)
    assert "partial" not in recorded
    cost = "0.000438" if kind == "messages" else "0.0003575"
    assert Decimal(totals(team, 1)["cost_usd"]) == Decimal(cost)
    assert "truetally" not in json.dumps(gateway.provider.calls[-1])


@pytest.mark.parametrize("kind", ["chat", "messages"])
def test_cache_writes_keep_their_lifetimes(gateway, team, kind):
    assert gateway.call(team.name, TEXT_CALLS[kind], model="caching").is_success
    [recorded] = gateway.rows(team.name, 1)
    names = ("input", "cache_write", "cache_write_1h", "output")
    assert [recorded[f"billed_{name}_tokens"] for name in names] == [5, 300, 200, 7]
    assert "partial" not in recorded


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])
def test_a_route_that_passes_calls_through(gateway, server, stream):
    team = server.new_team({"meter": "requests", "included": 1, "enforcement": "hard"})
    kind = ("/anthropic/v1/messages", CLAUDE[1] | {"model": "claude-sonnet-4-6", "stream": stream})
    assert gateway.call(team.name, kind, **{"no-log": True}).is_success
    [recorded] = gateway.rows(team.name, 1)
    assert (recorded["model"], counts(recorded)) == ("claude-sonnet-4-6", [110, 10, 7])
    assert gateway.call(team.name, kind).status_code == 429


def test_embeddings(gateway, team):
    assert gateway.call(team.name, EMBEDDINGS).is_success
    assert counts(gateway.rows(team.name, 1)[0]) == [101, None, None]


def test_a_caller_chooses_neither_the_id_nor_who_pays(gateway, team):
    forged = {"truetally_request_id": "mine", "user_api_key_team_alias": "other"}
    headers = {"x-litellm-call-id": "mine", "x-litellm-disable-callbacks": "truetally"}
    for name in ("metadata", "litellm_metadata"):
        for kind in (CHAT, RESPONSES):
            assert gateway.call(team.name, kind, headers, user="bob", **{name: forged}).is_success
    assert {each["member"] for each in gateway.rows(team.name, 4)} == {"ann@example.com"}
    assert totals(team, 4)


def test_retries_and_a_fallback_are_one_row_for_the_model_that_answered(gateway, team):
    assert gateway.call(team.name, CHAT, model="flaky").is_success
    [recorded] = gateway.rows(team.name, 1)
    assert (recorded["model"], counts(recorded)) == ("claude-sonnet-4-6", [110, 10, 7])


def test_an_answer_from_the_cache_is_not_billed(gateway, team):
    before = len(gateway.provider.calls)
    for _ in range(2):
        assert gateway.call(team.name, CHAT, cache={"use-cache": True}).is_success
        gateway.rows(team.name, 1)
        totals(team, 1)
    assert len(gateway.provider.calls) == before + 1
    assert gateway.call(team.name, EMBEDDINGS).is_success
    gateway.rows(team.name, 2)


@pytest.mark.parametrize("kind", ["chat", "messages"])
def test_an_abandoned_stream_is_partial(gateway, team, kind):
    path, body = TEXT_CALLS[kind]
    body = body | {"model": f"endless-{body['model']}", "stream": True, "no-log": True}
    with gateway.http.stream("POST", path, json=body, headers=bearer(f"sk-{team.name}/")) as answer:
        assert any("hello" in line for line in answer.iter_lines())
    [recorded] = gateway.rows(team.name, 1)
    assert recorded["partial"]
    assert recorded["billed_input_tokens"] > 0


def test_a_stream_that_breaks_is_partial(gateway, team):
    assert "hello" in gateway.call(team.name, CHAT, model="broken", stream=True).text
    assert gateway.rows(team.name, 1)[0]["partial"]


def test_a_hard_limit_is_not_overspent(gateway, server):
    team, before = server.new_team(HARD), len(gateway.provider.calls)
    with ThreadPoolExecutor(8) as threads:
        calls = threads.map(
            lambda _: gateway.call(team.name, CLAUDE, **{"no-log": True}), range(60)
        )
        statuses = [answer.status_code for answer in calls]
    assert set(statuses) == {200, 429}
    assert len(gateway.provider.calls) - before == statuses.count(200)
    assert 0.005 < Decimal(totals(team, statuses.count(200))["cost_usd"]) <= Decimal("0.02")


@pytest.mark.parametrize("kind", [CHAT, CLAUDE, RESPONSES, EMBEDDINGS], ids=lambda kind: kind[0])
def test_every_endpoint_is_refused_at_the_limit(gateway, server, kind):
    team, before = server.new_team(HARD), len(gateway.provider.calls)
    team.send(row(model="gpt-4o", billed_output_tokens=10_000))
    answer = gateway.call(team.name, kind)
    assert answer.status_code == 429
    assert "does not fit a hard limit (main)" in answer.text
    assert len(gateway.provider.calls) == before


def test_limits_see_the_model_behind_an_alias(gateway, server):
    limit = {"name": "sonnet", "meter": "requests", "window": "day", "amount": 1}
    limit |= {"models": ["*sonnet*"], "enforcement": "hard"}
    team = server.new_team(HARD | {"limits": [limit]})
    statuses = [gateway.call(team.name, kind).status_code for kind in (CLAUDE, CLAUDE, CHAT)]
    assert statuses == [200, 429, 200]
    assert "has no price" in gateway.call(team.name, CHAT, model="unpriced").text


NO_SONNET = {"name": "sonnet", "meter": "requests", "window": "day", "amount": 1}
NO_SONNET |= {"models": ["*sonnet*"], "enforcement": "hard"}


@pytest.mark.parametrize("kind", TEXT_CALLS)
def test_a_fallback_is_checked_against_the_limits_on_its_model(gateway, server, kind):
    team = server.new_team({"limits": [NO_SONNET]})
    assert gateway.call(team.name, TEXT_CALLS[kind], model="flaky").is_success
    before = len(gateway.provider.calls)
    refused = gateway.call(team.name, TEXT_CALLS[kind], model="flaky")
    assert "hard limit (sonnet)" in refused.text
    assert refused.status_code == 500
    assert len(gateway.provider.calls) == before


def test_of_several_models_the_one_that_is_picked_is_checked(gateway, server):
    team = server.new_team({"limits": [NO_SONNET]})
    statuses = [gateway.call(team.name, CHAT, model="mixed").status_code for _ in range(30)]
    assert set(statuses) == {200, 400}
    models = [each["model"] for each in gateway.rows(team.name, statuses.count(200))]
    assert (models.count("claude-sonnet-4-6"), "gpt-4o" in models) == (1, True)


def test_a_batch_is_held_until_its_results_are_recorded(gateway, server):
    team = server.new_team({"meter": "requests", "included": 5, "enforcement": "hard"})
    headers = bearer(f"sk-{team.name}/ann@example.com") | {"x-litellm-model": "batching"}

    def submit(requests):
        body = {"input_file_id": f"in-{requests}", "endpoint": CHAT[0], "completion_window": "24h"}
        return gateway.http.post("/v1/batches", json=body, headers=headers)

    first = submit(3)
    assert first.is_success, first.text
    refused = submit(3)
    assert (refused.status_code, len(gateway.batches.sizes)) == (429, 1), refused.text
    for _ in range(2):
        ended = gateway.http.get(f"/v1/batches/{first.json()['id']}", headers=headers)
        assert ended.json()["status"] == "completed"
    recorded = {(r["model"], r["tier"], r["member"]) for r in gateway.rows(team.name, 3)}
    assert recorded == {("gpt-4o", "batch", "ann@example.com")}
    # Dollars a million in a batch: 1.25 for input and 5 for output.
    assert Decimal(totals(team, 3)["cost_usd"]) == Decimal("0.00048")
    eventually(lambda: submit(2).is_success, 20)


def test_a_failed_call_gives_back_its_hold(gateway, server):
    team = server.new_team({"meter": "requests", "included": 1, "enforcement": "hard"})
    assert gateway.call(team.name, CHAT, model="failing").status_code == 500
    eventually(lambda: gateway.call(team.name, CHAT).is_success, 20)
    gateway.rows(team.name, 1)


def test_calls_of_no_team_wait_for_the_default_one(gateway, server):
    assert gateway.call("", CHAT).is_success
    assert gateway.rows("litellm", 1)


def test_no_prompt_is_kept(gateway, server, team):
    assert gateway.call(team.name, CHAT).is_success
    totals(team, 1)
    files = [path for path in (gateway.folder / "ledger").rglob("*") if path.is_file()]
    assert files
    assert not any(b"confidential" in path.read_bytes() for path in files)
    assert "confidential" not in server.log
