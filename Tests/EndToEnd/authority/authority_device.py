"""A device written from docs/authority-protocol.md alone. It shares no code with the agent or the authority.

It speaks level 1, as Mortise 0.1.0 does, and fails on any byte, sort of change or policy key that this level lacks.
"""

import hashlib
import http.client
import io
import json
import os
import struct
from dataclasses import dataclass, field
from types import SimpleNamespace
from urllib.parse import urlsplit

from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_decrypt as decrypt
from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_encrypt as encrypt
from nacl.public import PublicKey, SealedBox
from nacl.signing import SigningKey, VerifyKey

from EndToEnd.authority.authority_api import check_response
from EndToEnd.support.harness import EXIT_CODES, PATIENCE

BINARY = "application/octet-stream"
PAGE = 1 << 20
POLICY_KEYS = {
    *"signIn unlockWith factorOptions idleLock pinTries allowSoftwarePIN requireHardwareKey".split(),
    *"minPasswordLength minPasscodeLength kdf maxOfflineAge signInEvery baselineTries".split(),
}
CODES = {number: code for code, number in EXIT_CODES.items()}
STATUSES = {
    "badInput": 400,
    "wrongSecret": 401,
    "reconnect": 403,
    "refused": 403,
    "notFound": 404,
    "failed": 409,
    "wait": 429,
    "unavailable": 503,
}


def u32(number):
    return struct.pack(">I", number)


def i64(*numbers):
    return struct.pack(f">{len(numbers)}q", *numbers)


def counted(*values):
    values = [value.encode() if isinstance(value, str) else value for value in values]
    return b"".join(u32(len(value)) + value for value in values)


def label(algorithm, purpose):
    return counted("mortise") + u32(1) + counted(algorithm, purpose)


def derive(purpose, value):
    return hashlib.blake2b(label("BLAKE2b-256", purpose) + counted(value), digest_size=32).digest()


class Reader(io.BytesIO):
    def number(self, form):
        return struct.unpack(f">{form}", self.read(struct.calcsize(f">{form}")))[0]

    def bytes(self):
        size = self.number("I")
        value = self.read(size)
        assert len(value) == size
        return value

    def text(self):
        return self.bytes().decode()

    def optional_text(self):
        return self.text() if self.number("B") else None

    @property
    def is_done(self):
        return self.tell() == len(self.getbuffer())


def record(name, **fields):
    return b"\1" + counted(name) + u32(len(fields)) + b"".join(counted(*pair) for pair in fields.items())


def record_removed(name):
    return b"\2" + counted(name)


def document(name, size, upload):
    return b"\4" + counted(name) + i64(size) + counted(upload)


def document_removed(name):
    return b"\5" + counted(name)


def exchange(url, method, path, body=None, headers=None, source=None, tls=None):
    """One request, whose response must be as the OpenAPI file says. Returns its status, content type and body."""
    place = urlsplit(url)
    options = {"timeout": PATIENCE, "source_address": source and (source, 0)}
    if place.scheme == "https":
        connection = http.client.HTTPSConnection(place.netloc, context=tls, **options)
    else:
        connection = http.client.HTTPConnection(place.netloc, **options)
    try:
        connection.request(method, path, body, {"Content-Type": BINARY} | (headers or {}))
        response = connection.getresponse()
        result = response.status, response.headers.get_content_type(), response.read()
    finally:
        connection.close()
    check_response(method, path, *result)
    return result


@dataclass
class Petition:
    endpoint: str
    authority: bytes
    device: bytes
    nonce: bytes = field(default_factory=lambda: os.urandom(32))

    @classmethod
    def parse(cls, request):
        reader = Reader(request[4:])
        return cls(reader.text(), reader.bytes(), reader.bytes(), reader.bytes())

    @property
    def parts(self):
        return counted(self.endpoint, self.authority, self.device, self.nonce)

    @property
    def place(self):
        return u32(4) + self.parts

    def signed(self, key, body=b""):
        message = u32(1) + self.parts + counted(body)
        return message + key.sign(derive("petition", message)).signature

    def answered(self, key, ruling, body=b""):
        """What an authority with this signing key would send."""
        message = u32(1) + counted(self.endpoint, self.device, self.nonce, derive("answer body", body)) + ruling
        return counted(message + key.sign(derive("ruling", message)).signature) + body

    def context(self, purpose):
        return label("XChaCha20-Poly1305", purpose) + counted(b"", b"", self.place, b"")


class Answer:
    """A ruling whose signature has been checked. `verdict` is its sort, or for a refusal its code."""

    def __init__(self, raw, petition, signer):
        whole = Reader(raw)
        signed, self.body, self.raw = whole.bytes(), whole.read(), raw
        VerifyKey(signer).verify(derive("ruling", signed[:-64]), signed[-64:])
        reader = Reader(signed[:-64])
        binding = u32(1) + counted(petition.endpoint, petition.device, petition.nonce, derive("answer body", self.body))
        assert reader.read(len(binding)) == binding
        self.verdict, self.status, self.message, self.advice = reader.text(), 200, None, None
        if self.verdict == "granted":
            self.account = reader.text()
            self.time, self.signed_in_at, self.window = (reader.number("q") / 1000 for _ in range(3))
            self.policy_version, self.policy, self.revision = reader.number("q"), reader.text(), reader.number("q")
            assert json.loads(self.policy).keys() <= POLICY_KEYS
        elif self.verdict == "pending":
            self.slower_by = reader.number("I")
        elif self.verdict == "refused":
            self.verdict, self.message, self.advice = CODES[reader.number("B")], reader.text(), reader.optional_text()
            self.status = STATUSES.get(self.verdict, 500)
        else:
            assert self.verdict in ("revoked", "informed")
        assert reader.is_done
        assert self.verdict in ("granted", "informed") or not self.body

    def must_be(self, verdict):
        assert self.verdict == verdict, (self.verdict, self.message, self.advice)
        return self


class Device:
    """Its cache is `records` and `documents`, which stand at the revision `head`."""

    def __init__(self, authority, source=None, tls=None):
        self.url, self.source, self.tls, self.host = authority.url, source, tls, "laptop"
        self.pinned = self.signer = bytes.fromhex(authority.key)
        self.key, self.data_key = SigningKey.generate(), os.urandom(32)
        self.records, self.documents, self.head = {}, {}, 0

    @property
    def id(self):
        return bytes(self.key.verify_key)[:8].hex()

    def petition(self, endpoint):
        return Petition(endpoint, self.pinned, bytes(self.key.verify_key))

    def post(self, endpoint, request, headers=None):
        return exchange(self.url, "POST", f"/v1/{endpoint}", request, headers, self.source, self.tls)

    def send(self, petition, body=b"", headers=None):
        status, sort, raw = self.post(petition.endpoint, petition.signed(self.key, body), headers)
        assert sort == BINARY, (status, raw)
        answer = Answer(raw, petition, self.signer)
        assert status == answer.status, (status, answer.verdict, answer.message)
        return answer

    def ask(self, endpoint, body=b""):
        return self.send(self.petition(endpoint), body)

    def check_in(self):
        return self.ask("check-in")

    def hello(self):
        reader = Reader(self.ask("hello").must_be("informed").body)
        greeting = SimpleNamespace(method=reader.text(), sealing_key=reader.bytes())
        assert reader.is_done
        return greeting

    def claim(self, petition, account, credential, enrol=True):
        """The body of a sign-in or an invitation."""
        data_key = b"\1" + counted(self.data_key) if enrol else b"\0"
        plaintext = petition.place + counted(account) + credential + data_key + counted(self.host)
        return SealedBox(PublicKey(self.hello().sealing_key)).encrypt(plaintext)

    def sign_in(self, account, password, code, enrol=True, headers=None):
        petition = self.petition("sign-in")
        return self.send(petition, self.claim(petition, account, counted("password", password, code), enrol), headers)

    def invite(self, account):
        petition = self.petition("invite")
        answer = self.send(petition, self.claim(petition, account, counted("none"), enrol=False))
        if answer.verdict == "informed":
            reader = Reader(answer.body)
            answer.address, answer.code, answer.shortcut = reader.text(), reader.text(), reader.optional_text()
            answer.interval, answer.life, answer.ticket = reader.number("I"), reader.number("I"), reader.bytes()
            assert reader.is_done
        return answer

    def redeem(self, account, ticket, enrol=True):
        petition = self.petition("sign-in")
        return self.send(petition, self.claim(petition, account, counted("ticket", ticket), enrol))

    def seal(self, petition, plaintext):
        nonce = os.urandom(24)
        return nonce + encrypt(plaintext, petition.context("data request"), nonce, self.data_key)

    def ask_sealed(self, endpoint, plaintext):
        petition = self.petition(endpoint)
        answer = self.send(petition, self.seal(petition, plaintext))
        if answer.body:
            answer.plaintext = decrypt(
                answer.body[24:], petition.context("data answer"), answer.body[:24], self.data_key
            )
        return answer

    def page(self, position):
        answer = self.ask_sealed("sync", i64(*position))
        if answer.verdict == "granted":
            reader = Reader(answer.plaintext)
            answer.changes = list(changes_in(Reader(reader.bytes())))
            answer.next, answer.is_last = [reader.number("q") for _ in range(4)], bool(reader.number("B"))
            assert reader.is_done
        return answer

    def sync(self, between_pages=lambda: None):
        """Brings the cache up to date, and returns the pages."""
        pages = [self.page([self.head, self.head, 0, 0]).must_be("granted")]
        while not pages[-1].is_last:
            between_pages()
            pages.append(self.page(pages[-1].next).must_be("granted"))
        unfinished = bytearray()
        for sort, name, *details in (change for page in pages for change in page.changes):
            if sort == "record":
                self.records[name] = details[0]
            elif sort == "part":
                size, offset, part = details
                assert offset in (0, len(unfinished))
                unfinished[offset:] = part
                if len(unfinished) == size:
                    self.documents[name] = bytes(unfinished)
            else:
                (self.records if sort == "record removed" else self.documents).pop(name, None)
        self.head = pages[-1].next[1]
        return pages

    def upload_part(self, upload, offset, part):
        return self.ask_sealed("upload", counted(upload) + i64(offset) + counted(part))

    def upload(self, contents):
        upload = os.urandom(16)
        for offset in range(0, max(1, len(contents)), PAGE):
            self.upload_part(upload, offset, contents[offset : offset + PAGE]).must_be("granted")
        return upload

    def write(self, *changes, head=None, receipts=()):
        seen = i64(self.head if head is None else head) + u32(len(receipts)) + b"".join(i64(*r) for r in receipts)
        answer = self.ask_sealed("write", seen + counted(b"".join(changes)))
        if answer.verdict == "granted":
            answer.receipt = struct.unpack(">qq", answer.plaintext)
        return answer

    def put_document(self, name, contents):
        return self.write(document(name, len(contents), self.upload(contents)))


def changes_in(reader):
    while not reader.is_done:
        tag, name = reader.number("B"), reader.text()
        if tag == 1:
            yield "record", name, {reader.text(): reader.bytes() for _ in range(reader.number("I"))}
        elif tag == 3:
            yield "part", name, reader.number("q"), reader.number("q"), reader.bytes()
        else:
            yield {2: "record removed", 5: "document removed"}[tag], name
