"""The CTAP2 commands of a key that keeps no discoverable credentials."""

import hashlib
import hmac
import os
from dataclasses import dataclass, field
from enum import Enum, IntEnum

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256

from client_pin import GET_ASSERTION, MAKE_CREDENTIAL, ClientPin
from ctap import Fields, Refusal, Reply, Status, decode, encode
from firmware import Firmware
from pin_protocols import ES256, cose_key
from sensor import FINGERPRINT_TRIES, Caller, Finger, Sensor

MODEL = "Mortise SoftKey."
USER_PRESENT = 0x01
USER_VERIFIED = 0x04
HAS_CREDENTIAL = 0x40
HAS_EXTENSIONS = 0x80
PLACEHOLDER_SIGNATURE = b"\x0b" * 64


class Command(IntEnum):
    MAKE_CREDENTIAL = 0x01
    GET_ASSERTION = 0x02
    GET_INFO = 0x04
    CLIENT_PIN = 0x06
    RESET = 0x07
    SELECTION = 0x0B


class Lie(Enum):
    """Ways to answer OK with an assertion that is no good."""

    NONE = "none"
    EMPTY_SECRET = "empty-secret"
    LONG_SECRET = "long-secret"
    WRONG_UV = "wrong-uv"
    OTHER_SECRET = "other-secret"
    NO_TOUCH = "no-touch"
    BAD_SIGNATURE = "bad-signature"
    ANY_CREDENTIAL = "any-credential"


class AlwaysUV(Enum):
    OFF = "off"
    ON = "on"
    # CTAP 2.1 exempts a request that asks for no touch. Not every key does.
    STRICT = "strict"


@dataclass
class Credential:
    relying_party: str
    has_hmac_secret: bool
    # credProtect 3: the key denies having it unless the user is verified.
    is_hidden: bool = False
    id: bytes = field(default_factory=lambda: os.urandom(64))
    key: ec.EllipticCurvePrivateKey = field(default_factory=lambda: ec.generate_private_key(ec.SECP256R1()))
    secret_with_uv: bytes = field(default_factory=lambda: os.urandom(32))
    secret_without_uv: bytes = field(default_factory=lambda: os.urandom(32))

    def sign(self, message: bytes) -> bytes:
        return self.key.sign(message, ec.ECDSA(SHA256()))


class Authenticator:
    def __init__(
        self, sensor: Sensor, pin: ClientPin, firmware: Firmware, *, model: str, has_hmac_secret: bool, hides: bool
    ) -> None:
        self.firmware = firmware
        self.sensor = sensor
        self.pin = pin
        self.lie = Lie.NONE
        self.always_uv = AlwaysUV.OFF
        self.counter_step = 1
        self.requests = 0
        self.credentials: dict[bytes, Credential] = {}
        self._aaguid = model.encode()[:16].ljust(16, b"\0")
        self._hides = hides
        self._has_hmac_secret = has_hmac_secret
        # CTAP 2.1 demands protocol two, so a key without it presents itself as the older generation.
        self._is_ctap21 = 2 in pin.protocols
        self._counter = 1 << 20

    def reset(self) -> None:
        self.credentials.clear()
        self.pin.set(None)
        self.sensor.finger = Finger.NONE
        self.sensor.fingerprint_retries = FINGERPRINT_TRIES
        self.always_uv = AlwaysUV.OFF

    @property
    def _is_sealed(self) -> bool:
        return self.firmware.is_sealed_by_pin and self.pin.is_set and not self.pin.was_given

    async def handle(self, message: bytes, caller: Caller) -> bytes:
        """Answers a command byte and its CBOR with a status byte and its CBOR."""
        self.requests += 1
        try:
            reply = await self._run(message[0], decode(message[1:]), caller)
        except Refusal as refusal:
            return bytes([refusal.status])
        return bytes([Status.OK]) + (encode(reply) if reply else b"")

    async def _run(self, command: int, request: Fields, caller: Caller) -> Reply:
        match command:
            case Command.GET_INFO:
                return self._info()
            case Command.MAKE_CREDENTIAL:
                return await self._make_credential(request, caller)
            case Command.GET_ASSERTION:
                return await self._get_assertion(request, caller)
            case Command.CLIENT_PIN:
                return await self.pin.handle(request, caller)
            case Command.SELECTION:
                await self.sensor.touch(caller)
                return {}
            case Command.RESET:
                await self.sensor.touch(caller)
                self.reset()
                return {}
            case _:
                raise Refusal(Status.INVALID_COMMAND)

    def _info(self) -> Reply:
        options = {"rk": False, "up": True, "clientPin": self.pin.is_set}
        if self.sensor.finger is not Finger.NONE:
            options["uv"] = True
        if self._is_ctap21:
            always = self.always_uv is not AlwaysUV.OFF or self._is_sealed
            options |= {"pinUvAuthToken": True, "makeCredUvNotRqd": not always, "alwaysUv": always}
        info: Reply = {
            1: ["FIDO_2_0", "FIDO_2_1"] if self._is_ctap21 else ["FIDO_2_0"],
            3: self._aaguid,
            4: options,
            5: 2048,
            6: list(self.pin.protocols),
        }
        if self._has_hmac_secret:
            info[2] = ["hmac-secret"]
        if self.pin.must_change:
            info[12] = True
        return info

    async def _make_credential(self, request: Fields, caller: Caller) -> Reply:
        challenge, relying_party = request.required(1, bytes), request.map(2).required("id", str)
        request.map(3).required("id", bytes)
        options = request.map(7)
        if not any(choice.required("alg", int) == ES256 for choice in request.maps(4)):
            raise Refusal(Status.UNSUPPORTED_ALGORITHM)
        if options.optional("rk", bool):
            raise Refusal(Status.UNSUPPORTED_OPTION)
        if options.optional("up", bool) is False:
            raise Refusal(Status.INVALID_OPTION)

        flags = await self._verify_user(request, MAKE_CREDENTIAL, challenge, relying_party, caller)
        is_protected = self.pin.is_set or self.sensor.finger is not Finger.NONE
        if not flags & USER_VERIFIED and (self.always_uv is not AlwaysUV.OFF or (is_protected and not self._is_ctap21)):
            raise Refusal(Status.PIN_REQUIRED)
        flags = await self._await_presence(flags, caller)
        if self._find(request.maps(5), relying_party, flags):
            raise Refusal(Status.CREDENTIAL_EXCLUDED)

        wants_secret = self._has_hmac_secret and bool(request.map(6).optional("hmac-secret", bool))
        credential = Credential(relying_party, wants_secret, self._hides)
        self.credentials[credential.id] = credential
        attested = self._aaguid + len(credential.id).to_bytes(2, "big") + credential.id
        attested += encode(cose_key(credential.key, ES256))
        data = self._data(relying_party, flags | HAS_CREDENTIAL, attested, True if wants_secret else None)
        return {1: "packed", 2: data, 3: {"alg": ES256, "sig": credential.sign(data + challenge)}}

    async def _get_assertion(self, request: Fields, caller: Caller) -> Reply:
        relying_party, challenge = request.required(1, str), request.required(2, bytes)
        needs_presence = request.map(5).optional("up", bool) is not False
        wants_secret = self._has_hmac_secret and "hmac-secret" in request.map(4)
        if "rk" in request.map(5) or (wants_secret and not needs_presence and not self.firmware.gives_secret_untouched):
            raise Refusal(Status.UNSUPPORTED_OPTION)
        if self.firmware.locked_pin_stops_all:
            self.pin.refuse_if_blocked()

        flags = await self._verify_user(request, GET_ASSERTION, challenge, relying_party, caller)
        must_verify = self.always_uv is AlwaysUV.STRICT or (self.always_uv is AlwaysUV.ON and needs_presence)
        if (must_verify or (self._is_sealed and needs_presence)) and not flags & USER_VERIFIED:
            raise Refusal(Status.PIN_REQUIRED)
        credential = self._find(request.maps(3), relying_party, flags)
        if credential is None and self.lie is Lie.ANY_CREDENTIAL and request.maps(3):
            credential = Credential(relying_party, True, id=request.maps(3)[0].required("id", bytes))
        if credential is None:
            raise Refusal(Status.NO_CREDENTIALS)
        is_touched = needs_presence and self.lie is not Lie.NO_TOUCH
        flags = await self._await_presence(flags, caller) if is_touched else flags & ~USER_PRESENT

        secret = None
        if wants_secret and credential.has_hmac_secret:
            if self.lie is Lie.WRONG_UV:
                flags ^= USER_VERIFIED
            with_uv = bool(flags & USER_VERIFIED) != (self.lie is Lie.OTHER_SECRET)
            key = credential.secret_with_uv if with_uv or self.firmware.has_one_secret else credential.secret_without_uv
            secret = self._hmac_secret(request.map(4).map("hmac-secret"), key)
        data = self._data(relying_party, flags, b"", None if self.lie is Lie.EMPTY_SECRET else secret)
        signer = Credential(relying_party, False) if self.lie is Lie.BAD_SIGNATURE else credential
        signature = PLACEHOLDER_SIGNATURE if self._is_sealed else signer.sign(data + challenge)
        return {1: {"id": credential.id, "type": "public-key"}, 2: data, 3: signature}

    async def _verify_user(
        self, request: Fields, permission: int, challenge: bytes, relying_party: str, caller: Caller
    ) -> int:
        """Returns the flags that the request's token, or a fingerprint read now, has earned."""
        options, tag_key, version_key = (7, 8, 9) if permission == MAKE_CREDENTIAL else (5, 6, 7)
        tag = request.optional(tag_key, bytes)
        if tag == b"":
            # An empty tag is how a client asks "is it this key?" of one that may lack the selection command.
            await self.sensor.touch(caller)
            raise Refusal(Status.PIN_INVALID if self.pin.is_set else Status.PIN_NOT_SET)
        if tag is not None:
            token = self.pin.redeem(request.required(version_key, int), tag, challenge, permission, relying_party)
            return USER_VERIFIED | (USER_PRESENT if token.is_touched else 0)
        if not request.map(options).optional("uv", bool):
            return 0
        if self.sensor.finger is Finger.NONE:
            raise Refusal(Status.INVALID_OPTION)
        await self.sensor.read_fingerprint(caller)
        return USER_VERIFIED | USER_PRESENT

    async def _await_presence(self, flags: int, caller: Caller) -> int:
        if not flags & USER_PRESENT:
            await self.sensor.touch(caller)
        if self._is_ctap21:
            self.pin.spend_token()
        return flags | USER_PRESENT

    def _find(self, descriptors: list[Fields], relying_party: str, flags: int) -> Credential | None:
        for descriptor in descriptors:
            found = self.credentials.get(descriptor.required("id", bytes))
            if found and found.relying_party == relying_party and (flags & USER_VERIFIED or not found.is_hidden):
                return found
        return None

    def _hmac_secret(self, extension: Fields, key: bytes) -> bytes:
        protocol = self.pin.protocol(extension.optional(4, int) or 1)
        shared = protocol.agree(extension.map(1))
        protocol.verify(shared, extension.required(2, bytes), extension.required(3, bytes))
        salts = protocol.decrypt(shared, extension.required(2, bytes))
        if len(salts) not in (32, 64):
            raise Refusal(Status.INVALID_LENGTH)
        if self.lie is Lie.LONG_SECRET:
            salts = salts[:32] * 2
        outputs = (hmac.digest(key, salts[start : start + 32], "sha256") for start in range(0, len(salts), 32))
        return protocol.encrypt(shared, b"".join(outputs))

    def _data(self, relying_party: str, flags: int, attested: bytes, hmac_secret: bytes | bool | None) -> bytes:
        """The authenticator data, which is what gets signed."""
        self._counter = (self._counter + self.counter_step) % (1 << 32)
        extensions = b"" if hmac_secret is None else encode({"hmac-secret": hmac_secret})
        flags |= HAS_EXTENSIONS if extensions else 0
        head = hashlib.sha256(relying_party.encode()).digest() + bytes([flags]) + self._counter.to_bytes(4, "big")
        return head + attested + extensions
