"""The real server and client of release 0.1.0, installed from this repository's history."""

import json
import subprocess
import sys
from pathlib import Path

from tests.support.programs import TOOLS
from tests.support.servers import Server, clean_environment

COMMIT = "5c23552"
FOLDER = TOOLS / f"release-{COMMIT}"
PYTHON, TRUETALLY = (str(FOLDER / ".venv" / "bin" / name) for name in ("python", "truetally"))
MEMBER = "old-client"
_GIT = ["git", "-C", Path(__file__).parents[2]]
# It records 100 rows a second until its input ends, and then ships what is left.
_SENDER = """
import json, select, sys, truetally
client = truetally.Client(vocabulary=None, member=sys.argv[1], model="gpt-5")
rows = saved = 0
while not select.select([sys.stdin], [], [], 0.01)[0]:
    saving = rows % 977
    client.record(counterfactual_input_tokens=600 + saving, billed_input_tokens=600)
    rows, saved = rows + 1, saved + saving
assert client.flush(600), client.stats()
print(json.dumps({"rows": rows, "saved": saved}))
"""


def is_in_history():
    return not subprocess.run([*_GIT, "cat-file", "-e", COMMIT], capture_output=True).returncode


def install():
    """Install the release with the dependencies that it pinned, unless that is done."""
    if Path(TRUETALLY).exists():
        return
    FOLDER.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output([*_GIT, "archive", COMMIT])
    subprocess.run(["tar", "-x"], input=archive, cwd=FOLDER, check=True)
    uv = [Path(sys.executable).with_name("uv"), "--quiet"]
    subprocess.run([*uv, "venv", "--clear", "--python", sys.executable], cwd=FOLDER, check=True)
    packages = ["--python", PYTHON, "--compile-bytecode", "-c", "constraints.txt", "."]
    subprocess.run([*uv, "pip", "install", *packages], cwd=FOLDER, check=True)


class OldServer(Server):
    program = TRUETALLY


class OldClient:
    """A process that keeps recording rows for a team, and ships them to one address."""

    def __init__(self, url, key, home):
        self.settings = {"url": url, "key": key, "home": home}
        self._process = subprocess.Popen(
            [PYTHON, "-c", _SENDER, MEMBER],
            env=clean_environment(**self.settings),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def finish(self):
        """Return how many rows it recorded and what they saved, once all are shipped."""
        output, _ = self._process.communicate()
        assert self._process.returncode == 0
        return json.loads(output)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
