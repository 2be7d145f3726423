"""OTLP requests shaped like Claude Code's and like an app's, beside requests of one row."""

import itertools

from tests.bench.harness import peak_megabytes
from tests.bench.load import HERE, interleaved, product_target, settled, wait_for_rollup, wrk
from tests.support.otlp import JSON, PROTOBUF, chat_span, claude_call, encode, event, logs, traces
from tests.support.servers import sql

CALLS = 2
ON_EVERY_RECORD = {
    "user.id": "0123456789abcdef" * 4,
    "session.id": "6f1c2a9e-3b7d-4c58-9e21-0a4d5b6c7d8e",
    "terminal.type": "xterm-256color",
    "event.sequence": 7,
    "prompt.id": "0b9d8c7e-6f5a-4b3c-8d2e-1f0a9b8c7d6e",
}
_seeds = itertools.count(1)


def claude_code_request():
    """14 records, 2 of them calls. otlp.lua fills in their ids."""
    tool = {"tool_name": "Read", "success": "true", "duration_ms": 12, "decision": "accept"}
    call = {"request_id": "req_" + "#" * 24, "cost_usd_micros": 3225, "duration_ms": 1800}
    records = [
        event(name, ON_EVERY_RECORD | tool, body={"stringValue": f"claude_code.{name}"})
        for name in ("tool_decision", "tool_result") * 6
    ]
    body = {"stringValue": "claude_code.api_request"}
    records += [claude_call(ON_EVERY_RECORD | call, body=body) for _ in range(CALLS)]
    resource = {"service.name": "claude-code", "service.version": "2.1.358", "os.type": "linux"}
    return logs(*records, resource=resource)


def app_request():
    """Two spans of calls. Each is checked for a twin, among those of its process."""
    spans = [chat_span({"gen_ai.response.id": "msg_" + "#" * 24}) for _ in range(CALLS)]
    return traces(*spans, resource={"service.name": "app", "service.instance.id": "#" * 24})


def run(bench):
    with bench.server() as server:
        target = product_target(bench, server)

        def exporting(request, signal, media_type):
            file = bench.folder / f"otlp-{next(_seeds)}"
            file.write_bytes(encode(request, media_type))

            def action():
                arguments = [target.keys_file, file, media_type, next(_seeds)]
                script = ["-s", HERE / "otlp.lua", "--", *arguments]
                result = wrk(f"{server.url}/v1/{signal}", 64, target.seconds, *script)
                wait_for_rollup(server)
                return result

            return action

        actions = [
            settled(server, target, 1, 64),
            exporting(claude_code_request(), "logs", PROTOBUF),
            exporting(claude_code_request(), "logs", JSON),
            exporting(app_request(), "traces", PROTOBUF),
        ]
        for warm_up in actions:
            warm_up()
        single, *exports = interleaved(*actions)
        assert not any(run.failed for run in (single, *exports))
        ((stored,),) = sql(server.database_url, "SELECT count(*) FROM usage_rows WHERE usage_only")
        assert stored >= CALLS * sum(run.answered for run in exports)
        bench.report("1 row a request", single.per_second, "req/s")
        names = ["14 records, 2 of them calls", "the same in JSON", "2 spans of calls"]
        for name, result, goal in zip(names, exports, [0.6, None, None], strict=True):
            bench.report(name, result.per_second, "req/s")
            bench.report("  ratio", result.per_second / single.per_second, "x", at_least=goal)
        bench.report("worker's peak memory", peak_megabytes(server.process.pid), "MB", at_most=200)
