"""FIDO2 security keys, through the real libfido2 and the software key."""
