"""The vocabulary of CTAP2: status codes, and CBOR maps whose members are checked as they are read."""

from enum import IntEnum
from typing import TypeVar

import cbor2  # type: ignore[import-untyped, unused-ignore]  # Debian 12's has no types; later ones do.

T = TypeVar("T")
Reply = dict[int, object]


class Status(IntEnum):
    OK = 0x00
    INVALID_COMMAND = 0x01
    INVALID_PARAMETER = 0x02
    INVALID_LENGTH = 0x03
    INVALID_SEQ = 0x04
    CHANNEL_BUSY = 0x06
    INVALID_CHANNEL = 0x0B
    CBOR_UNEXPECTED_TYPE = 0x11
    INVALID_CBOR = 0x12
    MISSING_PARAMETER = 0x14
    CREDENTIAL_EXCLUDED = 0x19
    UNSUPPORTED_ALGORITHM = 0x26
    OPERATION_DENIED = 0x27
    UNSUPPORTED_OPTION = 0x2B
    INVALID_OPTION = 0x2C
    KEEPALIVE_CANCEL = 0x2D
    NO_CREDENTIALS = 0x2E
    USER_ACTION_TIMEOUT = 0x2F
    NOT_ALLOWED = 0x30
    PIN_INVALID = 0x31
    PIN_BLOCKED = 0x32
    PIN_AUTH_INVALID = 0x33
    PIN_AUTH_BLOCKED = 0x34
    PIN_NOT_SET = 0x35
    PIN_REQUIRED = 0x36
    PIN_POLICY_VIOLATION = 0x37
    ACTION_TIMEOUT = 0x3A
    UV_BLOCKED = 0x3C
    INVALID_SUBCOMMAND = 0x3E
    UV_INVALID = 0x3F
    UNAUTHORIZED_PERMISSION = 0x40


class Refusal(Exception):
    """Ends a request with a status other than OK."""

    def __init__(self, status: Status) -> None:
        super().__init__(status.name)
        self.status = status


class Fields:
    """A CBOR map from the client. A member that is missing or of the wrong type is a `Refusal`."""

    def __init__(self, members: object) -> None:
        if not isinstance(members, dict):
            raise Refusal(Status.CBOR_UNEXPECTED_TYPE)
        self._members: dict[object, object] = members

    def optional(self, key: int | str, kind: type[T]) -> T | None:
        value = self._members.get(key)
        if value is None or isinstance(value, kind):
            return value
        raise Refusal(Status.CBOR_UNEXPECTED_TYPE)

    def required(self, key: int | str, kind: type[T]) -> T:
        value = self.optional(key, kind)
        if value is None:
            raise Refusal(Status.MISSING_PARAMETER)
        return value

    def map(self, key: int | str) -> "Fields":
        """The map under `key`, which is empty if there is none."""
        return Fields(self._members.get(key, {}))

    def maps(self, key: int | str) -> list["Fields"]:
        """The array of maps under `key`, which is empty if there is none."""
        return [Fields(item) for item in self.optional(key, list) or []]

    def __contains__(self, key: int | str) -> bool:
        return key in self._members


def encode(value: object) -> bytes:
    return bytes(cbor2.dumps(value, canonical=True))


def decode(data: bytes) -> Fields:
    try:
        members = cbor2.loads(data) if data else {}
    except Exception as error:  # The decoders of tagged items raise whatever their types raise.
        raise Refusal(Status.INVALID_CBOR) from error
    return Fields(members)
