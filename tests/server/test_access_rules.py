import pytest
from pydantic import ValidationError

from truetally_server.platform.errors import StartupError
from truetally_server.platform.settings import Settings
from truetally_server.tenants.access_rules import AccessRules, Identity

ISSUER = "https://login.example"
WHOLE = {"oidc_issuer": ISSUER, "oidc_client_id": "id", "oidc_access": "a@b.example=owner"}


def role(rules, email=None, *groups, **more):
    identity = Identity(issuer=ISSUER, name="", email=email, groups=groups, **more)
    grant = AccessRules(Settings(**WHOLE | {"oidc_access": rules})).grant_for(identity)
    return grant and grant.role


@pytest.mark.parametrize(
    ("email", "expected"),
    [
        ("KIM@corp.example", "owner"),
        ("\N{KELVIN SIGN}im@corp.example", "viewer"),
        ("kim@corp.example.evil.example", None),
        ("kim@sub.corp.example", None),
        ("kim@evilcorp.example", None),
        ('"kim@corp.example"@evil.example', None),
        (None, None),
    ],
)
def test_an_address_matches_itself_or_its_exact_domain(email, expected):
    assert role("kim@corp.example=owner,*@Corp.example=viewer,", email) == expected


def test_none_shuts_out_someone_whom_a_later_rule_matches():
    rules = "kim@corp.example=none,group:ops=owner"
    assert [role(rules, f"{name}@corp.example", "ops") for name in ("kim", "lee")] == [
        None,
        "owner",
    ]


def test_an_unverified_address_can_only_shut_out():
    claimed = {"claimed_addresses": ["Kim@corp.example"]}
    assert role("kim@corp.example=none,group:ops=owner", None, "ops", **claimed) is None
    assert role("kim@corp.example=owner,group:ops=viewer", None, "ops", **claimed) == "viewer"


def test_a_member_with_no_name_does_not_go_on_to_a_later_rule():
    rules = "group:contractors=member:acme,group:staff=owner"
    assert role(rules, None, "contractors", "staff") is None


def test_a_group_matches_exactly_and_a_member_needs_a_name():
    rules = "group:All staff=member:acme\r\n\r\ngroup:ops@corp.example=viewer"
    assert role(rules, "kim@corp.example", "All staff") == "member"
    assert role(rules, None, "All staff") is None
    assert role(rules, "ops@corp.example", "all staff") is None
    assert role(rules, None, "ops@corp.example") == "viewer"


@pytest.mark.parametrize(
    "rules",
    [
        "kim@corp.example",
        "kim=owner",
        "*=owner",
        "*@*=owner",
        "k*@corp.example=owner",
        "group:=owner",
        "kim@corp.example=root",
        "kim@corp.example=admin",
        "kim@corp.example=owner:acme",
        "kim@corp.example=admin:acme/kim",
        "kim@corp.example=admin:two words",
        "group:a=viewer; group:b=owner",
        "group:a=viewer group:b=owner",
        "group:a=member:acme/kim; group:b=owner",
    ],
)
def test_a_malformed_rule_is_refused_with_the_right_form(rules):
    with pytest.raises(StartupError, match="Write WHO=ROLE"):
        role(rules)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"oidc_access": None}, "also needs TRUETALLY_OIDC_ACCESS"),
        ({"oidc_issuer": "http://login.example"}, "must start with https://"),
        ({"oidc_issuer": "http://localhost.example"}, "must start with https://"),
        ({"oidc_redirect_url": "https://tally.example"}, "must end in /sign-on/callback"),
    ],
)
def test_incomplete_or_unsafe_settings_are_refused(changed, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings(**WHOLE | changed)


@pytest.mark.parametrize("ending", ["/", "/.well-known/openid-configuration"])
def test_the_issuer_is_taken_as_providers_show_it(ending):
    assert Settings(**WHOLE | {"oidc_issuer": ISSUER + ending}).oidc_issuer == ISSUER
