"""A challenge that only one private key can answer, and the secret that is derived from the answer."""

import contextlib
import hashlib
import secrets

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from plugin import DamagedState

PublicKey = rsa.RSAPublicKey | ec.EllipticCurvePublicKey

MINIMUM_RSA_BITS = 2048
# By the DER of their object identifiers, which is what CKA_EC_PARAMS holds.
CURVES: dict[bytes, ec.EllipticCurve] = {
    bytes.fromhex("06082a8648ce3d030107"): ec.SECP256R1(),
    bytes.fromhex("06052b81040022"): ec.SECP384R1(),
    bytes.fromhex("06052b81040023"): ec.SECP521R1(),
}


def make(key: PublicKey) -> tuple[bytes, bytes]:
    """A new challenge, and its answer."""
    if isinstance(key, rsa.RSAPublicKey):
        answer = secrets.token_bytes(32)
        # Tokens differ in OAEP and cannot be asked which hashes they take. The older padding's weakness needs
        # chosen ciphertexts, and the card is only ever given this one, which the vault authenticates.
        return key.encrypt(answer, padding.PKCS1v15()), answer
    ephemeral = ec.generate_private_key(key.curve)
    point = ephemeral.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return point, ephemeral.exchange(ec.ECDH(), key)


def parse(encoded: str, key: PublicKey) -> bytes:
    """Parses a stored challenge. One that cannot be for this key is rejected before a PIN is asked for."""
    with contextlib.suppress(ValueError):
        challenge = bytes.fromhex(encoded)
        if isinstance(key, ec.EllipticCurvePublicKey):
            ec.EllipticCurvePublicKey.from_encoded_point(key.curve, challenge)
            return challenge
        if len(challenge) == size(key):
            return challenge
    raise DamagedState


def secret_and_check(challenge: bytes, answer: bytes) -> tuple[bytes, str]:
    """Derives the secret and a public check value. ECDH and some RSA tokens report no error for a wrong answer."""
    output = HKDF(SHA256(), length=48, salt=challenge, info=b"mortise pkcs11 1").derive(answer)
    return output[:32], output[32:].hex()


def fingerprint(key: PublicKey) -> str:
    return hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()


def size(key: PublicKey | ec.EllipticCurve) -> int:
    """The bytes in a modulus or a coordinate."""
    return (key.key_size + 7) // 8


def rsa_key(modulus: bytes, exponent: bytes) -> PublicKey | None:
    with contextlib.suppress(ValueError):
        return usable(rsa.RSAPublicNumbers(int.from_bytes(exponent), int.from_bytes(modulus)).public_key())
    return None


def ec_key(parameters: bytes, point: bytes) -> PublicKey | None:
    with contextlib.suppress(KeyError, ValueError):
        curve = CURVES[parameters]
        # The standard wraps the point in an OCTET STRING, and some modules do not. It comes last either way.
        return ec.EllipticCurvePublicKey.from_encoded_point(curve, point[-(1 + 2 * size(curve)) :])
    return None


def certified_key(certificate: bytes) -> PublicKey | None:
    with contextlib.suppress(ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        return usable(x509.load_der_x509_certificate(certificate).public_key())
    return None


def usable(key: object) -> PublicKey | None:
    if isinstance(key, rsa.RSAPublicKey) and key.key_size >= MINIMUM_RSA_BITS:
        return key
    if isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name in (curve.name for curve in CURVES.values()):
        return key
    return None
