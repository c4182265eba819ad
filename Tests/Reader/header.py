"""The sections "The header", "A membership", "An enrolment" and "The anchor", and their part of "Format 1"."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from .encoding import Fields, counted, i64, require, u32
from .primitives import derive, is_signed
from .structure import Structure, is_format_1

ABSENT = b"\0"


@dataclass
class Enrolment:
    identity: bytes
    id: str
    kind: str
    options: dict[str, str]
    salt: bytes
    stretching: tuple[int, int] | None
    label: str = ""
    state: bytes = b""
    device_state: bytes = b""
    wrapper: bytes = b""
    loss: str | None = None
    tie: tuple[str, int] | None = None
    misses: int = 0
    spare_wrapper: bytes = b""
    has_changing_state: bool = False

    def checked(self) -> "Enrolment":
        if self.loss is None:
            require(len(self.salt) == 16, "a salt is not 16 bytes long")
        else:
            kept = self.salt or self.state or self.device_state or self.wrapper or self.spare_wrapper
            require(not kept, "an invalidated enrolment keeps something")
        return self


class Address(NamedTuple):
    url: str
    authority_key: bytes
    account: str


@dataclass
class Membership:
    address: Address
    statement: bytes
    dealt_policy: str | None
    former_keys: list[bytes]


class SinceBaseline(NamedTuple):
    """`given_at` is the wall time, in milliseconds."""

    given_at: int
    lapse: str | None


@dataclass
class Header:
    format: int
    policy: str
    main_way: str
    enrolments: list[Enrolment]
    keyring: bytes
    recipients: bytes | None
    rotation_due: bool
    older_copy: bool
    previous_anchors: list[bytes]
    membership: Membership | None
    anchor: bytes
    since_baseline: SinceBaseline | None = None


def read_identity(fields: Fields) -> Enrolment:
    start = fields.offset
    id, kind = fields.text(), fields.text()
    options = fields.many(lambda: (fields.text(), fields.text()))
    salt = fields.blob()
    stretching = fields.optional(lambda: (fields.u32(), fields.u32()))
    require(re.fullmatch("[0-9a-f]{6}", id) is not None, "an enrolment's ID is not six hexadecimal digits")
    require(options == sorted(options), "an enrolment's options are not sorted")
    if stretching:
        require(64 <= stretching[0] <= 4096 and 3 <= stretching[1] <= 64, "the stretching is out of bounds")
    return Enrolment(fields.data[start : fields.offset], id, kind, dict(options), salt, stretching)


def read_tie(fields: Fields) -> tuple[str, int]:
    return fields.text(), fields.u32()


def read_misses(fields: Fields) -> int:
    misses, _boot, _uptime = fields.u32(), fields.blob(32), fields.i64()
    return misses


def read_address(fields: Fields) -> Address:
    return Address(fields.text(), fields.blob(32), fields.text())


def read_dealt_policy(fields: Fields) -> str:
    policy, _main_way = fields.text(), fields.text()
    return policy


def read_clocks(fields: Fields) -> int:
    """The wall time from which they count."""
    start, highest, _uptime, _elapsed = (fields.i64() for _ in range(4))
    _powered, boot_id = fields.optional(fields.i64), fields.text()
    require(start <= highest and len(boot_id) == 36, "the clocks make no sense")
    return start


def read_since_baseline(fields: Fields) -> SinceBaseline:
    return SinceBaseline(read_clocks(fields), fields.optional(fields.text))


def skip_seen(fields: Fields) -> None:
    _head, _receipts = fields.i64(), fields.many(lambda: (fields.i64(), fields.i64()))


def skip_following(fields: Fields) -> None:
    require(fields.u8() <= 7, "`following` has an unknown bit")


def read_header(plaintext: bytes, key_id: bytes) -> Header:
    if is_format_1(plaintext):
        return read_format_1_header(plaintext, key_id)
    with Structure.of(plaintext) as counters, Structure.of(anchored := counters.raw("anchored")) as fields:
        counters.take("following", skip_following)
        enrolments = zip(fields.many("enrolments"), counters.many("enrolments"), strict=True)
        membership = fields.optional("membership", Structure)
        return Header(
            format=2,
            policy=fields.take("policy", Fields.text),
            main_way=fields.take("main way", Fields.text),
            enrolments=[join_enrolment(*parts) for parts in enrolments],
            keyring=fields.take("keyring", Fields.blob),
            recipients=counters.take("recipients", Fields.blob),
            rotation_due=fields.take("rotation due", Fields.flag),
            older_copy=fields.take("older copy", Fields.flag),
            previous_anchors=fields.take("previous anchors", lambda value: value.many(value.blob)),
            membership=join_membership(membership, counters.take("membership", Structure)) if membership else None,
            anchor=derive("anchor", key_id, anchored),
            since_baseline=counters.optional("since baseline", read_since_baseline),
        )


def join_enrolment(fields: Structure, counters: Structure) -> Enrolment:
    with fields, counters:
        enrolment = fields.take("identity", read_identity)
        enrolment.label = fields.take("label", Fields.text)
        enrolment.state = counters.take("state", Fields.blob)
        enrolment.has_changing_state = counters.take("changing state", Fields.flag)
        enrolment.device_state = fields.take("device state", Fields.blob)
        enrolment.wrapper = counters.take("wrapper", Fields.blob)
        enrolment.spare_wrapper = counters.take("spare wrapper", Fields.blob)
        fields.optional("device tries", Fields.u32)
        enrolment.loss = fields.optional("loss", Fields.text)
        enrolment.tie = fields.optional("tie", read_tie)
        fields.optional("measured options", lambda value: value.many(lambda: (value.text(), value.text())))
        enrolment.misses = counters.take("attempts", read_misses)
    return enrolment.checked()


def read_former_keys(fields: Fields, address: Address) -> list[bytes]:
    """The keys that have handed over, one after another, to the authority's present key."""
    handovers = [(fields.blob(32), fields.blob(32), fields.blob(64)) for _ in range(fields.u32())]
    keys = [former for former, _next, _signature in handovers]
    for (former, next, signature), expected in zip(handovers, [*keys, address.authority_key][1:], strict=True):
        require(next == expected, "the handovers do not lead to the authority's key")
        require(is_signed(former, "key handover", next, signature), "a handover is not its former key's")
    return keys


def join_membership(fields: Structure, counters: Structure) -> Membership:
    with fields, counters:
        fields.take("signing key", lambda value: value.blob(32))
        fields.take("checkpoint", Fields.i64)
        fields.optional("lapse", Fields.text)
        fields.optional("misfit", Fields.text)
        fields.optional("tie", read_tie)
        fields.optional("password version", Fields.i64)
        fields.optional("escrow", Fields.blob)
        address = fields.take("address", read_address)
        former_keys = fields.optional("handovers", lambda value: read_former_keys(value, address)) or []
        counters.take("clocks", read_clocks)
        counters.take("seen", skip_seen)
        counters.optional("last synchronized", Fields.i64)
        counters.take("forgotten", Fields.flag)
        statement = fields.take("statement", Fields.blob)
        return Membership(address, statement, fields.optional("dealt", read_dealt_policy), former_keys)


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


def read_format_1_enrolment(fields: HeaderFields) -> Enrolment:
    enrolment = read_identity(fields)
    enrolment.label = fields.text()
    enrolment.state = fields.blob()
    enrolment.device_state = fields.blob()
    enrolment.wrapper = fields.blob()
    fields.optional(fields.u32)  # device tries
    enrolment.loss = fields.optional(fields.text)
    enrolment.tie = fields.optional(lambda: read_tie(fields))
    with fields.anchored_as(u32(0) + counted(bytes(32)) + i64(0)):
        enrolment.misses = read_misses(fields)
    return enrolment.checked()


def read_format_1_membership(fields: HeaderFields) -> Membership:
    address = read_address(fields)
    _signing_key, statement = fields.blob(32), fields.blob()
    with fields.anchored_as(i64(0) * 4 + ABSENT + counted(b"")):
        read_clocks(fields)
    _lapse, _checkpoint, _misfit = fields.optional(fields.text), fields.i64(), fields.optional(fields.text)
    dealt_policy = fields.optional(lambda: read_dealt_policy(fields))
    fields.optional(lambda: read_tie(fields))
    with fields.anchored_as(i64(0) + u32(0) + ABSENT + b"\0"):
        skip_seen(fields)
        _synchronized, _forgotten = fields.optional(fields.i64), fields.flag()
    former_keys = [] if fields.at_end else read_former_keys(fields, address)
    return Membership(address, statement, dealt_policy, former_keys)


def read_format_1_header(plaintext: bytes, key_id: bytes) -> Header:
    fields = HeaderFields(plaintext)
    with fields:
        policy, main_way = fields.text(), fields.text()
        enrolments = fields.many(lambda: read_format_1_enrolment(fields))
        keyring, rotation_due, older_copy = fields.blob(), fields.flag(), fields.flag()
        with fields.anchored_as(b"\0"):
            skip_following(fields)
        previous = fields.many(fields.blob)
        membership = fields.optional(lambda: read_format_1_membership(fields))
    anchor = derive("anchor", key_id, fields.anchored)
    return Header(
        1, policy, main_way, enrolments, keyring, None, rotation_due, older_copy, previous, membership, anchor
    )
