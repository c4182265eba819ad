"""The sections "From a secret to the account key", "The keyring", "The rescue" and "The recovery key"."""

import hashlib
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from nacl.bindings import crypto_box_seal_open, crypto_box_seed_keypair
from nacl.exceptions import CryptoError
from nacl.pwhash import argon2id

from .encoding import Fields, require
from .header import Enrolment, HeaderFields, read_format_1_enrolment, read_identity
from .primitives import Scope, derive
from .structure import Structure, is_format_1

SYMBOLS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
LOOK_ALIKES = str.maketrans("OIL|U", "0111V", " -")

# The bytes themselves, or a device that gives them for an enrolment's state.
Secret = bytes | Callable[[bytes], bytes]
# By kind. A kind that the way repeats has a list.
Secrets = Mapping[str, Secret | list[Secret]]


class WrongSecret(Exception):
    """The secrets open no way."""


def typed(secret: str) -> bytes:
    return unicodedata.normalize("NFC", secret).encode()


def recovery_key(written: str) -> bytes:
    symbols = written.upper().translate(LOOK_ALIKES)
    require(len(symbols) == 56 and set(symbols) <= set(SYMBOLS), "a recovery key is 56 symbols")
    decoded = sum(SYMBOLS.index(symbol) << 5 * place for place, symbol in enumerate(reversed(symbols)))
    key, checksum = (decoded >> 24).to_bytes(32, "big"), (decoded & 0xFFFFFF).to_bytes(3, "big")
    require(hashlib.blake2b(key, digest_size=32).digest()[:3] == checksum, "the recovery key is mistyped")
    return key


def strong_seed(salt: bytes, secret: bytes) -> bytes:
    return derive("wrapping seed", salt, secret)


def seed(enrolment: Enrolment, secret: bytes, device_key: bytes) -> bytes:
    if enrolment.stretching is None:
        return strong_seed(enrolment.salt, secret)
    mebibytes, passes = enrolment.stretching
    stretched = argon2id.kdf(32, secret, enrolment.salt, opslimit=passes, memlimit=mebibytes << 20)
    return derive("wrapping seed", enrolment.salt, stretched, derive("device binding", device_key, stretched))


@dataclass
class Opened:
    enrolment: Enrolment
    public_key: bytes
    shares: dict[str, bytes]


def open_wrapper(scope: Scope, enrolments: list[Enrolment], kind: str, secret: Secret, device_key: bytes) -> Opened:
    for enrolment in enrolments:
        if enrolment.kind != kind or not enrolment.wrapper:
            continue
        given = secret if isinstance(secret, bytes) else secret(enrolment.state)
        public_key, private_key = crypto_box_seed_keypair(seed(enrolment, given, device_key))
        try:
            box = crypto_box_seal_open(enrolment.wrapper, public_key, private_key)
        except CryptoError:
            continue
        with Fields(box) as fields:
            context = scope.context("X25519-XSalsa20-Poly1305", "wrapper", enrolment.identity)
            require(fields.blob() == context, "a wrapper is from elsewhere")
            return Opened(enrolment, public_key, dict(fields.many(lambda: (fields.text(), fields.blob(32)))))
    raise WrongSecret(kind)


def share_name(enrolments: list[Enrolment]) -> str:
    kinds = sorted(enrolment.kind for enrolment in enrolments)
    chosen = sorted(enrolment.id for enrolment in enrolments if kinds.count(enrolment.kind) > 1)
    return ":".join(["+".join(kinds), *chosen])


def open_way(
    scope: Scope, enrolments: list[Enrolment], secrets: Secrets, device_key: bytes = b""
) -> tuple[bytes, list[Opened]]:
    """The account key, from the secrets of one way, and the wrappers that gave it."""
    wrappers = [
        open_wrapper(scope, enrolments, kind, secret, device_key)
        for kind, given in secrets.items()
        for secret in (given if isinstance(given, list) else [given])
    ]
    name, key = share_name([wrapper.enrolment for wrapper in wrappers]), 0
    for wrapper in wrappers:
        if name not in wrapper.shares:
            raise WrongSecret(f"{name} is no way")
        key ^= int.from_bytes(wrapper.shares[name], "big")
    return key.to_bytes(32, "big"), wrappers


@dataclass
class Recipient:
    """Only the identity, the label and the state of its enrolment are set."""

    enrolment: Enrolment
    public_key: bytes


@dataclass
class Keyring:
    index_key: bytes
    policy: str
    # None where they are sealed apart from it, and were not given.
    recipients: list[Recipient] | None
    provider_key: bytes
    allegiance: tuple[bytes, bytes, int] | None
    recovery: Recipient | None = None


def read_key(fields: Fields) -> bytes:
    return fields.blob(32)


def read_allegiance(fields: Fields) -> tuple[bytes, bytes, int]:
    return fields.blob(32), fields.blob(32), fields.i64()


def read_recipient(fields: Structure) -> Recipient:
    with fields:
        enrolment = fields.take("identity", read_identity)
        enrolment.label = fields.take("label", Fields.text)
        enrolment.state = fields.take("state", Fields.blob)
        return Recipient(enrolment, fields.take("public key", read_key))


def read_format_1_recipient(fields: Fields) -> Recipient:
    kind = fields.text()
    with Fields(fields.blob()) as identity:
        enrolment = read_identity(identity)
    require(kind == enrolment.kind, "a recipient has two kinds")
    return Recipient(enrolment, read_key(fields))


def read_keyring(plaintext: bytes) -> Keyring:
    if is_format_1(plaintext):
        with Fields(plaintext) as fields:
            return Keyring(
                index_key=read_key(fields),
                policy=fields.text(),
                recipients=fields.many(lambda: read_format_1_recipient(fields)),
                provider_key=read_key(fields),
                allegiance=fields.optional(lambda: read_allegiance(fields)),
            )
    with Structure.of(plaintext) as named:
        return Keyring(
            index_key=named.take("index key", read_key),
            policy=named.take("policy", Fields.text),
            recipients=None,
            provider_key=named.take("provider key", read_key),
            allegiance=named.optional("allegiance", read_allegiance),
            recovery=named.optional("recovery", lambda value: Recipient(read_identity(value), read_key(value))),
        )


def open_keyring(
    scope: Scope, sealed: bytes, account_key: bytes, wrappers: list[Opened], sealed_recipients: bytes | None = None
) -> Keyring:
    keyring = read_keyring(scope.unseal(sealed, account_key, "keyring"))
    if sealed_recipients is not None:
        with Structure.of(scope.unseal(sealed_recipients, account_key, "recipients", sealed)) as fields:
            keyring.recipients = [read_recipient(each) for each in fields.many("recipients")]
    if keyring.recipients is not None:
        listed = [(each.enrolment.identity, each.public_key) for each in keyring.recipients]
        for wrapper in wrappers:
            require((wrapper.enrolment.identity, wrapper.public_key) in listed, "a wrapper's key is no recipient's")
    return keyring


@dataclass
class Rescue:
    scope: Scope
    recovery: Enrolment
    payload: bytes
    recipients: bytes | None = None
    invalidated: list[str] | None = None
    spare_ways: list[str] = field(default_factory=list)
    spares: list[Enrolment] = field(default_factory=list)


def read_bare_enrolment(fields: HeaderFields) -> Enrolment:
    enrolment = read_format_1_enrolment(fields)
    require((enrolment.label, enrolment.tie, enrolment.misses) == ("", None, 0), "the rescue tells too much")
    return enrolment


def read_spares(data: bytes) -> tuple[list[str], list[Enrolment]]:
    fields = HeaderFields(data)
    with fields:
        return fields.many(fields.text), fields.many(lambda: read_bare_enrolment(fields))


def read_rescue(data: bytes) -> Rescue:
    if not is_format_1(data):
        with Structure.of(data) as named:
            rescue = read_rescue(named.raw("recovery"))
            rescue.recipients = named.optional("recipients", Fields.blob)
            rescue.invalidated = named.optional("invalidated", lambda value: value.many(value.text))
            if spares := named.optional("spares", Fields.rest):
                rescue.spare_ways, rescue.spares = read_spares(spares)
        return rescue
    fields = HeaderFields(data)
    with fields:
        return Rescue(Scope(fields.blob(16), fields.blob(16)), read_bare_enrolment(fields), fields.blob())


def open_rescue(rescue: Rescue, way: bytes | Secrets) -> tuple[bytes, Keyring]:
    """The account key and the keyring, from the recovery key or the secrets of a spare way."""
    secrets = {"recovery": way} if isinstance(way, bytes) else way
    account_key, wrappers = open_way(rescue.scope, [rescue.recovery, *rescue.spares], secrets)
    keyring = open_keyring(rescue.scope, rescue.payload, account_key, wrappers, rescue.recipients)
    if rescue.spares:
        kept = keyring.recovery and keyring.recovery.enrolment.identity
        require(kept == rescue.recovery.identity, "a spare way would not keep the recovery key")
    return account_key, keyring
