from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetally_cli.connection import connect
from truetally_server.platform.encryption import Cipher, WrongSecretKey
from truetally_server.platform.errors import StartupError
from truetally_server.platform.secret_values import UnusableSecret
from truetally_server.platform.settings import Settings

SECRETS = {
    "database_url": "postgresql://user:pässword@127.0.0.1:9/never",
    "redis_url": "redis://:password@127.0.0.1:9",
    "operator_token": "o" * 32,
    "metrics_token": "m" * 32,
    "secret_key": "ab" * 32,
    "signing_key": "cd" * 32,
    "stripe_key": "sk_test_1",
    "oidc_client_secret": "hunter2",
    "oidc_access": "zoë@example.com=owner",
}
KEY = bytes(range(224, 256))


@pytest.fixture(autouse=True)
def no_secrets(monkeypatch):
    for name in (*SECRETS, "key"):
        monkeypatch.delenv(f"TRUETALLY_{name.upper()}", raising=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["", "\n", " \r\n\r\n"])
def test_every_secret_comes_from_a_file_as_editors_save_it(monkeypatch, tmp_path, encoding, ending):
    for name, secret in SECRETS.items():
        (tmp_path / name).write_bytes((secret + ending).encode(encoding))
        monkeypatch.setenv(f"TRUETALLY_{name.upper()}_FILE", str(tmp_path / name))
        # Compose files pass on an unset variable as an empty one.
        monkeypatch.setenv(f"TRUETALLY_{name.upper()}", "")
    settings = Settings(oidc_issuer="https://login.example", oidc_client_id="id")
    assert {name: getattr(settings, name) for name in SECRETS} == SECRETS
    assert settings.production_faults() == []
    assert not any(secret in repr(settings) for secret in SECRETS.values())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read: No such file"),
        (b"\xef\xbb\xbf\r\n", "is empty"),
        (b"hunter2 \xe4\xff", "is not text"),
        (b"hunter2 " * 10_000, "is over 65,536 bytes"),
    ],
    ids=["missing", "empty", "binary", "large"],
)
def test_an_unusable_file_is_refused_with_the_cause(monkeypatch, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "hunter2").write_bytes(content)
    monkeypatch.setenv("TRUETALLY_DATABASE_URL_FILE", str(tmp_path / "hunter2"))
    with pytest.raises(UnusableSecret, match=f"TRUETALLY_DATABASE_URL_FILE names {cause}") as error:
        Settings()
    assert "hunter2" not in str(error.value)


def test_a_variable_beside_its_file_is_refused(monkeypatch):
    monkeypatch.setenv("TRUETALLY_METRICS_TOKEN", "one")
    monkeypatch.setenv("TRUETALLY_METRICS_TOKEN_FILE", "other")
    with pytest.raises(UnusableSecret, match="Unset one of them"):
        Settings()


@pytest.mark.parametrize("text", ["new,old", " new , old, ", "new\r\nold\r\n"])
def test_tokens_are_listed_and_the_command_line_sends_the_first(monkeypatch, tmp_path, text):
    (tmp_path / "tokens").write_bytes(text.encode())
    monkeypatch.setenv("TRUETALLY_OPERATOR_TOKEN_FILE", str(tmp_path / "tokens"))
    assert Settings().operator_tokens == ["new", "old"]
    assert connect("http://127.0.0.1:9", None).key == "new"


@given(st.text())
def test_a_value_decrypts_only_with_its_key_and_in_its_place(text):
    stored = Cipher(KEY.hex()).encrypt(text, "here")
    assert stored != Cipher(KEY.hex()).encrypt(text, "here")
    assert Cipher(f"{'00' * 32},{b64encode(KEY).decode()}").decrypt(stored, "here") == text
    for key, place in (("00" * 32, "here"), (KEY.hex(), "there")):
        with pytest.raises(WrongSecretKey):
            Cipher(key).decrypt(stored, place)


@pytest.mark.parametrize("key", ["ab" * 16, "ab" * 33, "é" * 64, f"{'ab' * 32},hunter2"])
def test_a_malformed_secret_key_is_refused(key):
    with pytest.raises(StartupError, match=r"must be 32 bytes.*openssl rand -hex 32"):
        Cipher(key)
