"""The sections "Files" and "The database": a vault folder, from its one row to its contents."""

import json
import sqlite3
from dataclasses import dataclass, field
from pathlib import Path

from .apps import check_app_index
from .contents import Login, Tables
from .database import Notes, State, copy_of_database, format_of, read_lineage, read_notes
from .encoding import Fields, require
from .header import Enrolment, Header, Membership, read_address, read_former_keys, read_header
from .primitives import Scope, derive, is_signed
from .versions import Contents
from .wrapping import Keyring, Rescue, Secrets, open_keyring, open_rescue, open_way, read_rescue

LATER_POLICY_KEYS = {"keepVersions": 20, "keepDeleted": "90d", "recoverWith": []}


@dataclass
class Vault:
    contents: Contents
    logins: list[Login]
    policy: str
    key_id: bytes
    format: int
    lineage: list[State]
    # The rest take the device key.
    header: Header | None = None
    is_current: bool | None = None
    notes: Notes | None = None
    has_app_index: bool = False
    # By the ID of each enrolment that opened the vault, the names of the shares in its wrapper.
    share_names: dict[str, set[str]] = field(default_factory=dict)


def read_tables(tables: Tables, folder: Path) -> Vault:
    contents, logins = tables.read(folder / "documents")
    database = tables.database
    return Vault(
        contents, logins, tables.keyring.policy, tables.scope.key_id, format_of(database), read_lineage(database)
    )


def check_grant(statement: bytes, authority_key: bytes, account: str, oldest_policy: int) -> None:
    message, signature = statement[:-64], statement[-64:]
    require(is_signed(authority_key, "ruling", message, signature), "the grant is not the authority's")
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
        _url, present_key, account = membership.address
        require(authority_key in [*membership.former_keys, present_key], "the header names another authority")
        check_grant(membership.statement, present_key, account, policy_version)


def check_rescue(rescue: Rescue, header: Header, keyring: Keyring) -> None:
    def wrapped(enrolments: list[Enrolment]) -> set[tuple[bytes, bytes, bytes]]:
        return {(each.identity, each.state, each.wrapper) for each in enrolments}

    require((rescue.payload, rescue.recipients) == (header.keyring, header.recipients), "the rescue is out of date")
    require(wrapped([rescue.recovery]) <= wrapped(header.enrolments), "the rescue has another recovery key")
    spares = {(each.identity, each.state, each.spare_wrapper) for each in header.enrolments if each.spare_wrapper}
    require(wrapped(rescue.spares) == spares, "the rescue's spares are not the header's")
    if header.format > 1:
        strong = {each.enrolment.id for each in keyring.recipients or [] if not each.enrolment.stretching}
        lost = {each.id for each in header.enrolments if each.loss is not None}
        require(set(rescue.invalidated or []) == strong & lost, "the rescue would keep an invalidated factor")


def check_address_file(path: Path, membership: Membership) -> None:
    with Fields(path.read_bytes()) as fields:
        address = read_address(fields)
        former_keys = [] if fields.at_end else read_former_keys(fields, address)
    require((address, former_keys) == (membership.address, membership.former_keys), "`authority` is not the header's")


def open_header(database: sqlite3.Connection, device_folder: Path) -> tuple[Header, Scope, bytes]:
    """The header of a vault that has a software device key, with the vault's identifiers and that key."""
    row = database.execute("SELECT vault_id, key_id, binding, device, header FROM vault").fetchone()
    vault_id, key_id, binding, device, sealed = row
    require(device == b"software", "the device key is not a file")
    scope, device_key = Scope(vault_id, key_id), (device_folder / f"{binding.hex()}.key").read_bytes()
    plaintext = scope.unseal(sealed, derive("header key", device_key), "header", binding, device)
    return read_header(plaintext, key_id), scope, device_key


def read_vault(folder: Path, device_folder: Path, secrets: Secrets) -> Vault:
    """Opens a vault that has a software device key, by the way that `secrets` has the kinds of."""
    with copy_of_database(folder) as database:
        header, scope, device_key = open_header(database, device_folder)
        binding, rescue = database.execute("SELECT binding, rescue FROM vault").fetchone()
        account_key, wrappers = open_way(scope, header.enrolments, secrets, device_key)
        keyring = open_keyring(scope, header.keyring, account_key, wrappers, header.recipients)
        check_header(header, keyring)
        if header.membership:
            require(not rescue, "a managed vault has a rescue")
            check_address_file(folder / "authority", header.membership)
        else:
            check_rescue(read_rescue(rescue), header, keyring)
        vault = read_tables(Tables(database, scope, account_key, keyring), folder)
        header_key = derive("header key", device_key)
        vault.notes = read_notes(database, scope, rescue, account_key, header_key)
        vault.has_app_index = vault.format > 1 and check_app_index(database, vault.contents.apps, header_key)
    anchor = device_folder / f"{binding.hex()}.anchor"
    vault.header = header
    vault.share_names = {wrapper.enrolment.id: set(wrapper.shares) for wrapper in wrappers}
    vault.is_current = anchor.exists() and anchor.read_bytes() in (header.anchor, *header.previous_anchors)
    return vault


def rescue_vault(folder: Path, way: bytes | Secrets) -> Vault:
    """Opens a personal vault without its device key, by the recovery key or the secrets of a spare way."""
    with copy_of_database(folder) as database:
        rescue = read_rescue(database.execute("SELECT rescue FROM vault").fetchone()[0])
        return read_tables(Tables(database, rescue.scope, *open_rescue(rescue, way)), folder)
