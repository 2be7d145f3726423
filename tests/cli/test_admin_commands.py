import json
import secrets
import shlex
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.servers import OPERATOR_TOKEN, TRUETALLY, Team, eventually, row
from truetally_cli.main import SECTIONS, main


def runner_for(server):
    def run(line, key=OPERATOR_TOKEN, typed=None, code=0):
        """Standard output, decoded if it is JSON; or standard error when it must fail."""
        settings = {"TRUETALLY_URL": server.url, "TRUETALLY_KEY": key, "COLUMNS": "80"}
        result = CliRunner().invoke(main, shlex.split(line), typed, settings, False)
        assert result.exit_code == code, result.output
        if "--json" in line:
            return json.loads(result.stdout)
        return result.stderr if code else result.stdout

    return run


@pytest.fixture
def run(server):
    return runner_for(server)


@pytest.fixture
def name():
    return f"n-{secrets.token_hex(4)}"


def test_a_plan_is_sold_used_up_and_topped_up(server, run, name):
    assert "1,000" in run(f"plan set {name} --included 1k --per-seat 100 --enforcement hard")
    run(f"team set {name} --plan {name} --seats 2 --timezone asia/kathmandu")
    key = run(f"key create {name} --scope ingest,read").strip()
    run("quota --check", key)
    Team(server, name).send(row(), row(), row(), row(counterfactual_input_tokens=None), key=key)

    shown = run("quota", key)
    assert "█" * 40 + " 100%  exceeded, blocked" in shown
    assert "1,200 saved tokens (coverage 75%, fail-open 0%)" in shown
    assert run("quota --check --json", key, code=1)["allowed"] is False
    assert run("quota --at 2026-01-15 --json", key)["used"] == 0

    for _ in range(2):
        run(f"team top-up {name} 1.5k --id once --note 'Launch week'")
    assert run("quota --check --json", key)["limit"] == 2700
    assert "1,500 saved tokens  Launch week" in run("team top-ups", key)
    assert "Asia/Kathmandu" in run("team show", key)
    assert all(name in run(f"{thing} list") for thing in ("plan", "team"))


def test_tokens_do_not_turn_into_dollars(run, name):
    run(f"plan set {name} --included 5M --member-cap 1M")
    assert run(f"plan set {name} --meter billed_tokens --json")["included"] == 5_000_000
    assert "give included and member_cap again" in run(f"plan set {name} --meter cost_usd", code=2)
    plan = run(f"plan set {name} --meter cost_usd --included 20 --member-cap none --json")
    assert (plan["meter"], plan["included"]) == ("cost_usd", "20")


def test_options_left_out_keep_their_values_and_none_clears(run, name):
    run(f"plan set {name} --meter cost_usd --member-cap 5 --thresholds '90%, 50'")
    plan = run(f"plan set {name} --included '$12.50' --json")
    assert (plan["included"], plan["member_cap"], plan["thresholds"]) == ("12.5", "5", [50, 90])
    run(f"plan set {name} --member-cap none --thresholds none")
    assert run(f"plan show {name} --json") == plan | {"member_cap": None, "thresholds": []}
    run(f"team set {name} --plan {name} --seats 4")
    assert run(f"team cap {name} a/Dev-1 '$2' --json")["cap"] == "2"
    assert "$2.00  (own)" in run(f"team members {name}")
    assert run(f"team cap {name} a/dev-1 none --json")["own_cap"] is False
    team = run(f"team set {name} --no-plan --json")
    assert (team["plan"], team["seats"]) == (None, 4)


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("plan set {0} --included '$5'", 2, "meter is saved_tokens"),
        ("plan set new-{0} --included '$5'", 2, "meter is saved_tokens"),
        ("team top-up {0} '$5'", 2, "meter is saved_tokens"),
        ("team cap {0} dev-1 5usd", 2, "meter is saved_tokens"),
        ("plan set {0} --per-seat 1.500", 2, "--per-seat: '1.500' is ambiguous"),
        ("usage {0} --from 01/02/2027", 2, "not a date"),
        ("quota {0} --at 2027", 2, "not a date"),
        ("quota {0} --at 2027-01-01T09:00", 2, "needs an offset"),
        ("quota --check", 2, "Name a team"),
        ("quota missing-{0}", 4, "no such team"),
        ("plan show missing-{0}", 4, "no such plan"),
        ("team set {0} --plan missing-{0}", 4, "no such plan"),
        ("price set m --input 1 --output 1 --tier 200k", 2, "not a tier"),
        ("price show {0}", 4, "no price"),
        ("key revoke {0} tt_secret", 2, "key itself"),
        ("void {0} --reason why", 2, "Give the request ids"),
    ],
)
def test_mistakes_get_one_line_and_an_exit_code(server, run, line, code, cause):
    (message,) = run(line.format(server.new_team({}).name), code=code).splitlines()
    assert cause in message


def test_the_fleet_comes_fullest_first_and_fits_80_columns(start_server):
    server = start_server()
    none, half = server.new_team(), server.new_team({"included": 801})
    full = server.new_team({"included": 400, "enforcement": "hard"})
    for team in (none, half, full):
        team.send(row())
    run = runner_for(server)
    lines = run("quota").splitlines()
    assert [line.split()[:3] for line in lines[1:4]] == [
        [full.name, "█████", "!100%"],
        [half.name, "██░░░", "49%"],
        [none.name, "-", "-"],
    ]
    assert max(map(len, lines)) <= 80
    assert [quota["team"] for quota in run("quota --limit 1 --json")] == [full.name]


def test_usage_keeps_holes_and_estimates_apart(run, team):
    day = {"ts": "2026-03-05T12:00:00Z"}
    hole = row(member="dev-2", counterfactual_input_tokens=None, **day)
    team.send(row(member="dev-1", **day), row(member="dev-1", estimated=True, **day), hole)
    asked = "usage --from 2026-03-05 --to 2026-03-06"
    lines = [" ".join(line.split()) for line in run(f"{asked} --by member", team.key).splitlines()]
    assert lines[0] == f"{team.name}, 2026-03-05 through 2026-03-05"
    assert lines[-3].startswith("dev-1 1 400 100% 0%")
    assert lines[-2] == "estimated 1 400"
    assert lines[-1].startswith("dev-2 1 not measured 0% 0%")
    assert run(f"{asked} --member dev-2 --json", team.key)["totals"]["saved_tokens"] is None


def test_a_quota_of_holes_alone_is_not_shown_as_zero(run, team):
    team.send(row(counterfactual_input_tokens=None))
    assert "Used       not measured (coverage 0%, fail-open 0%)" in run("quota", team.key)


def test_a_revoked_key_is_refused(run, team):
    key = run(f"key create {team.name} --scope read --member dev-1 --label CI --json")
    assert "operator token" in run("team list", key["key"], code=3)
    run(f"key revoke {team.name} {key['id']}")
    run("quota", key["key"], code=3)
    assert "read as dev-1  CI" in run(f"key list {team.name}")
    assert run(f"audit {team.name} --limit 1 --json")[0]["action"] == "key.revoked"


def test_void_reads_a_file_as_windows_saves_it(run, team, tmp_path):
    team.send(*(row(request_id=request_id) for request_id in "abc"))
    ids = tmp_path / "ids.txt"
    ids.write_bytes(b"a\nb c\n")
    assert "Nothing was voided" in run(f"void {team.name} --file {ids} --reason test", code=2)
    ids.write_bytes(
        b"\xef\xbb\xbfa \r\n\r\n" + b"".join(b"x%d\r\n" % n for n in range(2500)) + b'"b"'
    )
    outcome = run(f"void {team.name} a --file {ids} --reason 'a test' --json", code=4)
    assert (outcome["voided"], len(outcome["not_found"]), team.quota()["used"]) == (2, 2500, 400)
    assert 'reason="a test"' in run("audit", team.key)


def test_problems_name_the_field(run, team):
    assert run("problems --json", team.key) == []
    team.post(row(billed_input_tokens=-1))
    eventually(lambda: "billed_input_tokens: must be" in run("problems", team.key))


def test_an_unknown_model_is_listed_priced_and_applied(run, team):
    model, scope = "lab/new-x:v1", f"--team {team.name}"
    team.send(row(model=model, billed_input_tokens=1_000_000), row())
    assert "price set" in run("price unpriced", team.key)
    run(f"price set {model} {scope} --input '$3' --output 15 --tier 200k:input=6,output=22.5")
    assert "price apply" in run("price unpriced", team.key)
    assert run(f"price apply {scope} --json") == {"priced_rows": 1, "unpriced_rows": 1}
    assert team.quota()["totals"]["cost_usd"] == "6"
    assert "over 200,000 tokens" in run(f"price show {model}", team.key)

    run(f"price set {model} {scope} --input 1 --output 1 --since 2026-01-01")
    assert "1970-01-01, 2026-01-01" in run(f"price delete {model} {scope}", code=2)
    run(f"price delete {model} {scope} --since 1970-01-01")
    assert f"{team.name} since 2026-01-01" in run(f"price list {model} {scope}")
    run(f"price delete {model} {scope}")
    assert run(f"price list {model} {scope} --json") == []


def test_erasing_asks_first(run, team):
    assert "--yes" in run(f"team erase {team.name}", code=2)
    run(f"team erase {team.name}", typed="yes\n", code=1)
    assert team.call("GET").status_code == 200
    run(f"team erase {team.name}", typed=f"{team.name}\n")
    assert team.call("GET").status_code == 404


def test_anonymizing_asks_first(run, team):
    team.send(row(member="dev-1"))
    run(f"team anonymize {team.name} dev-1", typed="\n", code=1)
    assert "dev-1" in run(f"usage {team.name} --by member")
    anonymous = run(f"team anonymize {team.name} dev-1 --yes --json")["id"]
    assert team.usage(group_by="member")["groups"][0]["key"] == {"member": anonymous}


def test_bash_completes_a_subcommand():
    script = f"""PATH={shlex.quote(str(Path(TRUETALLY).parent))}:$PATH
        eval "$(truetally completion bash)"
        COMP_WORDS=(truetally team top) COMP_CWORD=2
        _truetally_completion truetally; echo "${{COMPREPLY[@]}}" """
    completed = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    assert completed.stdout.split() == ["top-up", "top-ups"]


def test_the_manual_lists_every_command():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    names = [name for commands in SECTIONS.values() for name in commands]
    assert [name for name in names if f"| `{name}` |" not in manual] == []


def test_a_quota_says_when_it_counts_only_a_contracts_days(server, run):
    now = datetime.now(UTC)
    contract = {"included": 1000, "charges": {"fee_usd": 1}}
    team = server.new_team(contract, anchor_day=(now - timedelta(days=10)).day)
    assert f"only the contract's days: {now:%Y-%m-%d} through" in run(f"quota {team.name}")
    assert "contract" not in run(f"quota {server.new_team({'included': 1000}).name}")
