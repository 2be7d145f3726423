"""The OpenID Connect provider, reached through Authlib: the code flow with PKCE and a nonce."""

import asyncio
import re
import secrets
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration, MismatchingIssuerError
from authlib.integrations.base_client.async_app import AsyncOAuth2Mixin
from authlib.integrations.base_client.async_openid import AsyncOpenIDMixin
from authlib.integrations.httpx_client import AsyncOAuth2Client
from pydantic import BaseModel, Field

from truetally_server.platform.errors import Problem, Unavailable
from truetally_server.platform.settings import OIDC_DISCOVERY_PATH, Settings
from truetally_server.tenants.access_rules import Identity
from truetally_server.tenants.credentials import AuthenticationFailed

TIMEOUT_SECONDS = 10
# For each worker. Anyone can start a sign-in, so this bounds the calls to the provider.
MAX_AT_ONCE = 8
# How long the provider's endpoints and keys are kept. A new key is fetched when it is first seen.
METADATA_SECONDS = 600
CLOCK_LEEWAY_SECONDS = 60
_MAX_NAME_CHARACTERS = 254

_tls_context = cache(httpx2.create_ssl_context)


class Attempt(BaseModel, frozen=True):
    """One trip to the provider and back, with the random values that tie its steps together."""

    redirect_url: str
    # The page to go on to.
    then: str
    expires_at: float
    state: str = Field(default_factory=lambda: secrets.token_hex(16))
    nonce: str = Field(default_factory=secrets.token_urlsafe)
    code_verifier: str = Field(default_factory=secrets.token_urlsafe)


class _Client(AsyncOAuth2Mixin[httpx2.Response], AsyncOpenIDMixin, BaseApp[Any]):
    client_cls = AsyncOAuth2Client


def refused_by_provider(error: str | None) -> AuthenticationFailed:
    """Return the refusal for an OAuth error code. Of the provider's text, only a code is shown."""
    code = error if error and re.fullmatch("[a-z_]{1,40}", error) else "an unknown error"
    return AuthenticationFailed("sign_on_refused", f"The sign-in was refused, with {code}.")


class IdentityProvider:
    """One worker's client of the provider. It makes no call until someone signs in."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._slots = asyncio.Semaphore(MAX_AT_ONCE)
        self._client: _Client | None = None
        self._renew_at = 0.0

    async def authorization_url(self, attempt: Attempt, *, ask_again: bool) -> str:
        """Return where to send the browser. `ask_again` lets the person pick another account."""
        async with self._calling() as client:
            created = await client.create_authorization_url(
                attempt.redirect_url,
                state=attempt.state,
                nonce=attempt.nonce,
                code_verifier=attempt.code_verifier,
                prompt="login" if ask_again else None,
            )
        return str(created["url"])

    async def identify(self, attempt: Attempt, code: str) -> Identity:
        """Exchange a code for an ID token, check that, and return whom it names."""
        groups_claim = self._settings.oidc_groups_claim
        async with self._calling() as client:
            token = await client.fetch_access_token(
                attempt.redirect_url, code=code, code_verifier=attempt.code_verifier
            )
            claims = await client.parse_id_token(token, attempt.nonce, leeway=CLOCK_LEEWAY_SECONDS)
            if claims is None:
                raise refused_by_provider("no_id_token")
            further: Mapping[str, Any] = {}
            # Many providers keep an ID token short, and give the rest only when asked.
            is_whole = {"email_verified", groups_claim} <= claims.keys()
            if not is_whole and "userinfo_endpoint" in client.server_metadata:
                # Authlib checks that both are about the same person.
                further = await client.userinfo(token={**token, "userinfo": claims})
        # An address and the word that it is verified must come from the same answer.
        email = _verified_email(claims if "email_verified" in claims else further)
        both = {**further, **claims}
        groups = both.get(groups_claim)
        groups = groups if isinstance(groups, list) else [groups]
        return Identity(
            issuer=str(self._settings.oidc_issuer),
            name=email or _unverified_name(both),
            email=email,
            groups=frozenset(group for group in groups if isinstance(group, str)),
            claimed_addresses=frozenset(
                both[name]
                for name in ("email", "preferred_username")
                if _is_address(both.get(name))
            ),
        )

    @asynccontextmanager
    async def _calling(self) -> AsyncIterator[_Client]:
        """Lend the client, with a deadline, and turn its errors into problems."""
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS), self._slots:
                if self._client is None or time.monotonic() > self._renew_at:
                    self._client = await self._discover()
                    self._renew_at = time.monotonic() + METADATA_SECONDS
                yield self._client
        except MismatchingIssuerError:
            raise _unavailable("it names another issuer than TRUETALLY_OIDC_ISSUER") from None
        except AuthlibBaseError as error:
            raise refused_by_provider(error.error) from None
        except httpx2.HTTPStatusError as error:
            raise _unavailable(f"it answered {error.response.status_code}") from None
        except (httpx2.HTTPError, TimeoutError) as error:
            is_certificate = "CERTIFICATE_VERIFY_FAILED" in str(error)
            cause = "its certificate is not trusted" if is_certificate else "it did not answer"
            raise _unavailable(cause) from None
        except (ValueError, RuntimeError):
            raise _unavailable("its answer is not OpenID Connect") from None

    async def _discover(self) -> _Client:
        settings = self._settings
        client = _Client(
            FrameworkIntegration("oidc"),
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret,
            server_metadata_url=f"{settings.oidc_issuer}{OIDC_DISCOVERY_PATH}",
            client_kwargs={
                "scope": settings.oidc_scopes,
                "code_challenge_method": "S256",
                # Loading the certificates would stall the event loop on every call.
                "verify": await asyncio.to_thread(_tls_context),
                "timeout": TIMEOUT_SECONDS,
            },
        )
        methods = (await client.load_server_metadata()).get("token_endpoint_auth_methods_supported")
        if settings.oidc_client_secret and methods and "client_secret_basic" not in methods:
            client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
        return client


def _unavailable(cause: str) -> Problem:
    return Unavailable("provider_unavailable", f"The identity provider cannot be used: {cause}.")


def _verified_email(claims: Mapping[str, Any]) -> str | None:
    email, verified = claims.get("email"), claims.get("email_verified")
    # Some providers send the word in place of the boolean.
    return email if (verified is True or verified == "true") and _is_address(email) else None


def _is_address(claim: object) -> bool:
    if not isinstance(claim, str):
        return False
    return "@" in claim and claim.isprintable() and len(claim) <= _MAX_NAME_CHARACTERS


def _unverified_name(claims: Mapping[str, Any]) -> str:
    """Return a name that ends in the provider's id, since the person may have chosen the rest."""
    chosen = str(claims.get("preferred_username") or claims.get("email") or "someone")
    name = f"{chosen[:100]} ({str(claims['sub'])[:_MAX_NAME_CHARACTERS]})"
    return "".join(filter(str.isprintable, name))
