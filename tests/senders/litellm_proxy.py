"""The real LiteLLM proxy, in front of a stand-in provider."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.senders.installs import installed
from tests.support.servers import bearer, eventually, free_port

VERSION = "1.108.36"
LIBS = Path(__file__).parents[2] / "libs"
UV = Path(sys.executable).with_name("uv")
# LiteLLM's own teams and keys need its database. Here a caller's key spells out who it is.
AUTHENTICATION = """
from litellm.proxy._types import UserAPIKeyAuth

async def identify(request, api_key):
    team, user = api_key.removeprefix("sk-").split("/")
    team = {"team_id": f"id-of-{team}", "team_alias": team} if team else {}
    return UserAPIKeyAuth(api_key=api_key, user_id="u-1", user_email=user or None, **team)
"""
NO_NETWORK = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_TELEMETRY_DISABLED": "True",
    "LITELLM_MODE": "PRODUCTION",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "NO_PROXY": "127.0.0.1",
}


def _install(folder):
    subprocess.run([UV, "venv", "-q", "--python", sys.executable, folder / "env"], check=True)
    # The client's dependencies are installed, but its code is the checkout's.
    # Without prisma, which LiteLLM's images have, any error on its batch routes becomes a 500.
    packages = [f"litellm[proxy]=={VERSION}", "prisma==0.11.0", "-r", LIBS / "pyproject.toml"]
    command = [UV, "pip", "install", "-q", "--python", folder / "env", *packages]
    subprocess.run(command, check=True, cwd=folder)


def deployment(alias, model, url):
    params = {"model": model, "api_base": url, "api_key": "made-up", "max_retries": 0}
    return {"model_name": alias, "litellm_params": params}


@contextmanager
def proxy(folder, environment, config):
    """Yields an HTTP client for a proxy with this configuration."""
    program = installed(f"litellm-{VERSION}-prisma", _install) / "env/bin/litellm"
    folder.mkdir(exist_ok=True)
    (folder / "who.py").write_text(AUTHENTICATION)
    general = {"custom_auth": "who.identify", "master_key": "sk-made-up-0a1b2c3d4e5f6a7b8c9d"}
    (folder / "config.yaml").write_text(json.dumps(config | {"general_settings": general}))
    port, log = free_port(), folder / "log"
    # Anything that LiteLLM still tries to fetch goes to a closed port on loopback.
    closed = f"http://127.0.0.1:{free_port()}"
    own = {"PYTHONPATH": str(LIBS), "HTTP_PROXY": closed, "HTTPS_PROXY": closed}
    with log.open("wb") as output:
        process = subprocess.Popen(
            [program, "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)],
            cwd=folder,
            env=environment | NO_NETWORK | own,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        url, headers = f"http://127.0.0.1:{port}", bearer("sk-/")
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as http:

            def is_up():
                if process.poll() is not None:
                    raise RuntimeError(f"LiteLLM exited:\n{log.read_text()}")
                return http.get("/health/liveliness").is_success

            eventually(is_up, 300)
            http.proxy_pid = process.pid
            yield http
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
