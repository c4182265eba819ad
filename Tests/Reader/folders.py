"""The section "Folders and disks"."""

from typing import NamedTuple

from cryptography.hazmat.primitives.hashes import SHA512
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from nacl.bindings import crypto_box_seal_open, crypto_box_seed_keypair
from nacl.exceptions import CryptoError

from .encoding import Fields, require
from .primitives import derive, label
from .structure import Structure
from .wrapping import WrongSecret, strong_seed

FOLDER_KEYS = "mortise/folder/"


class Location(NamedTuple):
    identifier: bytes
    file_system: bytes
    path: str
    last_seen_at: str


def read_location(data: bytes) -> Location:
    with Fields(data) as fields:
        return Location(fields.blob(16), fields.blob(16), fields.text(), fields.text())


def folder_identifier(key: bytes) -> bytes:
    """What the kernel calls this master key."""
    return HKDF(SHA512(), 16, salt=None, info=b"fscrypt\0\1").derive(key)


def open_folder_seal(seal: bytes, recovery_key: bytes) -> bytes:
    """The folder's master key, from its attribute `user.mortise.key`."""
    with Structure.of(seal, version=1) as fields:
        salt, box = fields.take("salt", lambda value: value.blob(16)), fields.take("box", Fields.blob)
    try:
        plaintext = crypto_box_seal_open(box, *crypto_box_seed_keypair(strong_seed(salt, recovery_key)))
    except CryptoError:
        raise WrongSecret("recovery") from None
    with Fields(plaintext) as opened:
        require(opened.blob() == label("X25519-XSalsa20-Poly1305", "recovery seal"), "the box is no recovery seal")
        return opened.blob(32)


def disk_key_id(key: bytes) -> str:
    """The `mortise-key` in the token of the disk that this key opens."""
    return derive("disk key ID", key).hex()
