"""The sections "Files" and "The database": a vault folder, from its one row to its contents."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey

from .contents import Login, Tables
from .database import State, check_notes, copy_of_database, format_of, read_lineage
from .encoding import Fields, Malformed, require
from .header import Header, read_header
from .primitives import Scope, derive
from .versions import Contents
from .wrapping import Keyring, open_keyring, open_way, read_rescue

LATER_POLICY_KEYS = {"keepVersions": 20, "keepDeleted": "90d"}


@dataclass
class Vault:
    contents: Contents
    logins: list[Login]
    policy: str
    key_id: bytes
    format: int
    lineage: list[State]
    # These two take the device key.
    header: Header | None = None
    is_current: bool | None = None


def read_tables(tables: Tables, folder: Path) -> Vault:
    contents, logins = tables.read(folder / "documents")
    database = tables.database
    return Vault(
        contents, logins, tables.keyring.policy, tables.scope.key_id, format_of(database), read_lineage(database)
    )


def check_grant(statement: bytes, authority_key: bytes, account: str, oldest_policy: int) -> None:
    message, signature = statement[:-64], statement[-64:]
    try:
        VerifyKey(authority_key).verify(derive("ruling", message), signature)
    except BadSignatureError:
        raise Malformed("the grant is not the authority's") from None
    fields = Fields(message)
    _version, _endpoint, _device, _nonce, _digest = fields.u32(), fields.text(), *(fields.blob(32) for _ in range(3))
    require((fields.text(), fields.text()) == ("granted", account), "the statement grants this account nothing")
    _now, _signed_in, _window, policy_version = (fields.i64() for _ in range(4))
    require(policy_version >= oldest_policy, "the grant is older than the keyring")


def check_header(header: Header, keyring: Keyring) -> None:
    membership = header.membership
    dealt_by = (membership and membership.dealt_policy) or header.policy
    require(
        LATER_POLICY_KEYS | json.loads(dealt_by) == LATER_POLICY_KEYS | json.loads(keyring.policy),
        "the header's policy is not the keyring's",
    )
    recipients = {each.enrolment.identity: each.enrolment for each in keyring.recipients or []}
    for enrolment in header.enrolments:
        if enrolment.loss is not None:
            continue
        require(enrolment.identity in recipients, "a live enrolment is no recipient")
        listed = recipients[enrolment.identity]
        expected = (enrolment.label, b"" if enrolment.stretching else enrolment.state)
        require(header.format == 1 or (listed.label, listed.state) == expected, "a recipient is out of date")
    require((membership is None) == (keyring.allegiance is None), "only one of header and keyring is managed")
    if membership and keyring.allegiance:
        authority_key, _data_key, policy_version = keyring.allegiance
        require(
            authority_key in [*membership.former_keys, membership.authority_key], "the header names another authority"
        )
        check_grant(membership.statement, membership.authority_key, membership.account, policy_version)


def open_header(database: sqlite3.Connection, device_folder: Path) -> tuple[Header, Scope, bytes]:
    """The header of a vault that has a software device key, with the vault's identifiers and that key."""
    row = database.execute("SELECT vault_id, key_id, binding, device, header FROM vault").fetchone()
    vault_id, key_id, binding, device, sealed = row
    require(device == b"software", "the device key is not a file")
    scope, device_key = Scope(vault_id, key_id), (device_folder / f"{binding.hex()}.key").read_bytes()
    plaintext = scope.unseal(sealed, derive("header key", device_key), "header", binding, device)
    return read_header(plaintext, key_id), scope, device_key


def read_vault(folder: Path, device_folder: Path, secrets: Mapping[str, bytes]) -> Vault:
    """Opens a vault that has a software device key, by the way that `secrets` has the kinds of."""
    with copy_of_database(folder) as database:
        header, scope, device_key = open_header(database, device_folder)
        binding, rescue = database.execute("SELECT binding, rescue FROM vault").fetchone()
        account_key, wrappers = open_way(scope, header.enrolments, secrets, device_key)
        keyring = open_keyring(scope, header.keyring, account_key, wrappers, header.recipients)
        check_header(header, keyring)
        if header.membership:
            require(not rescue, "a managed vault has a rescue")
        else:
            require(read_rescue(rescue).payload == header.keyring, "the rescue has another keyring")
        check_notes(database, scope, rescue, account_key, derive("header key", device_key))
        vault = read_tables(Tables(database, scope, account_key, keyring), folder)
    anchor = device_folder / f"{binding.hex()}.anchor"
    vault.header = header
    vault.is_current = anchor.exists() and anchor.read_bytes() in (header.anchor, *header.previous_anchors)
    return vault


def rescue_vault(folder: Path, recovery_key: bytes) -> Vault:
    """Opens a personal vault without its device key."""
    with copy_of_database(folder) as database:
        rescue = read_rescue(database.execute("SELECT rescue FROM vault").fetchone()[0])
        account_key, wrappers = open_way(rescue.scope, [rescue.recovery], {"recovery": recovery_key})
        keyring = open_keyring(rescue.scope, rescue.payload, account_key, wrappers, rescue.recipients)
        return read_tables(Tables(database, rescue.scope, account_key, keyring), folder)
