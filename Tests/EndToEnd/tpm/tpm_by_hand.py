"""Opens a TPM vault's wrappers as docs/format.md says, with tpm2-tools and no part of Mortise."""

import hashlib
import shutil
import sqlite3
import struct
from types import SimpleNamespace

from nacl import bindings, exceptions, public, pwhash

from Reader.header import read_header


def field(value):
    return struct.pack(">I", len(value)) + value


def label(algorithm, purpose):
    return field(b"mortise") + struct.pack(">I", 1) + field(algorithm.encode()) + field(purpose.encode())


def derive(purpose, *inputs):
    return hashlib.blake2b(label("BLAKE2b-256", purpose) + b"".join(map(field, inputs)), digest_size=32).digest()


def sized(value):
    return struct.pack(">H", len(value)) + value


class Reader:
    def __init__(self, data):
        self.data = data

    def take(self, count):
        taken, self.data = self.data[:count], self.data[count:]
        return taken

    def u32(self):
        return int.from_bytes(self.take(4))

    def bytes(self):
        return self.take(self.u32())

    def list(self, read):
        return [read() for _ in range(self.u32())]

    def optional(self, read):
        return read() if self.take(1) == b"\1" else None


class Thief:
    """Has a copy of all the files of a home, and the run of its chip."""

    def __init__(self, home, chip):
        self.chip = chip
        home.run("agent", "stop")
        database = sqlite3.connect(shutil.copy(home.database, chip.folder))
        query = "SELECT vault_id, key_id, binding, device, header FROM vault"
        *context, binding, device, sealed = database.execute(query).fetchone()
        database.close()

        stored = Reader((home.path / f"device/personal/{binding.hex()}.tpm").read_bytes())
        self.storage_key = hex(stored.u32())
        _name, _description, credential, seed = (stored.bytes() for _ in range(4))
        self.write("credential", bytes.fromhex("badcc0de00000001") + sized(credential) + sized(seed))
        chip.tool("activatecredential", "-c", self.storage_key, "-C", self.storage_key, "-i", "credential", "-o", "out")
        self.sealed_secret = (chip.folder / "out").read_bytes()
        self.header_key = derive("header key", self.sealed_secret)

        associated = label("XChaCha20-Poly1305", "header") + b"".join(map(field, [*context, binding, device]))
        decrypt = bindings.crypto_aead_xchacha20poly1305_ietf_decrypt
        header = read_header(decrypt(sealed[24:], associated, sealed[:24], self.header_key), key_id=context[1])
        self.enrolments = {each.kind: self._enrolment(each) for each in header.enrolments}

    def write(self, name, contents):
        (self.chip.folder / name).write_bytes(contents)

    def stretch(self, kind, secret):
        """The stretched secret, and the two values that the chip is given."""
        enrolment = self.enrolments[kind]
        memory, passes = enrolment.cost
        stretched = pwhash.argon2id.kdf(32, secret.encode(), enrolment.salt, passes, memory << 20)
        return stretched, derive("tpm gate secret", stretched), derive("tpm gate message", stretched)

    def bind(self, kind, message, *authority, works=True):
        """Has the enrolment's key make an HMAC. Returns that, or the complaint."""
        self.write("private", sized(self.enrolments[kind].private))
        self.write("public", self.enrolments[kind].public)
        self.chip.tool("load", "-C", self.storage_key, "-r", "private", "-u", "public", "-c", "key")
        self.chip.tool("flushcontext", "--transient-object")
        self.write("message", message)
        result = self.chip.tool("hmac", "-c", "key", *authority, "message", works=works)
        self.chip.tool("flushcontext", "--transient-object")
        return result

    def present(self, kind, secret, works=True):
        """Gives a secret to the enrolment's index, in a new policy session. Returns the complaint, if any."""
        self.chip.tool("flushcontext", "--saved-session")
        self.chip.tool("flushcontext", "--loaded-session")
        self.chip.tool("startauthsession", "--policy-session", "-S", "policy")
        index = self.enrolments[kind].index
        return self.chip.tool("policysecret", "-S", "policy", "-c", index, f"hex:{secret.hex()}", works=works)

    def opens(self, kind, stretched, bound):
        enrolment = self.enrolments[kind]
        key = public.PrivateKey.from_seed(derive("wrapping seed", enrolment.salt, stretched, bound))
        try:
            return bool(public.SealedBox(key).decrypt(enrolment.wrapper))
        except exceptions.CryptoError:
            return False

    @staticmethod
    def _enrolment(stored):
        gate = Reader(stored.device_state)
        found = SimpleNamespace(kind=stored.kind, salt=stored.salt, cost=stored.stretching, wrapper=stored.wrapper)
        found.private, found.public, found.index = gate.bytes(), gate.bytes(), gate.optional(lambda: hex(gate.u32()))
        return found
