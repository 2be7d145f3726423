"""Answers that a proxy in front of the server gives, and that the server itself never would."""

import json

import pytest

from tests.client.stand_ins import json_answer, serving, silent_port
from truetally.delivery import Refused, Sender, Unavailable

LINES = [b'{"request_id":"r%d","tokens_after":1}' % n for n in range(5)]


def report(accepted, rejected=0, problems=()):
    counts = {"accepted": accepted, "duplicate": 0, "conflict": 0, "rejected": rejected}
    return json_answer(counts | {"problems": problems}, 207 if rejected else 200)


def send(answer, **options):
    with serving(answer) as url, Sender(url, "key", **options) as sender:
        return sender.send(LINES)


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503])
def test_passing_faults_are_tried_again(status):
    answers = [report(5), (status, {}, b"")]
    assert send(lambda *_: answers.pop()).accepted == 5


@pytest.mark.parametrize(
    "answer",
    [(200, {}, b"<h1>Sign in</h1>"), json_answer({}), (204, {}, b""), report(4), report(4, 1)],
    ids=["page", "other JSON", "nothing", "a row short", "an unnamed rejection"],
)
def test_only_a_report_on_every_line_is_an_acknowledgement(answer):
    with pytest.raises(Unavailable, match="not as a Truetally server does"):
        send(lambda *_: answer, patience_seconds=0)


@pytest.mark.parametrize("status", [302, 400, 401, 403, 404])
def test_a_refusal_or_redirect_rejects_no_row_and_is_not_tried_again(status):
    answers = [(status, {"Location": "/login"}, b"")]
    with pytest.raises(Refused) as caught:
        send(lambda *_: answers.pop())
    assert caught.value.status == status


def test_a_batch_is_split_to_fit_and_problems_keep_their_places():
    def answer(path, headers, body):
        ids = [json.loads(line)["request_id"] for line in body.splitlines()]
        if len(ids) > 2:
            return 413, {}, b"<h1>Too large</h1>"
        problems = [{"index": n, "outcome": "rejected"} for n, i in enumerate(ids) if i == "r4"]
        return report(len(ids) - len(problems), len(problems), problems)

    result = send(answer)
    assert (result.accepted, [problem.index for problem in result.problems]) == (4, [4])


def test_retry_after_is_honoured_beyond_the_sender_s_patience():
    waits = []

    def on_retry(cause, wait_seconds):
        waits.append(wait_seconds)
        sender.stop()

    with (
        serving(lambda *_: (429, {"Retry-After": 40}, b"")) as url,
        Sender(url, "key", patience_seconds=0, on_retry=on_retry) as sender,
        pytest.raises(Unavailable, match="stopped"),
    ):
        sender.send(LINES)
    assert 10 < waits[0] < 41


@pytest.mark.parametrize("hanging", [False, True])
def test_patience_runs_out(hanging):
    with (
        silent_port(hanging=hanging) as url,
        Sender(url, "key", patience_seconds=0.2, timeout_seconds=0.1) as sender,
        pytest.raises(Unavailable, match="did not answer"),
    ):
        sender.send(LINES)
