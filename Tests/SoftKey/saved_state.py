"""Keeps a key's credentials from one run to the next. Tests/Released has such files, so the layout must stay."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec

from authenticator import Authenticator, Credential


@contextmanager
def kept_in(file: Path | None, key: Authenticator) -> Iterator[None]:
    if file and file.exists():
        key.credentials = {credential.id: credential for credential in map(_load, json.loads(file.read_text()))}
    yield
    if file:
        file.write_text(json.dumps([_save(credential) for credential in key.credentials.values()], indent=2) + "\n")


def _save(credential: Credential) -> dict[str, Any]:
    return {
        "relyingParty": credential.relying_party,
        "hasHmacSecret": credential.has_hmac_secret,
        "isHidden": credential.is_hidden,
        "id": credential.id.hex(),
        "key": f"{credential.key.private_numbers().private_value:064x}",
        "secretWithUV": credential.secret_with_uv.hex(),
        "secretWithoutUV": credential.secret_without_uv.hex(),
    }


def _load(saved: dict[str, Any]) -> Credential:
    return Credential(
        relying_party=saved["relyingParty"],
        has_hmac_secret=saved["hasHmacSecret"],
        is_hidden=saved["isHidden"],
        id=bytes.fromhex(saved["id"]),
        key=ec.derive_private_key(int(saved["key"], 16), ec.SECP256R1()),
        secret_with_uv=bytes.fromhex(saved["secretWithUV"]),
        secret_without_uv=bytes.fromhex(saved["secretWithoutUV"]),
    )
