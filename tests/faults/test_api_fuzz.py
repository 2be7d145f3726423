"""schemathesis over the OpenAPI document."""

import json
import os
import subprocess
from pathlib import Path

from tests.faults.soak import SOAK
from tests.support.servers import OPERATOR_TOKEN, TRUETALLY, assert_no_exception, bearer, row

WEBHOOK_PATHS = ("/v1/teams/{team}/webhooks", "/v1/webhooks")
CONFIG = """
seed = 8
headers = {{ Authorization = "Bearer {operator}" }}
parameters = {{ "path.team" = "{team}", "path.plan" = "{team}" }}

[generation]
database = "none"

[phases.coverage]
unexpected-methods = []

# Another team's key, since the first team's may be revoked by a generated request.
[[operations]]
include-operation-id = [
    "post_events", "post_ledger", "post_logs", "post_traces", "post_metrics", "take_hold",
    "check_succession", "report_unchecked_calls",
]
headers = {{ Authorization = "Bearer {key}" }}
parameters = {{ "path.team" = "{sender}" }}

[[operations]]
include-operation-id = "erase_team"
parameters = {{ "path.team" = "{doomed}" }}
"""


def test_no_generated_request_causes_a_500(under_load, tmp_path):
    load = under_load()
    (server,) = load.servers
    team = server.new_team(plan={"meter": "saved_tokens", "included": 1000})
    team.send(row(member="dev-1", model="gpt-5"), row(model="unpriced"))
    sender = server.new_team(plan={"included": 1000, "enforcement": "hard"})
    names = {"team": team.name, "sender": sender.name, "key": sender.key}
    names["doomed"] = server.new_team().name
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(operator=OPERATOR_TOKEN, **names))
    # The server would resolve and dial whatever URLs were generated for these.
    paths = server.http.get("/openapi.json").json()["paths"]
    dialling = [paths[path]["post"]["operationId"] for path in WEBHOOK_PATHS]
    audited = team.ok("GET", "/audit")
    done = subprocess.run(
        [
            Path(TRUETALLY).with_name("schemathesis"),
            *("run", f"{server.url}/openapi.json", "--checks=not_a_server_error"),
            f"--phases=examples,fuzzing{',coverage' if SOAK else ''}",
            f"--max-examples={60 if SOAK else 5}",
            # A repricing works for 10 s before it answers.
            "--request-timeout=60",
            "--suppress-health-check=all",
            *(f"--exclude-operation-id={name}" for name in dialling),
        ],
        cwd=tmp_path,
        env=os.environ | {"no_proxy": "*"},
        capture_output=True,
        text=True,
    )
    print(done.stdout)
    assert done.returncode == 0, done.stdout + done.stderr + server.log
    assert team.ok("GET", "/audit") != audited, "no generated change reached the team"
    assert "Authentication failed" not in done.stdout, "a route was never reached"

    malformed = ["", "http://", "http://[::1", "http://127.0.0.1:99999/", "\0", 7]
    malformed += ["ftp://127.0.0.1/", "http://127.0.0.1/\ud800", "http://127.0.0.1/" + "x" * 9000]
    for path in (each.format(team=team.name) for each in WEBHOOK_PATHS):
        for url in [*malformed, server.url]:
            body = json.dumps({"url": url})
            answer = server.http.post(path, content=body, headers=bearer(OPERATOR_TOKEN))
            assert answer.status_code in (400, 422), url
    load.prove()
    assert_no_exception(server.log)
