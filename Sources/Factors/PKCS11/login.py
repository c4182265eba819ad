"""The card's PIN: asked for once, and never sent again after a miss."""

import PyKCS11 as p11  # type: ignore[import-not-found, import-untyped, unused-ignore]
from card import Token
from plugin import Failure, Request

WRONG_PIN = (p11.CKR_PIN_INCORRECT, p11.CKR_PIN_INVALID, p11.CKR_PIN_LEN_RANGE)


class Login:
    def __init__(self, token: Token, person: Request) -> None:
        self.token = token
        self.person = person
        self.pin: bytes | None = None

    def begin(self) -> None:
        # A token may have a PIN that guards its keys and still not claim to require a login.
        if self.token.info().flags & (p11.CKF_LOGIN_REQUIRED | p11.CKF_USER_PIN_INITIALIZED):
            self.send(p11.CKU_USER, harmless=p11.CKR_USER_ALREADY_LOGGED_IN)

    def repeat(self) -> None:
        """Logs in again for a key with CKA_ALWAYS_AUTHENTICATE, with the PIN that the card has just accepted."""
        # Key agreement has no first step to log in after, so some modules see no operation to authorise.
        self.send(p11.CKU_CONTEXT_SPECIFIC, harmless=p11.CKR_OPERATION_NOT_INITIALIZED)

    def send(self, role: int, harmless: int) -> None:
        if self.pin is None:
            self.pin = self.obtain()
        try:
            self.token.session.login(self.pin, role)
        except p11.PyKCS11Error as error:
            if error.value == p11.CKR_PIN_LOCKED:
                raise locked(self.token) from None
            if error.value in WRONG_PIN:
                warning = tries(self.token.info().flags)
                raise Failure("rejected", f'Wrong PIN for "{self.token.label}". {warning}'.strip()) from None
            if error.value != harmless:
                raise

    def obtain(self) -> bytes | None:
        """The PIN, or None where the reader takes it on a pad of its own."""
        refuse_if_locked(self.token)
        info = self.token.info()
        # The warning is a separate message, because the prompt's text must not vary.
        if warning := tries(info.flags):
            self.person.say(warning)
        if info.flags & p11.CKF_PROTECTED_AUTHENTICATION_PATH:
            self.person.say(f'Enter the PIN for "{self.token.label}" on the reader.')
            return None
        pin = self.person.ask(f'PIN for "{self.token.label}"')
        shortest, longest = max(info.ulMinPinLen, 1), info.ulMaxPinLen
        # Modules that do not know the limits give 0 or the largest number for them.
        if not pin or (shortest <= longest and shortest < 256 and not shortest <= len(pin) <= longest):
            raise Failure("rejected", "The card's PIN cannot be of that length. It was not sent, and cost no try.")
        # The person may have swapped cards during the prompt.
        self.token.require_unchanged()
        return pin


def refuse_if_locked(token: Token) -> None:
    if token.info().flags & p11.CKF_USER_PIN_LOCKED:
        raise locked(token)


def locked(token: Token) -> Failure:
    return Failure("blocked", f'The PIN of "{token.label}" is locked. Unblock it with its PUK, or unlock another way.')


def tries(flags: int) -> str:
    """PKCS#11 gives no count, only these flags."""
    if flags & p11.CKF_USER_PIN_LOCKED:
        return "The card's PIN is now locked. Unblock it with its PUK."
    if flags & p11.CKF_USER_PIN_FINAL_TRY:
        return "One try is left before the card locks its PIN."
    if flags & p11.CKF_USER_PIN_COUNT_LOW:
        return "The card has counted a wrong PIN since the last right one."
    return ""
