import json

import pytest
from click.testing import CliRunner

from truetally_cli.main import main


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "src/.git").mkdir(parents=True)
    (tmp_path / "src/.git/index").write_text("hidden" * 100)
    (tmp_path / "src/a.py").write_text(" word" * 800)
    (tmp_path / "src/b.py").write_text(" word" * 200)
    result = {"status": "ok", "summary": " word" * 80}
    (tmp_path / "result.json").write_text(json.dumps(result), "utf-8-sig")


def count(arguments, **options):
    return CliRunner().invoke(main, ["count", *arguments.split()], **options)


@pytest.mark.parametrize(
    "before", ["src/a.py src/b.py", "src/a.py --before src/b.py", "src", "src ./src/a.py"]
)
def test_the_estimate_is_broken_down_by_key(before):
    report = json.loads(count(f"--before {before} --after result.json --json").stdout)
    assert (report["files"], report["verified"], report["gap"]) == (2, None, None)
    assert report["estimate"] == {
        "tokens_before": 1250,
        "tokens_after": 108,
        "saved_tokens": 1142,
        "saved_ratio": 1142 / 1250,
        "by_key": {"summary": 101, "status": 1},
    }


def test_the_estimate_reads_only_sizes(tmp_path):
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(2**40)
    report = json.loads(count("--before sparse --after result.json --json").stdout)
    assert report["estimate"]["tokens_before"] == 2**38


def test_verify_adds_the_tokenizer_s_figures_and_the_gap():
    arguments = "--before src --after - --verify"
    report = json.loads(count(f"{arguments} --json", input=" word" * 100).stdout)
    assert (report["verified"]["saved_tokens"], report["gap"]["saved_tokens"]) == (900, 0.25)
    panel = " ".join(count(arguments, input=" word" * 100).stdout.split())
    assert "Saved 1,125 900 +25.0%" in panel


def test_a_larger_result_is_a_loss():
    assert "-750" in count("--before src/b.py --after src/a.py").stdout


def test_keys_stay_text():
    result = count("--before src --after -", input=json.dumps({"[bold]\x1b[2J": 1}))
    assert "[bold]\\x1b[2J" in result.stdout


def test_a_missing_file_is_named():
    result = count("--before src/a.py gone.py --after result.json")
    assert (result.exit_code, "gone.py" in result.stderr) == (2, True)
