"""Checks the software key against an independent client, Yubico's `fido2` from PyPI.

Run it with a Python that has that package. The key itself runs under the system's Python, as it does in the tests.
"""

import os
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from fido2.attestation.packed import PackedAttestation
from fido2.ctap import CtapError
from fido2.ctap2.base import Ctap2
from fido2.ctap2.pin import ClientPin, PinProtocol, PinProtocolV1, PinProtocolV2
from fido2.hid import CtapHidDevice
from fido2.hid.base import CtapHidConnection, HidDescriptor
from fido2.webauthn import AttestedCredentialData

SOFTKEY = ["/usr/bin/python3", str(Path(__file__).with_name("softkey.py"))]
RELYING_PARTY = "example.org"
PIN = "çorrect horse"
SALT, OTHER_SALT = os.urandom(32), os.urandom(32)
ERR = CtapError.ERR


def expect(condition: object, claim: str) -> None:
    if not condition:
        raise AssertionError(f"not so: {claim}")


@contextmanager
def refused(code: int) -> Iterator[None]:
    try:
        yield
    except CtapError as error:
        expect(error.code == code, f"status {code:#04x}, but {error}")
    else:
        raise AssertionError(f"succeeded instead of failing with {code:#04x}")


class SocketConnection(CtapHidConnection):
    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(10)
        self._socket.connect(path)
        self._reader = self._socket.makefile("rb")

    def read_packet(self) -> bytes:
        return self._reader.read(64)

    def write_packet(self, data: bytes) -> None:
        self._socket.sendall(data)

    def close(self) -> None:
        self._reader.close()
        self._socket.close()


class Client:
    def __init__(self, path: str, protocol: PinProtocol) -> None:
        self._path = path
        self.protocol = protocol
        self._connect()

    def _connect(self) -> None:
        self.device = CtapHidDevice(HidDescriptor(self._path, 0, 0, 64, 64, None, None), SocketConnection(self._path))
        self.ctap = Ctap2(self.device)
        self.pin = ClientPin(self.ctap, self.protocol)

    def control(self, command: str) -> None:
        subprocess.run([*SOFTKEY, "control", self._path, command], check=True, stdout=subprocess.DEVNULL)

    def replug(self) -> None:
        self.device.close()
        self.control("unplug")
        self.control("plug")
        self._connect()

    def token(self, pin: str = PIN) -> bytes:
        permissions = ClientPin.PERMISSION.MAKE_CREDENTIAL | ClientPin.PERMISSION.GET_ASSERTION
        return self.pin.get_pin_token(pin, permissions, RELYING_PARTY)

    def make(self, token: bytes | None = None, exclude: bytes | None = None) -> AttestedCredentialData:
        challenge = os.urandom(32)
        made = self.ctap.make_credential(
            challenge,
            {"id": RELYING_PARTY},
            {"id": b"user"},
            [{"type": "public-key", "alg": -7}],
            exclude_list=[{"type": "public-key", "id": exclude}] if exclude else None,
            extensions={"hmac-secret": True},
            pin_uv_param=self.protocol.authenticate(token, challenge) if token else None,
            pin_uv_protocol=self.protocol.VERSION if token else None,
        )
        PackedAttestation().verify(made.att_stmt, made.auth_data, challenge)
        expect(made.auth_data.extensions == {"hmac-secret": True}, "the credential has hmac-secret")
        if made.auth_data.credential_data is None:
            raise AssertionError("no credential came back")
        return made.auth_data.credential_data

    def secret(
        self, credential: AttestedCredentialData, token: bytes | None = None, salts: bytes = SALT, uv: bool = False
    ) -> bytes:
        challenge = os.urandom(32)
        theirs = self.ctap.client_pin(self.protocol.VERSION, ClientPin.CMD.GET_KEY_AGREEMENT)[1]
        ours, shared = self.protocol.encapsulate(theirs)
        sealed = self.protocol.encrypt(shared, salts)
        extension = {1: ours, 2: sealed, 3: self.protocol.authenticate(shared, sealed), 4: self.protocol.VERSION}
        answer = self.ctap.get_assertion(
            RELYING_PARTY,
            challenge,
            [{"type": "public-key", "id": credential.credential_id}],
            extensions={"hmac-secret": extension},
            options={"uv": True} if uv else None,
            pin_uv_param=self.protocol.authenticate(token, challenge) if token else None,
            pin_uv_protocol=self.protocol.VERSION if token else None,
        )
        answer.verify(challenge, credential.public_key)
        expect(answer.auth_data.is_user_present(), "the user is present")
        expect(answer.auth_data.is_user_verified() == (uv or token is not None), "the UV flag is as asked")
        secret = self.protocol.decrypt(shared, (answer.auth_data.extensions or {})["hmac-secret"])
        expect(len(secret) == len(salts), "each salt yields 32 bytes")
        return secret


@contextmanager
def running_key(protocol: PinProtocol, *options: str) -> Iterator[Client]:
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/key"
        with subprocess.Popen([*SOFTKEY, "serve", path, *options], stdout=subprocess.PIPE) as process:
            try:
                expect(process.stdout and process.stdout.readline() == b"ready\n", "the key starts")
                yield Client(path, protocol)
            finally:
                process.terminate()
        expect(process.returncode == 0, "the key ends cleanly")


def check_secrets(key: Client) -> None:
    credential = key.make()
    plain = key.secret(credential)
    expect(key.secret(credential) == plain, "the secret repeats")
    expect(key.secret(key.make()) != plain, "each credential has its own secret")
    both = key.secret(credential, salts=SALT + OTHER_SALT)
    expect(both[:32] == plain != both[32:], "each salt has its own secret")

    key.pin.set_pin("first")
    key.pin.change_pin("first", PIN)
    verified = key.secret(credential, key.token())
    expect(verified != plain, "verification changes the secret")
    expect(key.secret(credential, key.pin.get_pin_token(PIN)) == verified, "the older kind of token serves too")
    with refused(ERR.PIN_AUTH_INVALID):
        key.secret(credential, os.urandom(32))
    with refused(ERR.CREDENTIAL_EXCLUDED):
        key.make(key.token(), exclude=credential.credential_id)

    key.control("finger match")
    expect(key.secret(credential, uv=True) == verified, "a fingerprint yields the PIN's secret")
    if key.ctap.info.options.get("pinUvAuthToken"):
        token = key.pin.get_uv_token(ClientPin.PERMISSION.GET_ASSERTION, RELYING_PARTY)
        expect(key.secret(credential, token) == verified, "so does a fingerprint's token")

    key.replug()
    expect(key.secret(credential) == plain, "the secret survives a replug")
    key.ctap.reset()
    with refused(ERR.NO_CREDENTIALS):
        key.secret(credential)


def check_hiding(key: Client) -> None:
    """The two settings that defeat a silent probe. The key gives every credential credProtect 3."""
    key.control(f"set-pin {PIN}")
    credential = key.make(key.token())
    allowed: list[Mapping[str, object]] = [{"type": "public-key", "id": credential.credential_id}]
    with refused(ERR.NO_CREDENTIALS):
        key.ctap.get_assertion(RELYING_PARTY, os.urandom(32), allowed, options={"up": False})
    with refused(ERR.NO_CREDENTIALS):
        key.secret(credential)
    verified = key.secret(credential, key.token())
    key.control("always-uv strict")
    with refused(ERR.PUAT_REQUIRED):
        key.ctap.get_assertion(RELYING_PARTY, os.urandom(32), allowed, options={"up": False})
    expect(key.secret(credential, key.token()) == verified, "a verified user still gets the secret")


def check_retries(key: Client) -> None:
    key.control(f"set-pin {PIN}")
    for miss in range(1, 9):
        code = ERR.PIN_BLOCKED if miss == 8 else ERR.PIN_INVALID if miss % 3 else ERR.PIN_AUTH_BLOCKED
        with refused(code):
            key.token("wrong")
        if code != ERR.PIN_INVALID:
            with refused(code):
                key.token()
            key.replug()
        expect(key.pin.get_pin_retries()[0] == 8 - miss, "each miss costs one try")
    with refused(ERR.PIN_BLOCKED):
        key.token()


def check_transport(key: Client) -> None:
    longest = os.urandom(7609)
    expect(key.device.ping(longest) == longest, "the longest message is echoed")
    with refused(ERR.INVALID_COMMAND):
        key.device.call(0x3E)
    key.ctap.selection()
    key.control("touch off")
    cancel = threading.Event()
    with refused(ERR.KEEPALIVE_CANCEL):
        key.ctap.selection(event=cancel, on_keepalive=lambda _: cancel.set())
    with refused(ERR.USER_ACTION_TIMEOUT):
        key.ctap.selection()
    key.ctap.selection(on_keepalive=lambda _: key.control("touch on"))


def main() -> None:
    print(f"fido2 {version('fido2')}")
    for protocol, offered in ((PinProtocolV1(), "1"), (PinProtocolV1(), "1,2"), (PinProtocolV2(), "1,2")):
        for check in (check_secrets, check_hiding, check_retries, check_transport):
            hiding = ["--cred-protect"] if check is check_hiding else []
            with running_key(protocol, "--pin-protocols", offered, "--touch-timeout", "2", *hiding) as key:
                check(key)
            print(f"ok {check.__name__}, protocol {protocol.VERSION} of {offered}")


if __name__ == "__main__":
    main()
