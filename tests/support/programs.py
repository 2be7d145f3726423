"""Programs that tests and benchmarks need: the machine's own, else Debian's packages."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

from truetally_cli.local import conda

TOOLS = Path(__file__).parents[2] / ".tools"
# Each program's package, in order of preference: newer Debian ships promtool by itself.
PACKAGES = {
    "prometheus": ["prometheus"],
    "promtool": ["promtool", "prometheus"],
    "pgbouncer": ["pgbouncer"],
    "wrk": ["wrk"],
    "curl": ["curl"],
    "faketime": ["faketime"],
    "chromium": ["chromium"],
}
SERVICE_POLICY = Path("/usr/sbin/policy-rc.d")


def program(name: str) -> Path:
    """Skips the calling test where the program cannot be had."""
    TOOLS.mkdir(exist_ok=True)
    with FileLock(TOOLS / "lock"):
        if not _find(name):
            if not shutil.which("apt-get"):
                pytest.skip(f"{name} is not on PATH, and there is no apt-get to fetch it")
            try:
                (_install if os.geteuid() == 0 else _unpack)(name)
            except subprocess.CalledProcessError as error:
                pytest.skip(f"could not fetch {name}: {error.stderr.strip()[-400:]}")
        return _find(name) or pytest.skip(f"Debian's package did not provide {name}")


def node() -> Path:
    """Node.js from conda-forge, as local mode gets PostgreSQL. Debian's is too old."""
    return conda.installed("nodejs", 24) / "node"


def _find(name):
    folders = [*os.get_exec_path(), "/usr/sbin", str(TOOLS / "bin")]
    found = shutil.which(name, path=os.pathsep.join(folders))
    return Path(found) if found else None


def _run(*command, cwd=None):
    env = os.environ | {"DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C"}
    options = {"check": True, "capture_output": True, "text": True, "stdin": subprocess.DEVNULL}
    return subprocess.run(command, cwd=cwd, env=env, **options).stdout


def _package(name, *apt_options):
    for package in PACKAGES[name]:
        if re.search(r"Candidate: \d", _run("apt-cache", *apt_options, "policy", package)):
            return package
    pytest.skip(f"{name} is not on PATH, and apt has no package for it")


def _install(name):
    apt = ["apt-get", "-y", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300"]
    _run(*apt, "update")
    package = _package(name)
    # Debian starts a package's service unless this script says no.
    needs_policy = not SERVICE_POLICY.exists()
    if needs_policy:
        SERVICE_POLICY.write_text("#!/bin/sh\nexit 101\n")
        SERVICE_POLICY.chmod(0o755)
    try:
        _run(*apt, "install", package)
    finally:
        if needs_policy:
            SERVICE_POLICY.unlink()


def _unpack(name):
    """Without root: the package and the libraries that the machine lacks go into .tools/."""
    lists, root = TOOLS / "lists", TOOLS / "root"
    (lists / "partial").mkdir(parents=True, exist_ok=True)
    options = ["-o", f"Dir::State::Lists={lists}", "-o", f"Dir::Cache={TOOLS / 'cache'}"]
    _run("apt-get", *options, "update")
    package = _package(name, *options)
    plan = _run("apt-get", *options, "--simulate", "--no-install-recommends", "install", package)
    with tempfile.TemporaryDirectory() as downloads:
        needed = re.findall(r"^Inst (\S+)", plan, re.MULTILINE)
        _run("apt-get", *options, "download", package, *needed, cwd=downloads)
        for archive in Path(downloads).glob("*.deb"):
            _run("dpkg", "-x", archive, root)
    # Chromium's own launcher has system paths built in, so its real binary comes first.
    for folder in ("usr/lib/chromium", "usr/bin", "usr/sbin"):
        if (root / folder / name).exists():
            _write_launcher(root / folder / name, root)
            break


def _write_launcher(binary, root):
    folders = {str(library.parent) for library in root.rglob("lib*.so*")}
    libraries = shlex.quote(os.pathsep.join(sorted(folders)))
    launcher = TOOLS / "bin" / binary.name
    launcher.parent.mkdir(exist_ok=True)
    launcher.write_text(
        f'#!/bin/sh\nLD_LIBRARY_PATH={libraries} exec {shlex.quote(str(binary))} "$@"\n'
    )
    launcher.chmod(0o755)
