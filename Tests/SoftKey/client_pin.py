"""The clientPIN command: the PIN, its retry limits, and the tokens that stand for a verified user."""

import hashlib
import hmac
import os
from dataclasses import dataclass
from enum import IntEnum

from ctap import Fields, Refusal, Reply, Status
from pin_protocols import PROTOCOLS, PinProtocol
from sensor import FINGERPRINT_TRIES, Caller, Finger, Sensor

PIN_TRIES = 8
PIN_TRIES_PER_PLUG = 3
MAKE_CREDENTIAL = 0x01
GET_ASSERTION = 0x02


class Subcommand(IntEnum):
    GET_PIN_RETRIES = 1
    GET_KEY_AGREEMENT = 2
    SET_PIN = 3
    CHANGE_PIN = 4
    GET_PIN_TOKEN = 5
    GET_TOKEN_USING_UV = 6
    GET_UV_RETRIES = 7
    GET_TOKEN_USING_PIN = 9


@dataclass
class Token:
    key: bytes
    protocol: PinProtocol
    permissions: int
    relying_party: str | None
    # A fingerprint is a touch as well, so the request that follows needs no second one.
    is_touched: bool


class ClientPin:
    def __init__(self, versions: list[int], sensor: Sensor) -> None:
        self.protocols = {version: PROTOCOLS[version]() for version in versions}
        self.attempts = 0
        self.retries = PIN_TRIES
        self.must_change = False
        # Whether the right PIN has been given since the key was plugged in.
        self.was_given = False
        self._sensor = sensor
        self._hash: bytes | None = None
        self._misses_since_plugged = 0
        self._token: Token | None = None

    @property
    def is_set(self) -> bool:
        return self._hash is not None

    def set(self, pin: bytes | None) -> None:
        if pin is not None and not 4 <= len(pin) <= 63:
            raise Refusal(Status.PIN_POLICY_VIOLATION)
        self._hash = None if pin is None else hashlib.sha256(pin).digest()[:16]
        self.retries = PIN_TRIES
        self.must_change = False
        self._misses_since_plugged = 0
        self._token = None

    def lose_power(self) -> None:
        self.was_given = False
        self._misses_since_plugged = 0
        self._token = None
        for protocol in self.protocols.values():
            protocol.regenerate()

    def protocol(self, version: int) -> PinProtocol:
        if version not in self.protocols:
            raise Refusal(Status.INVALID_PARAMETER)
        return self.protocols[version]

    def redeem(self, version: int, tag: bytes, challenge: bytes, permission: int, relying_party: str) -> Token:
        """Checks that a request was authenticated with the current token, and that the token allows it."""
        protocol, token = self.protocol(version), self._token
        if token is None or token.protocol is not protocol:
            raise Refusal(Status.PIN_AUTH_INVALID)
        protocol.verify(token.key, challenge, tag)
        if not token.permissions & permission or token.relying_party not in (None, relying_party):
            raise Refusal(Status.PIN_AUTH_INVALID)
        return token

    def spend_token(self) -> None:
        self._token = None

    async def handle(self, request: Fields, caller: Caller) -> Reply:
        match request.required(2, int):
            case Subcommand.GET_PIN_RETRIES:
                return {3: self.retries, 4: self._misses_since_plugged >= PIN_TRIES_PER_PLUG}
            case Subcommand.GET_UV_RETRIES:
                return {5: self._sensor.fingerprint_retries}
            case Subcommand.GET_KEY_AGREEMENT:
                return {1: self.protocol(request.required(1, int)).public_key()}
            case Subcommand.SET_PIN:
                return self._replace_pin(request, is_change=False)
            case Subcommand.CHANGE_PIN:
                return self._replace_pin(request, is_change=True)
            case Subcommand.GET_PIN_TOKEN:
                self._check_pin(request)
                return self._issue_token(request, MAKE_CREDENTIAL | GET_ASSERTION, is_touched=False)
            case Subcommand.GET_TOKEN_USING_PIN:
                permissions = _permissions(request)
                self._check_pin(request)
                return self._issue_token(request, permissions, is_touched=False)
            case Subcommand.GET_TOKEN_USING_UV:
                permissions = _permissions(request)
                if self._sensor.finger is Finger.NONE:
                    raise Refusal(Status.NOT_ALLOWED)
                await self._sensor.read_fingerprint(caller)
                return self._issue_token(request, permissions, is_touched=True)
            case _:
                raise Refusal(Status.INVALID_SUBCOMMAND)

    def _agree(self, request: Fields) -> tuple[PinProtocol, bytes]:
        protocol = self.protocol(request.required(1, int))
        return protocol, protocol.agree(request.map(3))

    def _check_pin(self, request: Fields) -> None:
        protocol, secret = self._agree(request)
        offered = protocol.decrypt(secret, request.required(6, bytes))
        self.attempts += 1
        if self._hash is None:
            raise Refusal(Status.PIN_NOT_SET)
        self.refuse_if_blocked()
        if not hmac.compare_digest(offered, self._hash):
            self.retries -= 1
            self._misses_since_plugged += 1
            protocol.regenerate()
            self.refuse_if_blocked()
            raise Refusal(Status.PIN_INVALID)
        self.retries = PIN_TRIES
        self.was_given = True
        self._misses_since_plugged = 0
        self._sensor.fingerprint_retries = FINGERPRINT_TRIES

    def refuse_if_blocked(self) -> None:
        if self.retries == 0:
            raise Refusal(Status.PIN_BLOCKED)
        if self._misses_since_plugged >= PIN_TRIES_PER_PLUG:
            raise Refusal(Status.PIN_AUTH_BLOCKED)

    def _replace_pin(self, request: Fields, *, is_change: bool) -> Reply:
        protocol, secret = self._agree(request)
        new = request.required(5, bytes)
        old = request.required(6, bytes) if is_change else b""
        protocol.verify(secret, new + old, request.required(4, bytes))
        if is_change:
            self._check_pin(request)
        elif self.is_set:
            raise Refusal(Status.PIN_AUTH_INVALID)
        self.set(protocol.decrypt(secret, new).rstrip(b"\0"))
        return {}

    def _issue_token(self, request: Fields, permissions: int, *, is_touched: bool) -> Reply:
        if self.must_change and not is_touched:
            raise Refusal(Status.PIN_INVALID)
        protocol, secret = self._agree(request)
        self._token = Token(os.urandom(32), protocol, permissions, request.optional(10, str), is_touched)
        return {2: protocol.encrypt(secret, self._token.key)}


def _permissions(request: Fields) -> int:
    permissions = request.required(9, int)
    if permissions == 0:
        raise Refusal(Status.INVALID_PARAMETER)
    if permissions & ~(MAKE_CREDENTIAL | GET_ASSERTION):
        raise Refusal(Status.UNAUTHORIZED_PERMISSION)
    return permissions
