"""The `pkcs11` plugin, with SoftHSM. plugin_pkcs11_card.c adds the lock-out and the PIN pad that SoftHSM lacks."""

import datetime
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from EndToEnd.plugins.pkcs11_rig import CARD_PIN, SOFTHSM, Reader
from EndToEnd.plugins.plugin_driver import add, converse, flags, install, unlock
from EndToEnd.support.harness import PASSWORD

WRONG_PIN = "000000"


@pytest.fixture(autouse=True)
def environment(home):
    home.environment["HOME"] = str(home.scratch)


@pytest.fixture
def plugin(vault):
    return install(vault, "pkcs11")


@pytest.fixture
def reader(home):
    return Reader(home)


@pytest.fixture
def token(reader):
    """An inserted token with one P-256 key."""
    token = reader.new_token()
    reader.new_key()
    return token


@pytest.fixture
def card_module(reader):
    module = reader.folder / "card.so"
    source = Path(__file__).with_name("plugin_pkcs11_card.c")
    settings = [f'-DSOFTHSM="{SOFTHSM}"', f'-DCARD="{reader.folder}"', "-I/usr/include/p11-kit-1"]
    subprocess.run(["gcc", "-shared", "-fPIC", "-Wall", "-Werror", *settings, "-o", module, source], check=True)
    return module


def state_for(home, module=SOFTHSM):
    return converse(home, "pkcs11", "enroll", module=module).values["state"]


def refusal(home, **options):
    return converse(home, "pkcs11", "enroll", **{"module": SOFTHSM} | options).values["fail error"].decode()


@pytest.mark.parametrize("kind", ["rsa:2048", "EC:prime256v1", "EC:secp384r1", "EC:secp521r1"])
def test_a_key_unlocks_with_its_pin(home, plugin, reader, kind):
    reader.new_token()
    reader.new_key(kind)
    add(home, "pkcs11", CARD_PIN, module=SOFTHSM)
    unlock(home, "pkcs11", CARD_PIN)


@pytest.mark.parametrize("kind", ["rsa:2048", "EC:prime256v1"])
def test_a_key_that_always_authenticates_is_given_the_one_pin_again(home, reader, card_module, kind):
    reader.new_token()
    reader.new_key(kind, "--always-auth")
    state = state_for(home, card_module)
    transcript = converse(home, "pkcs11", "derive", lambda: CARD_PIN, state=state)
    assert transcript.words == ["ask-secret", "say", "secret", "done"]
    assert reader.logins() == "uc"


def test_a_certificate_stands_in_for_a_missing_public_key(home, plugin, reader):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Holder")])
    day = datetime.datetime(2024, 1, 1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, day, day).sign(key, hashes.SHA256())
    der = serialization.Encoding.DER
    private = key.private_bytes(der, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    reader.new_token()
    reader.tool("--write-object", home.file(private), "--type", "privkey", "--id", "03", "--usage-derive")
    reader.tool("--write-object", home.file(certificate.public_bytes(der)), "--type", "cert", "--id", "03")
    add(home, "pkcs11", CARD_PIN, module=SOFTHSM)
    unlock(home, "pkcs11", CARD_PIN)


@pytest.mark.slow
def test_a_card_loses_nothing_while_away_and_its_pin_goes_to_no_lookalike(home, plugin, reader, token, card_module):
    add(home, "pkcs11", CARD_PIN, module=card_module)
    home.run("unlock", "--with", "pkcs11", secret=CARD_PIN)
    home.run("put", "mail", input=b"hunter2")
    away = token.rename(reader.folder / "away")
    reader.new_token()
    reader.new_key()
    reader.logins()
    assert "Insert it" in unlock(home, "pkcs11", CARD_PIN, status=7)
    assert reader.logins() == ""
    home.run("rotate", secret=PASSWORD)
    away.rename(token)
    unlock(home, "pkcs11", CARD_PIN)
    assert reader.logins() == "u"
    assert home.get("mail") == b"hunter2"


def test_a_card_with_a_new_key_is_absent_before_any_prompt(home, reader, token):
    state = state_for(home)
    assert converse(home, "pkcs11", "probe", state=state).words == ["done"]
    for kind in ("privkey", "pubkey"):
        reader.tool("--delete-object", "--type", kind, "--id", "01")
    reader.new_key()
    for operation in ("probe", "derive"):
        assert converse(home, "pkcs11", operation, state=state).words == ["fail absent"]


def test_a_card_that_is_removed_at_the_prompt_is_sent_no_pin(home, reader, token, card_module):
    def remove_and_answer():
        shutil.rmtree(token)
        return CARD_PIN

    transcript = converse(home, "pkcs11", "derive", remove_and_answer, state=state_for(home, card_module))
    assert transcript.words == ["ask-secret", "fail absent"]
    assert reader.logins() == ""


def test_a_wrong_pin_is_reported_until_a_right_one(home, plugin, token):
    add(home, "pkcs11", WRONG_PIN, status=3, module=SOFTHSM)
    assert "pkcs11" not in home.kinds()
    assert b"counted a wrong PIN" in add(home, "pkcs11", CARD_PIN, module=SOFTHSM).stderr
    assert "counted" not in unlock(home, "pkcs11", CARD_PIN)


@pytest.mark.slow
def test_each_miss_costs_one_try_and_a_locked_card_is_not_asked_for_its_pin(home, plugin, reader, token, card_module):
    add(home, "pkcs11", CARD_PIN, module=card_module)
    reader.logins()
    assert "counted a wrong PIN" in unlock(home, "pkcs11", [WRONG_PIN, CARD_PIN], status=3)
    assert "One try is left" in unlock(home, "pkcs11", WRONG_PIN, status=3)
    last = unlock(home, "pkcs11", WRONG_PIN, status=3)
    assert last.index("One try is left") < last.index("now locked")
    assert "PUK" in unlock(home, "pkcs11", status=4)
    assert reader.logins() == "uuu"
    (reader.folder / "misses").unlink()
    unlock(home, "pkcs11", CARD_PIN)


def test_a_pin_of_impossible_length_is_not_sent(home, reader, token, card_module):
    state = state_for(home, card_module)
    for pin in ("", "12345", "123456789"):
        transcript = converse(home, "pkcs11", "derive", lambda pin=pin: pin, state=state)
        assert b"not sent" in transcript.values["fail rejected"]
    assert reader.logins() == ""


@pytest.mark.slow
def test_a_pin_pad_takes_the_place_of_the_prompt(home, plugin, reader, token, card_module):
    pad = reader.folder / "pad"
    pad.write_text(CARD_PIN)
    add(home, "pkcs11", module=card_module)
    assert "on the reader" in unlock(home, "pkcs11")
    pad.write_text(WRONG_PIN)
    unlock(home, "pkcs11", status=3)
    pad.write_text("")
    unlock(home, "pkcs11", status=130)


@pytest.mark.slow
def test_a_choice_is_listed_and_can_be_made(home, plugin, reader, token):
    reader.new_token("Other")
    reader.new_key(label="Second", id="0b")
    message = refusal(home)
    assert 'token="Card"' in message and 'token="Other"' in message
    assert 'key="Key" or id=01; key="Second" or id=0b' in refusal(home, token="Card")
    assert "no such key" in refusal(home, token="Card", key="Key", id="0b")
    add(home, "pkcs11", CARD_PIN, module=SOFTHSM, token="Card", key="Second")
    assert b"enrolled already" in add(home, "pkcs11", module=SOFTHSM, token="Card", id="0B", status=7).stderr
    for kind in ("privkey", "pubkey"):
        reader.tool("--delete-object", "--type", kind, "--id", "01")
    unlock(home, "pkcs11", CARD_PIN)


def test_a_weak_key_is_not_offered(home, reader):
    reader.new_token()
    reader.new_key("rsa:1024")
    assert "2048 bits or more" in refusal(home)


def test_a_damaged_state_gives_no_secret(home, token):
    state = json.loads(state_for(home))
    off_the_curve = state | {"challenge": "04" + "01" * 64}
    assert converse(home, "pkcs11", "derive", state=json.dumps(off_the_curve)).words == ["fail error"]
    anothers = state | {"challenge": json.loads(state_for(home))["challenge"]}
    transcript = converse(home, "pkcs11", "derive", lambda: CARD_PIN, state=json.dumps(anothers))
    assert b"not the enrolled one" in transcript.values["fail error"]


def test_bad_options_are_explained(home, reader):
    assert "must start with /" in refusal(home, module="libsofthsm2.so")
    assert "no PKCS#11 module" in refusal(home, module="~/missing.so")
    assert "does not start" in refusal(home, module=home.file("not a library"))
    assert "hexadecimal" in refusal(home, id="xyz")
    assert "no option" in refusal(home, pin=CARD_PIN)


def test_without_pykcs11_it_describes_itself_and_says_what_to_install(home):
    # Python without its site folders, but with every package in them except that one.
    packages = home.scratch / "packages"
    packages.mkdir()
    for package in Path(x509.__file__).parents[2].iterdir():
        if not package.name.startswith("PyKCS11"):
            (packages / package.name).symlink_to(package)
    python = ["env", f"PYTHONPATH={packages}", sys.executable, "-S"]
    assert converse(home, "pkcs11", "describe", python=python).words[-1] == "done"
    assert "python3-pykcs11" in refusal(home, python=python)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["rsa:2048", "EC:prime256v1"])
def test_it_conforms(home, plugin, reader, kind):
    reader.new_token()
    reader.new_key(kind)
    home.run("plugin", "check", plugin, *flags({"module": SOFTHSM}), secret=CARD_PIN)
