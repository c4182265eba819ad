"""Tokens and their keys, through PyKCS11."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import challenge
import PyKCS11 as p11  # type: ignore[import-not-found, import-untyped, unused-ignore]
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from plugin import Failure

GONE = (
    p11.CKR_DEVICE_REMOVED,
    p11.CKR_SESSION_CLOSED,
    p11.CKR_SESSION_HANDLE_INVALID,
    p11.CKR_SLOT_ID_INVALID,
    p11.CKR_TOKEN_NOT_PRESENT,
    p11.CKR_TOKEN_NOT_RECOGNIZED,
)


@dataclass
class Key:
    id: bytes
    label: str
    public: challenge.PublicKey


class Token:
    def __init__(self, library: Any, slot: int) -> None:
        self.library = library
        self.slot = slot
        info = self.info()
        self.label = unpadded(info.label)
        self.serial = unpadded(info.serialNumber)
        self.initialized = bool(info.flags & p11.CKF_TOKEN_INITIALIZED)

    def info(self) -> Any:
        return self.library.getTokenInfo(self.slot)

    @functools.cached_property
    def session(self) -> Any:
        """One session for all steps. It ends if the card is removed, so a PIN never reaches a swapped card."""
        return self.library.openSession(self.slot)

    def require_unchanged(self) -> None:
        # Modules differ in which error a removal gives.
        with contextlib.suppress(p11.PyKCS11Error):
            self.session.getSessionInfo()
            if unpadded(self.info().serialNumber) == self.serial:
                return
        raise p11.PyKCS11Error(p11.CKR_DEVICE_REMOVED)

    def keys(self) -> list[Key]:
        """The public keys of a usable type that can be read without a PIN."""
        keys: dict[bytes, list[Key]] = {}
        for handle in self.session.findObjects([(p11.CKA_CLASS, p11.CKO_PUBLIC_KEY)]):
            if modulus := self.read(handle, p11.CKA_MODULUS):
                public = challenge.rsa_key(modulus, self.read(handle, p11.CKA_PUBLIC_EXPONENT))
            else:
                public = challenge.ec_key(self.read(handle, p11.CKA_EC_PARAMS), self.read(handle, p11.CKA_EC_POINT))
            if public:
                key = Key(self.read(handle, p11.CKA_ID), self.label_of(handle), public)
                keys.setdefault(key.id, []).append(key)
        # Some tokens keep a certificate in place of a public key.
        for handle in self.session.findObjects([(p11.CKA_CLASS, p11.CKO_CERTIFICATE)]):
            key_id = self.read(handle, p11.CKA_ID)
            if key_id not in keys and (public := challenge.certified_key(self.read(handle, p11.CKA_VALUE))):
                keys[key_id] = [Key(key_id, self.label_of(handle), public)]
        return [key for same_id in keys.values() for key in same_id]

    def require_mechanism(self, key: Key) -> None:
        mechanism = "CKM_RSA_PKCS" if isinstance(key.public, RSAPublicKey) else "CKM_ECDH1_DERIVE"
        if mechanism not in self.library.getMechanismList(self.slot):
            raise Failure("error", f'"{self.label}" lacks {mechanism}. Use another type of key, or another card.')

    def answer(self, key: Key, question: bytes, log_in_again: Callable[[], None]) -> bytes:
        """Has the private key answer a challenge, after a login."""
        handles = self.session.findObjects([(p11.CKA_CLASS, p11.CKO_PRIVATE_KEY), (p11.CKA_ID, key.id)])
        if len(handles) > 1:
            handles = [handle for handle in handles if self.label_of(handle) == key.label]
        if len(handles) != 1:
            raise Failure("absent", f'"{self.label}" has no one private key for "{key.label}". Use another key.')
        [handle] = handles
        authorize = log_in_again if any(self.read(handle, p11.CKA_ALWAYS_AUTHENTICATE)) else lambda: None
        if isinstance(key.public, RSAPublicKey):
            return self.decrypt(handle, question, authorize)
        authorize()
        return self.agree(handle, question, challenge.size(key.public))

    def decrypt(self, handle: Any, ciphertext: bytes, authorize: Callable[[], None]) -> bytes:
        # PyKCS11's own `decrypt` leaves no room for a login between the two steps.
        lib, session = self.session.lib, self.session.session
        mechanism = p11.Mechanism(p11.CKM_RSA_PKCS)
        require(lib.C_DecryptInit(session, mechanism.to_native(), handle))
        authorize()
        # Sized beforehand, as asking for the size could use up that login, or a touch.
        plaintext = p11.ckbytelist(bytes(len(ciphertext)))
        require(lib.C_Decrypt(session, p11.ckbytelist(ciphertext), plaintext))
        return bytes(plaintext)

    def agree(self, handle: Any, point: bytes, size: int) -> bytes:
        template = [
            (p11.CKA_CLASS, p11.CKO_SECRET_KEY),
            (p11.CKA_KEY_TYPE, p11.CKK_GENERIC_SECRET),
            (p11.CKA_TOKEN, False),
            (p11.CKA_SENSITIVE, False),
            (p11.CKA_EXTRACTABLE, True),
            (p11.CKA_VALUE_LEN, size),
        ]
        # A bare point and no KDF, which is all that a PIV card does.
        shared = self.session.deriveKey(handle, template, p11.ECDH1_DERIVE_Mechanism(point))
        return self.read(shared, p11.CKA_VALUE)

    def read(self, handle: Any, attribute: int) -> bytes:
        """Empty where the object has no such attribute."""
        return bytes(self.session.getAttributeValue(handle, [attribute], allAsBinary=True)[0] or b"")

    def label_of(self, handle: Any) -> str:
        return unpadded(self.read(handle, p11.CKA_LABEL).decode(errors="replace"))


@contextlib.contextmanager
def tokens(module: str) -> Iterator[list[Token]]:
    """The tokens that are present. They are logged out afterwards, and the module's errors become failures."""
    if not module.startswith("/") or not os.path.isfile(module):
        raise Failure("error", f"There is no PKCS#11 module at {module}. Install it, or correct the path.")
    library = p11.PyKCS11Lib()
    try:
        library.load(module)
    except p11.PyKCS11Error as error:
        raise Failure("error", f"{module} does not start as a PKCS#11 module: {error}. Check its set-up.") from None
    present = []
    try:
        for slot in library.getSlotList(tokenPresent=True):
            # A bank card in another reader must not hide the enrolled one.
            with contextlib.suppress(p11.PyKCS11Error):
                present.append(Token(library, slot))
        yield [token for token in present if token.initialized]
    except p11.PyKCS11Error as error:
        raise explain(error) from None
    finally:
        for token in present:
            with contextlib.suppress(p11.PyKCS11Error):
                library.closeAllSessions(token.slot)


def find(present: list[Token], label: str, serial: str, fingerprint: str) -> tuple[Token, Key]:
    # One card may show as several tokens with one serial number, one for each of its PINs.
    candidates = [token for token in present if token.serial == serial]
    for token in candidates:
        for key in token.keys():
            if challenge.fingerprint(key.public) == fingerprint:
                return token, key
    if candidates:
        # Not `invalidated`: a key may be imported again, and a card may only have lost its certificate.
        raise Failure("absent", f'"{label}" does not show the enrolled key. Unlock another way, and enrol anew.')
    raise Failure("absent", f'The card "{label}" with serial number {serial} was not found. Insert it.')


def explain(error: Any) -> Failure:
    if error.value in GONE:
        return Failure("absent", "The card was removed. Insert it, and try again.")
    if error.value == p11.CKR_FUNCTION_CANCELED:
        return Failure("cancelled", "Cancelled at the reader.")
    if error.value == p11.CKR_PIN_EXPIRED:
        return Failure("blocked", "The card's PIN has expired. Change it with the card's own tool.")
    if error.value in (p11.CKR_KEY_FUNCTION_NOT_PERMITTED, p11.CKR_KEY_TYPE_INCONSISTENT):
        return Failure("error", "The card allows that key neither decryption nor key agreement. Use another key.")
    return Failure("error", f"The card's module reported {error}. Try again, or unlock another way.")


def require(result: int) -> None:
    if result != p11.CKR_OK:
        raise p11.PyKCS11Error(result)


def unpadded(text: str) -> str:
    return "".join(filter(str.isprintable, text)).strip()
