"""The section "Primitives", and the cipher of documents' files."""

import ctypes
import hashlib
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA512
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand
from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_decrypt
from nacl.exceptions import BadSignatureError, CryptoError
from nacl.signing import VerifyKey

from .encoding import Malformed, counted, require, u32

# Each purpose has a version of its own, and so far all are the same.
PURPOSE_VERSION = 1
CHUNK = 16384
TAG = 16

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
XXH3.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int64]
XXH3.restype = ctypes.c_int64


def label(algorithm: str, purpose: str) -> bytes:
    return counted(b"mortise") + u32(PURPOSE_VERSION) + counted(algorithm.encode(), purpose.encode())


def derive(purpose: str, *inputs: bytes) -> bytes:
    return hashlib.blake2b(label("BLAKE2b-256", purpose) + counted(*inputs), digest_size=32).digest()


def is_signed(public_key: bytes, purpose: str, message: bytes, signature: bytes) -> bool:
    """As docs/authority-protocol.md has it."""
    try:
        VerifyKey(public_key).verify(derive(purpose, message), signature)
    except BadSignatureError:
        return False
    return True


def checksum(seed: int, *inputs: bytes) -> int:
    for input in inputs:
        seed = XXH3(input, len(input), seed)
    return seed


@dataclass(frozen=True)
class Scope:
    """The two identifiers that are in every context."""

    vault_id: bytes
    key_id: bytes

    def with_key_id(self, key_id: bytes) -> "Scope":
        return Scope(self.vault_id, key_id)

    def context(self, algorithm: str, purpose: str, object: bytes = b"", field: bytes = b"") -> bytes:
        return label(algorithm, purpose) + counted(self.vault_id, self.key_id, object, field)

    def unseal(self, sealed: bytes, key: bytes, purpose: str, object: bytes = b"", field: bytes = b"") -> bytes:
        context = self.context("XChaCha20-Poly1305", purpose, object, field)
        try:
            return bytes(crypto_aead_xchacha20poly1305_ietf_decrypt(sealed[24:], context, sealed[:24], key))
        except CryptoError:
            raise Malformed(f"the value sealed for `{purpose}` does not open") from None


def cobblestone_256(message: bytes, input_key: bytes, context: bytes) -> bytes:
    """Decrypts a message of https://c2sp.org/chunked-encryption."""
    salt, commitment, chunks = message[:24], message[24:56], message[56:]
    info = b"c2sp.org/chunked-encryption@v1+AEAD_AES_256_GCM\0" + salt + context
    derived = HKDFExpand(SHA512(), 32 + 12 + 32, info).derive(input_key)
    cipher, base_nonce = AESGCM(derived[:32]), int.from_bytes(derived[32:44], "big")
    require(commitment == derived[44:], "a document's commitment is wrong")
    require(len(chunks) % (CHUNK + TAG) >= TAG, "a document has no last chunk")
    try:
        return b"".join(
            cipher.decrypt((base_nonce ^ number).to_bytes(12, "big"), chunks[start : start + CHUNK + TAG], None)
            for number, start in enumerate(range(0, len(chunks), CHUNK + TAG))
        )
    except InvalidTag:
        raise Malformed("a document's chunk does not open") from None
