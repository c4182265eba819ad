"""The sections "The header", "A membership", "An enrolment" and "The anchor"."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .encoding import Fields, counted, i64, require, u32
from .primitives import derive

ABSENT = b"\0"


class HeaderFields(Fields):
    """Also builds the copy of the plaintext that the anchor covers, in which some fields are blank."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.copied = b""
        self.copied_up_to = 0

    @contextmanager
    def anchored_as(self, blank: bytes) -> Iterator[None]:
        self.copied += self.data[self.copied_up_to : self.offset] + blank
        yield
        self.copied_up_to = self.offset

    @property
    def anchored(self) -> bytes:
        return self.copied + self.data[self.copied_up_to :]

    def tie(self) -> tuple[str, int] | None:
        return self.optional(lambda: (self.text(), self.u32()))


@dataclass
class Enrolment:
    identity: bytes
    id: str
    kind: str
    options: dict[str, str]
    salt: bytes
    stretching: tuple[int, int] | None
    label: str
    state: bytes
    device_state: bytes
    wrapper: bytes
    loss: str | None
    tie: tuple[str, int] | None
    misses: int


@dataclass
class Membership:
    authority_key: bytes
    account: str
    statement: bytes
    dealt_policy: str | None


@dataclass
class Header:
    policy: str
    main_way: str
    enrolments: list[Enrolment]
    keyring: bytes
    rotation_due: bool
    older_copy: bool
    previous_anchors: list[bytes]
    membership: Membership | None
    anchor: bytes


def read_enrolment(fields: HeaderFields) -> Enrolment:
    start = fields.offset
    id, kind = fields.text(), fields.text()
    options = fields.many(lambda: (fields.text(), fields.text()))
    salt = fields.blob()
    stretching = fields.optional(lambda: (fields.u32(), fields.u32()))
    identity = fields.data[start : fields.offset]
    label, state, device_state, wrapper = fields.text(), fields.blob(), fields.blob(), fields.blob()
    fields.optional(fields.u32)  # device tries
    loss, tie = fields.optional(fields.text), fields.tie()
    with fields.anchored_as(u32(0) + counted(bytes(32)) + i64(0)):
        misses, _boot, _uptime = fields.u32(), fields.blob(32), fields.i64()

    require(re.fullmatch("[0-9a-f]{6}", id) is not None, "an enrolment's ID is not six hexadecimal digits")
    require(options == sorted(options), "an enrolment's options are not sorted")
    if stretching:
        require(64 <= stretching[0] <= 4096 and 3 <= stretching[1] <= 64, "the stretching is out of bounds")
    if loss is None:
        require(len(salt) == 16, "a salt is not 16 bytes long")
    else:
        require(not (salt or state or device_state or wrapper), "an invalidated enrolment keeps something")
    return Enrolment(
        identity, id, kind, dict(options), salt, stretching, label, state, device_state, wrapper, loss, tie, misses
    )


def read_membership(fields: HeaderFields) -> Membership:
    _url, authority_key, account = fields.text(), fields.blob(32), fields.text()
    _signing_key, statement = fields.blob(32), fields.blob()
    with fields.anchored_as(i64(0) * 4 + ABSENT + counted(b"")):
        _times = [fields.i64() for _ in range(4)]
        _powered, _boot = fields.optional(fields.i64), fields.text()
    _lapse, _checkpoint, _misfit = fields.optional(fields.text), fields.i64(), fields.optional(fields.text)
    dealt = fields.optional(lambda: (fields.text(), fields.text()))
    fields.tie()
    with fields.anchored_as(i64(0) + u32(0) + ABSENT + b"\0"):
        _head, _receipts = fields.i64(), fields.many(lambda: (fields.i64(), fields.i64()))
        _synchronized, _forgotten = fields.optional(fields.i64), fields.flag()
    return Membership(authority_key, account, statement, dealt[0] if dealt else None)


def read_header(plaintext: bytes, key_id: bytes) -> Header:
    fields = HeaderFields(plaintext)
    with fields:
        policy, main_way = fields.text(), fields.text()
        enrolments = fields.many(lambda: read_enrolment(fields))
        keyring, rotation_due, older_copy = fields.blob(), fields.flag(), fields.flag()
        with fields.anchored_as(b"\0"):
            require(fields.u8() <= 7, "`following` has an unknown bit")
        previous = fields.many(fields.blob)
        membership = fields.optional(lambda: read_membership(fields))
    anchor = derive("anchor", key_id, fields.anchored)
    return Header(policy, main_way, enrolments, keyring, rotation_due, older_copy, previous, membership, anchor)
