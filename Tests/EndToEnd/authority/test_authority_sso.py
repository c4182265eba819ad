"""Signing in through an identity provider."""

import time

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from EndToEnd.authority.authority_device import Device
from EndToEnd.authority.authority_providers import BY_USERNAME, CLIENT, CLIENT_SECRET, public_pem
from EndToEnd.authority.authority_rig import HOUR

BAD_TOKENS = {
    "another key's signature": lambda provider: provider.token(key=ec.generate_private_key(ec.SECP256R1())),
    "other claims under a good signature": lambda provider: ".".join(
        [*provider.token().split(".")[:2], provider.token(preferred_username="bob").split(".")[2]]
    ),
    "no signature": lambda provider: provider.token().rpartition(".")[0] + ".",
    "alg none": lambda provider: provider.token_by_hand("none"),
    "HS256 under the public key": lambda provider: provider.token_by_hand("HS256", public_pem(provider.key)),
    "HS256 under the client's secret": lambda provider: provider.token_by_hand("HS256", CLIENT_SECRET.encode()),
    "a critical extension": lambda provider: provider.token(header={"crit": ["x"], "x": 1}),
    "another issuer": lambda provider: provider.token(iss=provider.url + "/other"),
    "no issuer": lambda provider: provider.token(iss=None),
    "another audience": lambda provider: provider.token(aud=CLIENT + "2"),
    "no audience": lambda provider: provider.token(aud=None),
    "issued to another client": lambda provider: provider.token(aud=[CLIENT, "other"], azp="other"),
    "expired": lambda provider: provider.token(iat=int(time.time()) - 2 * HOUR, exp=int(time.time()) - HOUR),
    "no expiry": lambda provider: provider.token(exp=None),
    "no subject": lambda provider: provider.token(sub=None),
    "another account": lambda provider: provider.token(preferred_username="bob"),
    "an unverified address": lambda provider: provider.token(
        preferred_username="bob", email="alice", email_verified=False
    ),
    "an address not said to be verified": lambda provider: provider.token(preferred_username="bob", email="alice"),
    "not a token": lambda provider: "a.b.c",
}


def sign_in(authority, account="alice"):
    device = Device(authority)
    return device.redeem(account, device.invite(account).must_be("informed").ticket)


def outcome(device, account, ticket):
    """Asks until the sign-in is no longer pending."""
    while (answer := device.redeem(account, ticket)).verdict == "pending":
        time.sleep(0.3)
    return answer


@pytest.fixture
def empty(new_authority):
    return new_authority().init()


@pytest.fixture
def sso(empty, mock_provider):
    empty.serve(*mock_provider.options)
    return empty


def test_a_real_provider_signs_in_once_the_person_approves_and_only_once(empty, glewlwyd):
    empty.serve(*glewlwyd.options)
    device = Device(empty)
    assert device.hello().method == "sso"
    invitation = device.invite("alice").must_be("informed")
    assert (invitation.address, invitation.interval, invitation.life) == (f"{glewlwyd.issuer}/device", 1, 600)
    assert invitation.code in invitation.shortcut
    device.redeem("alice", invitation.ticket).must_be("pending")
    device.check_in().must_be("reconnect")

    glewlwyd.approve(invitation.code, "alice")
    assert outcome(device, "alice", invitation.ticket).must_be("granted").account == "alice"
    assert empty.devices()[device.id]["account"] == "alice"
    device.redeem("alice", invitation.ticket, enrol=False).must_be("wrongSecret")


def test_a_real_approval_by_someone_else_signs_nobody_in(empty, glewlwyd):
    empty.serve(*glewlwyd.options)
    device = Device(empty)
    invitation = device.invite("alice")
    glewlwyd.approve(invitation.code, "bob")
    outcome(device, "alice", invitation.ticket).must_be("wrongSecret")
    assert empty.devices() == {}


def test_a_confidential_client_can_start_on_one_server_and_finish_on_another(empty, glewlwyd):
    secret = ["--oidc-secret-file", empty.file(CLIENT_SECRET + "\n")]
    options = ["--oidc-issuer", glewlwyd.issuer, "--oidc-client", "confidential", *secret, *BY_USERNAME]
    empty.serve(*options)
    device = Device(empty)
    invitation = device.invite("bob").must_be("informed")
    glewlwyd.approve(invitation.code, "bob", "confidential")
    device.url = empty.serve(*options).url
    outcome(device, "bob", invitation.ticket).must_be("granted")


def test_a_token_is_held_to_its_signature_issuer_audience_expiry_and_account(empty, mock_provider):
    empty.serve(*mock_provider.least_options, "--oidc-secret-file", empty.file(CLIENT_SECRET))
    empty.run("user", "pin", "alice", mock_provider.url, "1001")
    verdicts = {}
    for number, (fault, make) in enumerate(BAD_TOKENS.items()):
        mock_provider.id_token = make(mock_provider)
        device = Device(empty, source=f"127.0.1.{number + 1}")
        verdicts[fault] = device.redeem("alice", device.invite("alice").must_be("informed").ticket).verdict
        assert len(empty.devices()) == number
        # It shows that nothing but the fault was wrong, and clears the account's misses.
        mock_provider.id_token = mock_provider.token()
        device.redeem("alice", device.invite("alice").ticket).must_be("granted")
    assert verdicts == dict.fromkeys(BAD_TOKENS, "wrongSecret")


def test_the_providers_other_answers(sso, mock_provider):
    for error, verdict in [
        ("authorization_pending", "pending"),
        ("access_denied", "wrongSecret"),
        ("expired_token", "wrongSecret"),
    ]:
        mock_provider.error = error
        sign_in(sso).must_be(verdict)
    mock_provider.error = "slow_down"
    assert sign_in(sso).must_be("pending").slower_by == 5
    mock_provider.error = mock_provider.id_token = None
    assert sign_in(sso).verdict in ("wrongSecret", "unavailable")
    assert sso.devices() == {}


def test_a_provider_that_is_down_stops_sign_ins_and_no_check_in(sso, mock_provider):
    device = Device(sso)
    device.redeem("alice", device.invite("alice").ticket).must_be("granted")
    mock_provider.respond = lambda *_: None
    sso.restart(*mock_provider.options)
    Device(sso).invite("alice").must_be("unavailable")
    device.check_in().must_be("granted")


def test_a_provider_that_names_another_issuer_is_not_used(empty, mock_provider):
    mock_provider.discovery["issuer"] += "/other"
    empty.serve(*mock_provider.options)
    Device(empty).invite("alice").must_be("unavailable")
    assert mock_provider.device_codes == []


def test_a_providers_new_key_is_fetched(sso, mock_provider):
    sign_in(sso).must_be("granted")
    mock_provider.rotate()
    mock_provider.id_token = mock_provider.token()
    sign_in(sso).must_be("granted")


def test_a_ticket_serves_one_device_and_one_account_for_its_life(empty, mock_provider):
    calendar = empty.fake_time()
    empty.serve(*mock_provider.options)
    device = Device(empty)
    ticket = device.invite("alice").ticket
    assert mock_provider.device_codes[0].encode() not in ticket
    answers = [
        Device(empty).redeem("alice", ticket),
        device.redeem("1001", ticket),
        device.redeem("alice", ticket[:-1] + bytes([ticket[-1] ^ 1])),
    ]
    calendar.turn(601)
    answers.append(device.redeem("alice", ticket))
    assert {answer.verdict for answer in answers} == {"wrongSecret"}
    assert "/token" not in dict(mock_provider.forms)
    calendar.set(0)
    device.redeem("alice", ticket).must_be("granted")


def test_an_account_is_its_subject_or_address_and_stays_with_the_first_subject(empty, mock_provider):
    empty.serve(*mock_provider.least_options)
    address = {"email": "alice@example.org", "email_verified": True}
    mock_provider.id_token = mock_provider.token(aud=[CLIENT, "other"], azp=CLIENT, **address)
    for account in ["alice@example.org", "1001"]:
        assert sign_in(empty, account).must_be("granted").account == account
    mock_provider.id_token = mock_provider.token(sub="1002", **address)
    sign_in(empty, "alice@example.org").must_be("wrongSecret")
    assert len(empty.devices()) == 2
    empty.run("user", "unpin", "alice@example.org")
    sign_in(empty, "alice@example.org").must_be("granted")


def test_rule_29_a_preferred_name_takes_no_account_unless_that_claim_is_chosen(authority, mock_provider):
    authority.enrol()
    authority.restart(*mock_provider.least_options)
    authority.put("carol", "mail", b"stored ahead of her first sign-in")
    # One that has only data, one in use with a password, one that has a password and no device, and a new one.
    for name in ["carol", "alice", "bob", "dave"]:
        mock_provider.id_token = mock_provider.token(sub="newcomer", preferred_username=name)
        assert "--oidc-claim" in sign_in(authority, name).must_be("wrongSecret").advice
    assert len(authority.devices()) == 1 and "dave" not in authority.text("user", "list")
    authority.restart(*mock_provider.options)
    sign_in(authority, "dave").must_be("granted")


def test_an_account_that_a_preferred_name_has_pinned_stays_with_that_person(sso, mock_provider):
    sign_in(sso).must_be("granted")
    sso.restart(*mock_provider.least_options)
    sign_in(sso).must_be("granted")
    mock_provider.id_token = mock_provider.token(sub="newcomer")
    sign_in(sso).must_be("wrongSecret")
    sso.run("user", "unpin", "alice")
    sign_in(sso).must_be("wrongSecret")


def test_the_administrator_can_pin_an_account_ahead_of_its_first_sign_in(empty, mock_provider):
    empty.serve(*mock_provider.least_options)
    empty.put("alice", "mail", b"hunter2")
    empty.run("user", "pin", "alice", mock_provider.url, "1001")
    assert "user unpin" in empty.fails("failed", "user", "pin", "alice", mock_provider.url, "1002")
    assert sign_in(empty).must_be("granted").revision > 0


def test_a_new_password_leaves_a_device_of_single_sign_on_alone(sso):
    device = Device(sso)
    device.redeem("alice", device.invite("alice").ticket).must_be("granted")
    sso.run("user", "passwd", "alice", "--new-secret-file", sso.file("a password after all\n"))
    assert "signInEvery" not in device.check_in().policy and device.sync()


def test_the_claim_that_names_the_account_can_be_narrowed(empty, mock_provider):
    empty.serve(*mock_provider.least_options, "--oidc-claim", "email")
    mock_provider.id_token = mock_provider.token(email="alice@example.org")
    sign_in(empty, "alice").must_be("wrongSecret")
    sign_in(empty, "alice@example.org").must_be("granted")


def test_an_account_can_be_filled_or_disabled_before_its_first_sign_in(sso, mock_provider):
    sso.put("alice", "mail", b"hunter2")
    sso.run("user", "disable", "bob")
    assert sign_in(sso).must_be("granted").revision > 0
    mock_provider.id_token = mock_provider.token(sub="1002", preferred_username="bob")
    assert "disabled" in sign_in(sso, "bob").must_be("refused").message


def test_rule_10_only_the_method_that_hello_names_signs_in(idle_authority, mock_provider):
    authority = idle_authority
    authority.serve(*mock_provider.options)
    device, credentials = Device(authority), authority.credentials("alice")
    device.sign_in("alice", *credentials).must_be("refused")
    ticket = device.invite("alice").ticket
    authority.set_policy(signIn="password")
    assert device.hello().method == "password"
    device.invite("alice").must_be("refused")
    device.redeem("alice", ticket).must_be("refused")
    device.sign_in("alice", *credentials).must_be("granted")


def test_the_providers_tokens_are_neither_passed_on_nor_kept(sso, mock_provider):
    answer = sign_in(sso).must_be("granted")
    places = [answer.raw, sso.servers[0].log.read_bytes(), sso.run("log", "--json").stdout, *sso.files().values()]
    tokens = [mock_provider.ACCESS_TOKEN, mock_provider.REFRESH_TOKEN, *mock_provider.id_token.split(".")[1:]]
    assert [token for token in tokens + mock_provider.device_codes for place in places if token.encode() in place] == []
