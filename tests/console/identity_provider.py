"""A real OpenID Connect provider on loopback: npm's `oidc-provider`."""

import json
import subprocess
import time
from pathlib import Path

import httpx
from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.senders.stock_tools import npm_package
from tests.support.programs import node
from tests.support.servers import eventually, free_port, is_listening

CLIENT_ID = "truetally"
# Its punctuation must survive the encoding of HTTP Basic.
CLIENT_SECRET = "a+secret/with=punctuation:%41"
ACCESS = """
# The first rule that matches counts.
Ana@example.com = owner, group:CN=Finance,OU=Groups=viewer
group:leads=admin:acme
flo@example.com=member:acme/Dev-1
gus@example.com=admin:gone
*@acme.example=member:acme
"""


def account(email, *groups, verified=True):
    return {"email": email, "email_verified": verified, "groups": groups}


ACCOUNTS = {
    "ana": account("ana@example.com", "leads"),
    "bo": account("bo@example.com", "CN=Finance,OU=Groups"),
    "cy": account("cy@acme.example", "others", "leads"),
    "di": account("Di@acme.example", verified="true"),
    "ed": account("ana@example.com", "leads", verified=False),
    "flo": account("flo@example.com"),
    "gus": account("gus@example.com"),
    "unverified": account("ana@example.com", verified=False),
    "stranger": account("<b>zed</b>@example.com", "others"),
}


def new_key():
    return RSAKey.generate_key(2048, {"kid": "the-key"})


class IdentityProvider:
    def __init__(self):
        self._port = free_port()
        # To a browser this is another site than 127.0.0.1, as a real provider is.
        self.url = f"http://localhost:{self._port}"
        self.key = new_key()
        self.settings = {
            "oidc_issuer": self.url,
            "oidc_client_id": CLIENT_ID,
            "oidc_client_secret": CLIENT_SECRET,
            "oidc_access": ACCESS,
            "oidc_scopes": "email profile",
        }

    def start(self, *console_urls):
        redirects = {"redirect_uris": [f"{url}/sign-on/callback" for url in console_urls]}
        clients = [
            {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, **redirects},
            {"client_id": "second", "client_secret": "a-second-secret", **redirects},
            {"client_id": "public", "token_endpoint_auth_method": "none", **redirects},
        ]
        key = self.key.as_dict(private=True)
        options = {"issuer": self.url, "clients": clients, "key": key, "accounts": ACCOUNTS}
        script, modules = Path(__file__).with_suffix(".mjs"), npm_package("oidc-provider", "9.16.1")
        self._process = subprocess.Popen([node(), script, modules, json.dumps(options)])
        eventually(lambda: is_listening(self._port) or self._process.poll() is not None, 120)
        assert self._process.poll() is None
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def answer_next_with(self, **fields):
        """Override fields in the token endpoint's next answer. Return its last real answer."""
        return httpx.post(f"{self.url}/control", json=fields or 0, trust_env=False).json()

    def id_token(self, expected_nonce, /, key=None, **changes):
        """An ID token for ana, as the provider would sign it unless something is changed."""
        now = int(time.time())
        claims = {"iss": self.url, "sub": "ana", "aud": CLIENT_ID, "iat": now, "exp": now + 300}
        claims |= {"nonce": expected_nonce, **ACCOUNTS["ana"], **changes}
        given = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode({"alg": "RS256", "kid": "the-key"}, given, key or self.key)
