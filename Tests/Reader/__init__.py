"""A second reader of the stored format, written from docs/format.md and sharing no code with Mortise.

It keeps that page honest: where the two disagree, a test fails. It stops at the first fault, and holds secrets in
ordinary memory, so it is no tool for a real vault.
"""

from .backup import Backup, read_backup
from .contents import Login
from .database import copy_of_database
from .encoding import Malformed
from .folders import disk_key_id, open_folder_seal
from .named_keys import NamedKey
from .vault import Vault, read_vault, rescue_vault
from .versions import Contents
from .wrapping import WrongSecret, recovery_key, typed

__all__ = [
    "Backup",
    "Contents",
    "Login",
    "Malformed",
    "NamedKey",
    "Vault",
    "WrongSecret",
    "copy_of_database",
    "disk_key_id",
    "open_folder_seal",
    "read_backup",
    "read_vault",
    "recovery_key",
    "rescue_vault",
    "typed",
]
