"""Where the firmware of real keys departs from the specification, or from this key's own habits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Firmware:
    # Without PIN protocol two, the key presents itself as CTAP 2.0.
    pin_protocols: str = "2,1"
    # The same secret with and without verification.
    has_one_secret: bool = False
    # It answers hmac-secret under up=false, with the secret that needs no verification.
    gives_secret_untouched: bool = False
    # Once its PIN is locked, it answers every assertion with that status.
    locked_pin_stops_all: bool = False
    # With a PIN set, from a replug until it is given that PIN, it reports alwaysUv and cannot sign.
    is_sealed_by_pin: bool = False


FIRMWARES = {
    "standard": Firmware(),
    "canokey-1.6": Firmware("1", has_one_secret=True, gives_secret_untouched=True),
    "solo-3": Firmware("1", has_one_secret=True, gives_secret_untouched=True, locked_pin_stops_all=True),
    "solo-4.1": Firmware("1", gives_secret_untouched=True, locked_pin_stops_all=True),
    "pico-fido-8": Firmware(is_sealed_by_pin=True),
}
