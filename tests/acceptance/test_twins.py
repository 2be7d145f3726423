"""Two reports of one call that share no id are one row, and two calls are never one."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.support.locks import holding
from tests.support.otlp import chat_span, claude_call, codex_call, export, logs, span, traces
from tests.support.servers import eventually, sql
from truetally_server.platform.db.team_locks import TeamLock

SDK, OPENINFERENCE = {"name": "com.anthropic.sdk.python"}, {"name": "openinference.anthropic"}
ONE_HOUR = {
    "gen_ai.usage.cache_write.input_tokens": 600,
    "anthropic.usage.cache_creation.ephemeral_1h_input_tokens": 600,
}


def with_id(at, changes=None, resource=None):
    made = chat_span(changes, startTimeUnixNano=str(int(at * 1e9)))
    return traces(made, scope=SDK, resource=resource)


def without_id(at, changes=None, resource=None):
    given = {
        "openinference.span.kind": "LLM",
        "llm.provider": "anthropic",
        "llm.model_name": "claude-sonnet-4-6",
        "llm.token_count.prompt": 1000,
        "llm.token_count.completion": 50,
    }
    made = span(given | (changes or {}), startTimeUnixNano=str(int(at * 1e9)))
    return traces(made, scope=OPENINFERENCE, resource=resource)


def send(team, *requests):
    for request in requests:
        assert export(team.server, team.key, request).status_code == 200


def rows(team):
    assert team.ok("GET", "/problems")["items"] == []
    return team.usage()["totals"]["rows"]


def stamp(at):
    return datetime.fromtimestamp(at, UTC).isoformat()


def test_equal_calls_whose_spans_race_to_two_replicas_count_once_each(start_server):
    servers, chance, now = [start_server(), start_server()], random.Random(1), time.time() - 60
    team = servers[0].new_team()
    starts = [now + chance.random() * 10 for _ in range(30)]
    requests = [made for at in starts for made in (without_id(at), with_id(at + 0.001))]
    # Every third is sent again, as after an answer that was lost.
    requests += requests[::3]
    with ThreadPoolExecutor(8) as threads:
        statuses = threads.map(
            lambda n: export(servers[n % 2], team.key, requests[n]).status_code,
            range(len(requests)),
        )
        assert set(statuses) == {200}
    assert rows(team) == 30


def test_teams_whose_equal_spans_arrive_together_keep_their_own_calls(server):
    teams, now = [server.new_team() for _ in range(4)], time.time() - 60
    # Across teams these would be twins, and have the same ids.
    with_ids = [with_id(now + n) for n in range(10)]
    without_ids = [without_id(now + n) for n in range(10)]
    sent = [with_ids, without_ids, with_ids[:7] + without_ids[:7], with_ids[:3] + without_ids[:5]]
    jobs = [(team, request) for team, own in zip(teams, sent, strict=True) for request in own]
    random.Random(2).shuffle(jobs)
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(lambda job: send(*job), jobs))
    assert [rows(team) for team in teams] == [10, 10, 7, 5]


def test_a_team_whose_spans_must_wait_holds_up_no_other(start_server):
    server = start_server(database_timeout_seconds=120)
    held, other, now = server.new_team(), server.new_team(), time.time()
    url = server.database_url
    [(team_id,)] = sql(url, "SELECT id FROM teams WHERE name = $1", held.name)
    lock = holding(url, "SELECT pg_advisory_xact_lock($1, $2)", TeamLock.TWINS.value, team_id)
    with ThreadPoolExecutor(1) as threads, lock:
        waiting = threads.submit(send, held, with_id(now), without_id(now))
        waiters = "SELECT FROM pg_locks WHERE classid = $1::int AND objid = $2::int AND NOT granted"
        eventually(lambda: sql(url, waiters, TeamLock.TWINS.value, team_id))
        send(other, with_id(now))
        assert not waiting.done()
    waiting.result()
    assert rows(held) == rows(other) == 1


def test_in_one_request_the_fuller_twin_is_stored(team):
    now = time.time()
    plain = without_id(now, {"llm.token_count.prompt_details.cache_write": 600})
    send(team, {"resourceSpans": plain["resourceSpans"] + with_id(now, ONE_HOUR)["resourceSpans"]})
    # Dollars a million: 3 for input, 6 for writes that last an hour, and 15 for output.
    assert (rows(team), team.usage()["totals"]["cost_usd"]) == (1, "0.00555")


def test_a_third_span_with_the_response_s_id_follows_its_twin(team):
    now, named = time.time(), {"gen_ai.response.id": "msg_1"}
    send(team, without_id(now), with_id(now, named), with_id(now, named))
    assert rows(team) == 1


@pytest.mark.parametrize(
    "other",
    [
        lambda at: with_id(at),
        lambda at: without_id(at - 31),
        lambda at: without_id(at, {"llm.token_count.completion": 51}),
        lambda at: without_id(at, {"llm.model_name": "claude-haiku-4-5"}),
        lambda at: without_id(at, resource={"service.instance.id": "another"}),
    ],
    ids=["route", "time", "counts", "model", "process"],
)
def test_a_span_of_another_call_is_no_twin(team, other):
    now = time.time()
    send(team, with_id(now), other(now))
    assert rows(team) == 2


@pytest.mark.parametrize("file_first", [False, True])
def test_codex_s_events_and_file_add_up_to_the_calls_that_either_has(team, file_first):
    times = [time.time() - 60 + n for n in range(4)]
    # Equal calls, of which an outage lost one's event and the file does not have the last yet.
    events = logs(*(codex_call({"event.timestamp": stamp(at)}) for at in times[1:]))
    call = {"agent": "codex", "source": "transcript", "conv_id": "conversation-1"}
    call |= {"billed_input_tokens": 300, "billed_cache_read_tokens": 600, "usage_only": True}
    call |= {"billed_cache_write_tokens": 100, "billed_output_tokens": 50, "model": "gpt-5"}
    file = [call | {"request_id": f"resp_{n}", "ts": stamp(at)} for n, at in enumerate(times)]
    if file_first:
        team.send(*file[:3])
    send(team, events)
    for _ in range(2):
        assert team.post(file).status_code == 200
        assert rows(team) == 4
    team.send(file[0] | {"request_id": "resp_9", "conv_id": "another"})
    assert rows(team) == 5


def test_claude_code_s_call_with_no_request_id_counts_once(team):
    send(team, logs(claude_call({"request_id": None})))
    call = {"agent": "claude-code", "source": "transcript", "usage_only": True}
    call |= {"billed_input_tokens": 2400, "billed_output_tokens": 50, "ts": stamp(time.time())}
    assert team.post([call | {"request_id": "msg_1"}]).json()["duplicate"] == 1
    assert rows(team) == 1
    team.send(call | {"request_id": "msg_2"})
    assert rows(team) == 2


def claude_event(at, changes=None):
    given = {"request_id": None, "event.timestamp": stamp(at)}
    return logs(claude_call(given | (changes or {})))


def claude_line(at, **changes):
    call = {"request_id": "msg_1", "agent": "claude-code", "source": "transcript", "ts": stamp(at)}
    call |= {"billed_input_tokens": 2400, "billed_output_tokens": 50, "usage_only": True}
    return call | {"conv_id": "session-1", "model": "claude-sonnet-4-6"} | changes


@pytest.mark.parametrize(
    ("gap", "changes", "calls"),
    [
        (60, {}, 1),
        (1, {"conv_id": "a-fork"}, 1),
        (1, {"conv_id": "a-fork", "member": "Ada@example.com"}, 1),
        (1, {"partial": True, "billed_output_tokens": 1}, 1),
        (60, {"conv_id": "another"}, 2),
        (1, {"conv_id": "another", "member": "bob"}, 2),
        (1, {"conv_id": "another", "partial": True, "billed_output_tokens": 1}, 2),
        (1, {"billed_output_tokens": 1}, 2),
        (1, {"partial": True, "billed_output_tokens": 60}, 2),
        (1, {"usage_only": False, "counterfactual_input_tokens": 9000}, 2),
    ],
)
def test_claude_code_s_transcript_is_matched_only_with_its_own_event(team, gap, changes, calls):
    at = time.time() - 100
    send(team, claude_event(at, {"user.email": "ada@example.com"}))
    assert team.post([claude_line(at - gap, **changes)]).status_code == 200
    assert rows(team) == calls


def test_a_call_of_the_same_session_is_preferred_to_a_nearer_one(team):
    at = time.time() - 100
    send(team, claude_event(at - 2), claude_event(at, {"session.id": "session-2"}))
    team.post([claude_line(at), claude_line(at + 60, request_id="msg_2", conv_id="session-2")])
    assert rows(team) == 2


def test_calls_that_a_gateway_gave_ids_of_its_own_are_matched_by_those_alone(team):
    at = time.time() - 100
    send(team, claude_event(at, {"request_id": "first"}))
    team.post([claude_line(at, request_id="first"), claude_line(at + 1, request_id="second")])
    send(team, claude_event(at + 1, {"request_id": "second"}))
    assert rows(team) == 2


def test_spans_of_two_members_are_no_twins(team):
    now = time.time()
    send(team, with_id(now, {"enduser.id": "ada"}), without_id(now, {"enduser.id": "bob"}))
    send(team, without_id(now, {"enduser.id": "ada"}), with_id(now))
    groups = team.usage(group_by="member")["groups"]
    assert (rows(team), len(groups)) == (2, 2)
