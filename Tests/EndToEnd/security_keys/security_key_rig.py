"""Enrols software security keys, and tries the ways that they open."""

KEY_PIN = "9182"


def enrol(vault, *options, **secrets):
    vault.run("factor", "add", "fido2", "--with", "recovery", *options, secret=vault.recovery_key, **secrets)


def opens(vault, way, secret=None):
    """Whether the way unlocks the vault and yields its record. It is an error if the way fails."""
    vault.run("lock")
    vault.run("unlock", "--with", way, secret=secret)
    return vault.get("mail") == b"value"
