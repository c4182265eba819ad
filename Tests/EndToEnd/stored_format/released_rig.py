"""What the vaults in Tests/Released need around them, for both the script that makes them and the tests."""

import base64
import contextlib
import copy
import gzip
import hashlib
import json
import re
import shlex
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from EndToEnd.authority.authority_rig import Calendar, Certificates
from EndToEnd.desktop.desktop_rig import Session
from EndToEnd.plugins.passkey_rig import post, request
from EndToEnd.plugins.pkcs11_rig import SOFTHSM
from EndToEnd.stored_format.rolling_token import plugged_token
from EndToEnd.support.harness import RELEASE, ROOT, SoftKey
from EndToEnd.support.loopback_web import Proxy

RELEASED = ROOT / "Tests/Released"
# A plugin's state holds the whole path of its file. Under this one, the file can be wherever the plugin is started.
HERE = "/proc/self/cwd"
PLUGINS = {kind: RELEASE / f"mortise-factor-{kind}" for kind in ["age", "pkcs11", "webauthn"]}
PLUGINS |= {kind: ROOT / f"examples/{kind}/mortise-factor-{kind}" for kind in ["keyfile", "rolling"]}
KEY_PIN = "2718"
# A managed vault holds its authority's address. Through a proxy, that leads to whichever port is free.
ADDRESS = "https://localhost"
# So that on any day when the tests run, a managed vault's window and a way's time limit have ended.
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
TOKEN_KEY = b"The rolling token's key."
SSH_KEYS = "mortise/ssh/"


def copy_privately(source, target):
    """Git keeps no modes, and a checkout may be read-only. What the maker has compressed is unpacked."""
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in source.iterdir():
        if path.is_dir():
            copy_privately(path, target / path.name)
            continue
        placed, data = target / path.name.removesuffix(".gz"), path.read_bytes()
        placed.write_bytes(gzip.decompress(data) if path.suffix == ".gz" else data)
        placed.chmod(0o600)


@contextlib.contextmanager
def belongings(home):
    """Puts two security keys, a token, a card and the plugins at hand. Their files are in the folder it gives."""
    folder = home.scratch / "belongings"
    for path in [folder / "card", home.path / "factors", home.scratch / ".config/softhsm2"]:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    home.environment["HOME"] = str(home.scratch)
    (home.scratch / ".config/softhsm2/softhsm2.conf").write_text(f"directories.tokendir = {folder}/card\n")
    (folder / "softhsm.so").symlink_to(SOFTHSM)
    for kind, program in PLUGINS.items():
        starter = home.path / f"factors/mortise-factor-{kind}"
        starter.write_text(f'#!/bin/sh\ncd "$HOME/belongings" && exec {shlex.quote(str(program))} "$@"\n')
        starter.chmod(0o700)
    with (
        contextlib.closing(SoftKey(home.key_sockets[0], "--state", folder / "tap-key.json")),
        contextlib.closing(SoftKey(home.key_sockets[1], "--state", folder / "pin-key.json", "--pin", KEY_PIN)),
        plugged_token(folder / "token", TOKEN_KEY),
    ):
        yield folder
    (folder / "softhsm.so").unlink()


@contextlib.contextmanager
def serving(authority, home):
    """Has the authority answer at ADDRESS, for the agents that `home` starts."""
    certificates = Certificates(authority.scratch / "tls", "DNS:localhost")
    with contextlib.closing(Proxy(authority.serve(*certificates.options).port)) as proxy:
        home.environment |= {"SSL_CERT_FILE": certificates.ca, "https_proxy": proxy.url}
        yield proxy


@contextlib.contextmanager
def clock_set_to(moment, home):
    """Gives the programs that `home` starts a wall clock that runs on from this moment. Yields its calendar."""
    calendar = Calendar(home.scratch / "calendar")
    calendar.set(int(moment.timestamp() - time.time()))
    # libfaketime makes files in /dev/shm for a process that is given none, and an agent would leave its own behind.
    command, pipes = (
        ["sh", "-c", 'echo "$FAKETIME_SHARED"; read end'],
        dict.fromkeys(["stdin", "stdout"], subprocess.PIPE),
    )
    with subprocess.Popen(command, env=calendar.environment, text=True, **pipes) as holder:
        home.environment |= calendar.environment | {"FAKETIME_SHARED": holder.stdout.readline().strip()}
        try:
            yield calendar
        finally:
            home.kill_agent()
            Calendar.tidy(holder.pid)


@contextlib.contextmanager
def secret_service(home):
    """Yields an app on a private bus. The session's environment does not outlast it."""
    user = copy.copy(home)
    user.environment, user.scratch = dict(home.environment), Path(tempfile.mkdtemp(dir=home.scratch))
    with contextlib.closing(Session(user)) as session:
        yield session.start().app()


def asked_of_passkey(url):
    """The credential ID and the salt that the plugin's page would give the browser."""
    page = request(url).text
    return {name: re.search(f'data-{name}="(\\w*)"', page)[1] for name in ["credential", "salt"]}


def answer_as(passkey, url):
    """Stands in for the browser, whose virtual authenticator cannot be given back a passkey's PRF key."""
    assert asked_of_passkey(url) == {name: passkey[name] for name in ["credential", "salt"]}
    assert (
        post(url, {"credential": passkey["credential"], "transports": "internal", "output": passkey["output"]}) == 200
    )


def exported(value):
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(value).decode()}


def fingerprint(data):
    return {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}


def summary(records, documents):
    """Contents as a manifest has them: records as `export` writes them, and documents by size and digest."""
    return {
        "records": {name: {key: exported(value) for key, value in fields.items()} for name, fields in records.items()},
        "documents": {name: fingerprint(data) for name, data in documents.items()},
    }


def manifest(version):
    return json.loads((RELEASED / version / "manifest.json").read_bytes())
