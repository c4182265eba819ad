"""Single sign-on as particular providers do it, by their documents, on a mock."""

import pytest

from EndToEnd.authority.authority_device import Device
from EndToEnd.authority.test_authority_sso import sign_in

ADDRESS = "alice@example.com"


@pytest.fixture
def serve(idle_authority, mock_provider):
    """Starts a server with these options, for a person whose token has these claims."""

    def start(*options, userinfo=None, **claims):
        if userinfo:
            mock_provider.offer_userinfo(userinfo)
        mock_provider.id_token = mock_provider.token(**claims)
        idle_authority.serve(*mock_provider.least_options, *options)
        return idle_authority

    return start


def groups_of(authority, name="alice"):
    [groups] = [user["groups"] for user in authority.json("user", "list")["users"] if user["name"] == name]
    return groups


def test_each_sign_in_has_its_own_proof_key_which_the_device_never_sees(serve, mock_provider):
    authority = serve(sub="alice")
    device = Device(authority)
    invitation = device.invite("alice")
    device.redeem("alice", invitation.ticket).must_be("granted")
    sign_in(authority).must_be("granted")
    verifiers = [form["code_verifier"] for path, form in mock_provider.forms if path == "/token"]
    assert len(set(verifiers)) == 2 and len(verifiers[0]) == 43 and verifiers[0].encode() not in invitation.raw


@pytest.mark.parametrize(
    ("options", "claims", "userinfo", "verdict"),
    [
        ([], {}, {"email": ADDRESS, "email_verified": True}, "granted"),
        ([], {"email": ADDRESS}, {"email": ADDRESS, "email_verified": True}, "granted"),
        ([], {"email": ADDRESS, "xms_edov": True}, {}, "granted"),
        (["--oidc-claim", "upn"], {}, {"upn": ADDRESS}, "granted"),
        ([], {"email": ADDRESS}, {"email": "eve@example.com", "email_verified": True}, "wrongSecret"),
        ([], {"email": ADDRESS}, {"email_verified": True}, "wrongSecret"),
        ([], {"email": ADDRESS, "email_verified": False}, {"email": ADDRESS, "email_verified": True}, "wrongSecret"),
        ([], {}, {"email": ADDRESS, "email_verified": True, "sub": "1002"}, "wrongSecret"),
        (["--oidc-claim", "email"], {"email": ADDRESS}, {"email": ADDRESS, "email_verified": False}, "wrongSecret"),
    ],
)
def test_userinfo_counts_where_the_token_is_silent_and_only_for_its_subject(serve, options, claims, userinfo, verdict):
    sign_in(serve(*options, userinfo={"sub": "1001"} | userinfo, **claims), ADDRESS).must_be(verdict)


def test_signed_userinfo_is_checked_like_a_token(serve, mock_provider):
    claims = {"email": ADDRESS, "email_verified": True}
    authority = serve(userinfo=mock_provider.token(**claims))
    sign_in(authority, ADDRESS).must_be("granted")
    mock_provider.userinfo = mock_provider.userinfo[:-4] + "AAAA"
    sign_in(authority, ADDRESS).must_be("wrongSecret")


def test_an_address_is_one_account_in_any_case(serve):
    authority = serve(email="Alice@Example.com", email_verified=True)
    assert [sign_in(authority, name).must_be("granted").account for name in [ADDRESS.upper(), ADDRESS]] == [ADDRESS] * 2
    authority.put("aLiCe@example.com", "mail", b"secret")
    assert authority.text("record", "ls", ADDRESS) == "mail\n"
    authority.run("user", "disable", ADDRESS.upper())
    assert [device["revoked"] for device in authority.devices().values()] == [True, True]
    sign_in(authority, "Alice@example.com").must_be("refused")


@pytest.mark.parametrize(
    ("claims", "account"),
    [
        ({"email": "\N{KELVIN SIGN}\u0130m@example.com"}, "ki\u0307m@example.com"),
        ({"sub": "Id@Provider"}, "id@provider"),
    ],
)
def test_only_the_ascii_letters_of_an_address_match_in_another_case(serve, claims, account):
    sign_in(serve(email_verified=True, **claims), account).must_be("wrongSecret")


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        ("authorization_declined", "wrongSecret"),
        ("bad_verification_code", "wrongSecret"),
        ("org_internal", "wrongSecret"),
        ("invalid_client", "unavailable"),
    ],
)
def test_the_providers_own_explanation_reaches_the_person_as_text(serve, mock_provider, error, verdict):
    mock_provider.error, mock_provider.description = error, "AADSTS7000218: no secret\x1b[2J" + "x" * 5000
    message = sign_in(serve()).must_be(verdict).message
    assert "AADSTS7000218: no secret" in message and "\x1b" not in message and len(message) < 500


def test_groups_follow_the_claim_at_each_sign_in_and_a_commands_memberships_stay(serve, mock_provider):
    authority = serve("--oidc-groups", "groups", sub="alice", groups=["/eng", "unknown", "/a/ops", "2f1c", 7])
    for name in ["eng", "ops"]:
        authority.add_group(name)
    authority.run("group", "add", "finance", "--claim", "2f1c")
    authority.add_group("by hand", "alice")
    authority.set_group_policy("eng", maxOfflineAge="1h")
    first = sign_in(authority).must_be("granted")
    assert groups_of(authority) == ["by hand", "eng", "finance"] and first.window == 3600

    mock_provider.id_token = mock_provider.token(sub="alice", _claim_names={"groups": "src1"})
    assert "more groups" in sign_in(authority).must_be("wrongSecret").message
    assert groups_of(authority) == ["by hand", "eng", "finance"]

    mock_provider.id_token = mock_provider.token(sub="alice")
    second = sign_in(authority).must_be("granted")
    assert groups_of(authority) == ["by hand"] and second.window > 3600
    assert second.policy_version > first.policy_version


def test_groups_may_be_in_userinfo_alone(serve):
    authority = serve("--oidc-groups", "groups", sub="alice", userinfo={"sub": "alice", "groups": "eng"})
    authority.add_group("eng")
    sign_in(authority).must_be("granted")
    assert groups_of(authority) == ["eng"]


@pytest.mark.parametrize(
    ("options", "status", "verdict"),
    [([], 401, "granted"), ([], 503, "unavailable"), (["--oidc-groups", "groups"], 401, "unavailable")],
)
def test_only_a_refusal_of_userinfo_is_passed_over_and_not_for_groups(serve, mock_provider, options, status, verdict):
    sign_in(serve("--oidc-claim", "email", *options, email=ADDRESS, userinfo=status), ADDRESS).must_be(verdict)
