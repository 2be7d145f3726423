"""The server's settings, from `TRUETALLY_*` variables."""

import re
from typing import Any, Self

from pydantic import Field, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from truetally_server.platform.encryption import HOW_TO_MAKE, Cipher
from truetally_server.platform.secret_values import secret_from_environment, split_secrets

# Where genai-prices publishes its list. A test keeps it equal to the library's own constant.
DEFAULT_PRICE_LIST_URL = "https://genai-prices.pydantic.dev/v1/prices"
MIN_TOKEN_CHARACTERS = 32
OIDC_DISCOVERY_PATH = "/.well-known/openid-configuration"
OIDC_CALLBACK_PATH = "/sign-on/callback"


class Settings(BaseSettings):
    """A field with `repr=False` is a secret, which may also come from a file."""

    model_config = SettingsConfigDict(
        env_prefix="TRUETALLY_", env_ignore_empty=True, hide_input_in_errors=True
    )

    database_url: str | None = Field(None, repr=False)
    redis_url: str | None = Field(None, repr=False)
    operator_token: str | None = Field(None, repr=False)
    metrics_token: str | None = Field(None, repr=False)
    secret_key: str | None = Field(None, repr=False)
    signing_key: str | None = Field(None, repr=False)
    stripe_key: str | None = Field(None, repr=False)
    stripe_url: str = "https://api.stripe.com"

    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = Field(None, repr=False)
    # It holds people's addresses, and a long list is easier to keep in a file.
    oidc_access: str | None = Field(None, repr=False)
    oidc_scopes: str = "openid email profile"
    oidc_groups_claim: str = "groups"
    # Unset, it is made from the address by which the browser came.
    oidc_redirect_url: str | None = None

    rate_limit_rows_per_minute: int = Field(1_000_000, ge=1)
    retention_days: int = Field(400, ge=1, le=36_500)
    max_members: int = Field(100_000, ge=1)
    close_grace_hours: float = Field(72, ge=0, le=8760)
    # For each worker. Rows past it are answered with 503.
    queue_rows: int = Field(30_000, ge=1)
    database_connections: int = Field(8, ge=2)
    database_timeout_seconds: float = Field(10, gt=0)
    # Unset, they are used unless a pooler such as PgBouncer is found in front of Postgres.
    prepared_statements: bool | None = None
    request_timeout_seconds: float = Field(30, gt=0)
    webhooks_allow_private: bool = False
    metrics_max_teams: int = Field(10_000, ge=0)
    price_list_url: str = Field(DEFAULT_PRICE_LIST_URL, repr=False)

    @property
    def operator_tokens(self) -> list[str]:
        return split_secrets(self.operator_token)

    @property
    def metrics_tokens(self) -> list[str]:
        return split_secrets(self.metrics_token)

    @property
    def cipher(self) -> Cipher:
        """The secret key, ready for use. One that is missing or malformed raises `StartupError`."""
        return Cipher(self.secret_key)

    def production_faults(self) -> list[str]:
        """Return a sentence for each secret that is missing or too weak beside a database URL."""
        faults = []
        if not self.operator_tokens:
            faults.append("TRUETALLY_OPERATOR_TOKEN is not set.")
        for name, tokens in (("OPERATOR", self.operator_tokens), ("METRICS", self.metrics_tokens)):
            if any(len(token) < MIN_TOKEN_CHARACTERS for token in tokens):
                faults.append(
                    f"TRUETALLY_{name}_TOKEN has a token of under {MIN_TOKEN_CHARACTERS} "
                    "characters (a comma separates tokens)."
                )
        if not split_secrets(self.secret_key):
            faults.append(
                "TRUETALLY_SECRET_KEY is not set. It encrypts the secrets in the database, so keep "
                "a copy apart from your backups."
            )
        if faults:
            faults.append(f"Give every replica the same secrets; {HOW_TO_MAKE}.")
        return faults

    @model_validator(mode="before")
    @classmethod
    def _read_secret_files(cls, given: dict[str, Any]) -> dict[str, Any]:
        found = {
            name: secret_from_environment(f"TRUETALLY_{name.upper()}")
            for name, field in cls.model_fields.items()
            if not field.repr
        }
        return {name: secret for name, secret in found.items() if secret} | given

    @field_validator("price_list_url")
    @classmethod
    def _require_address_or_off(cls, url: str) -> str:
        if url.lower() == "off":
            return "off"
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError("must be an http or https address, or off")
        return url

    @field_validator("stripe_key")
    @classmethod
    def _check_stripe_key(cls, key: str | None) -> str | None:
        if key is not None and not re.fullmatch(r"[sr]k_(live|test)_\w+", key.strip(), re.ASCII):
            raise ValueError(
                "must be a secret or restricted key, such as sk_live_... or rk_test_..."
            )
        return key and key.strip()

    @field_validator("stripe_url", "oidc_issuer", "oidc_redirect_url")
    @classmethod
    def _require_tls(cls, url: str | None) -> str | None:
        # Secrets go to these addresses, and must never leave this machine unencrypted.
        if url and not re.fullmatch(
            r"https://\S+|http://(127\.0\.0\.1|localhost)(:\d+)?(/\S*)?", url
        ):
            raise ValueError("must start with https://, or be http://127.0.0.1:PORT")
        return url and url.rstrip("/")

    @field_validator("oidc_issuer")
    @classmethod
    def _accept_discovery_url(cls, url: str | None) -> str | None:
        return url and url.removesuffix(OIDC_DISCOVERY_PATH)

    @field_validator("oidc_redirect_url")
    @classmethod
    def _require_callback_path(cls, url: str | None) -> str | None:
        if url and not url.endswith(OIDC_CALLBACK_PATH):
            raise ValueError(f"must end in {OIDC_CALLBACK_PATH}")
        return url

    @field_validator("oidc_scopes")
    @classmethod
    def _add_openid_scope(cls, scopes: str) -> str:
        return " ".join(dict.fromkeys(["openid", *scopes.replace(",", " ").split()]))

    @model_validator(mode="after")
    def _require_whole_sign_on(self) -> Self:
        needed = ("oidc_issuer", "oidc_client_id", "oidc_access")
        missing = [f"TRUETALLY_{name.upper()}" for name in needed if not getattr(self, name)]
        if missing and (len(missing) < len(needed) or self.oidc_client_secret):
            raise ValueError(f"Single sign-on also needs {' and '.join(missing)}.")
        return self
