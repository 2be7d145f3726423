"""Install senders into `.tools/senders`, and run them apart from this machine's settings."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from tests.support.programs import TOOLS

SENDERS = TOOLS / "senders"


def installed(name, install):
    """The folder that `install(folder)` has filled, once. Put the version in `name`."""
    SENDERS.mkdir(parents=True, exist_ok=True)
    folder = SENDERS / name
    with FileLock(SENDERS / f"{name}.lock"):
        if not (folder / ".installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / ".installed").touch()
    return folder


def python_packages(*packages):
    """An `install` that makes the folder an environment with these packages."""

    def install(folder):
        uv, python = Path(sys.executable).with_name("uv"), folder / "bin/python"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        subprocess.run([uv, "pip", "install", "--python", python, *packages], check=True)

    return install


def bare_environment(home):
    home.mkdir(parents=True, exist_ok=True)
    return {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
