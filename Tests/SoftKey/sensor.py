"""The part of the key that a finger meets."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum

from ctap import Refusal, Status

KEEPALIVE_SECONDS = 0.05
FINGERPRINT_TRIES = 3
# Makers differ on how to say that nobody came.
NO_TOUCH = (Status.OPERATION_DENIED, Status.USER_ACTION_TIMEOUT, Status.ACTION_TIMEOUT)


@dataclass
class Caller:
    """The client whose request is being served, for as long as the key makes it wait."""

    keep_alive: Callable[[], None]
    has_cancelled: bool = False
    # Set by whatever may end the wait.
    news: asyncio.Event = field(default_factory=asyncio.Event)

    def cancel(self) -> None:
        self.has_cancelled = True
        self.news.set()


class Finger(Enum):
    NONE = "none"
    MATCH = "match"
    WRONG = "wrong"


class Sensor:
    def __init__(self, timeout: float, finger: Finger) -> None:
        self.finger = finger
        self.fingerprint_retries = FINGERPRINT_TRIES
        self.touches = 0
        self.blinks = 0
        self.no_touch = Status.USER_ACTION_TIMEOUT
        self._waiter: Caller | None = None
        self._timeout = timeout
        self._is_held = True
        self._was_tapped = False

    @property
    def is_waiting(self) -> bool:
        return self._waiter is not None

    def hold(self, is_held: bool) -> None:
        self._is_held = is_held
        # Remembered apart, so that a quick "on" and "off" between two keepalives is still a touch.
        self._was_tapped |= is_held
        if self._waiter:
            self._waiter.news.set()

    async def touch(self, caller: Caller) -> None:
        """Returns once the key is touched."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._timeout
        self._was_tapped = self._is_held
        self._waiter = caller
        self.blinks += 1
        try:
            while not self._was_tapped:
                if clock() >= deadline:
                    raise Refusal(self.no_touch)
                caller.keep_alive()
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(caller.news.wait(), KEEPALIVE_SECONDS)
                caller.news.clear()
                if caller.has_cancelled:
                    raise Refusal(Status.KEEPALIVE_CANCEL)
        finally:
            self._waiter = None
        self.touches += 1

    async def read_fingerprint(self, caller: Caller) -> None:
        """Returns once the key is touched by a finger that it knows."""
        if self.fingerprint_retries == 0:
            raise Refusal(Status.UV_BLOCKED)
        await self.touch(caller)
        if self.finger is not Finger.MATCH:
            self.fingerprint_retries -= 1
            raise Refusal(Status.UV_INVALID if self.fingerprint_retries else Status.UV_BLOCKED)
        self.fingerprint_retries = FINGERPRINT_TRIES
