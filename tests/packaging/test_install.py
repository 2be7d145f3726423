"""Installs the product as users do, outside the checkout, and runs the main job there."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.local.serving import serving
from tests.support.servers import SAMPLES, sample_sum

CHECKOUT = Path(__file__).parents[2]
UV = shutil.which("uv", path=Path(sys.executable).parent) or "uv"


def uv(*arguments, cwd):
    result = subprocess.run([UV, *arguments], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def wheel(folder):
    """Built by way of the source archive, so a file that either leaves out shows."""
    uv("build", "--python", sys.executable, "--out-dir", folder / "dist", CHECKOUT, cwd=folder)
    [built] = (folder / "dist").glob("*.whl")
    return built


def git_url(folder):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("the source is not a git checkout")
    return f"truetally @ git+{CHECKOUT.as_uri().replace('file://', 'file://localhost')}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_fresh_install_runs_the_main_job(source, tmp_path):
    uv("venv", "--python", sys.executable, "env", cwd=tmp_path)
    constraints = shutil.copy(CHECKOUT / "constraints.txt", tmp_path)
    uv("pip", "install", "--python", "env", "-c", constraints, source(tmp_path), cwd=tmp_path)
    ledger = (SAMPLES / "parsec-ledger.jsonl").read_bytes()

    with serving(tmp_path) as serve:
        server = serve(program=tmp_path / "env/bin/truetally", retention_days=36_500)
        server.wait_until_ready()
        answers = [server.request("POST", "/ledger", content=ledger).json() for _ in range(2)]
        assert [(each["accepted"], each["duplicate"]) for each in answers] == [(6, 0), (0, 6)]

        quota = server.request("GET", "/v1/teams/starter/quota?at=2026-12-21T00:00:00Z").json()
        assert quota["used"] == quota["totals"]["saved_tokens"] == 16_800
        assert quota["totals"]["coverage"] == 0.8

        metrics = server.request("GET", "/metrics", secret="metrics-token").text
        assert sample_sum(metrics, "truetally_rows_total", team="starter", state="hole") == 1
        assert sample_sum(metrics, "truetally_fail_open_rows_total", team="starter") == 1
        assert server.stop() == 0
