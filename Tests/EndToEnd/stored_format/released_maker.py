"""Makes a set of samples for Tests/Released with the programs in .build/release. It takes root.

    PYTHONPATH=Tests /usr/bin/python3 -m EndToEnd.stored_format.released_maker NEW-FOLDER

The manifest says what was put in, never what was read back.
"""

import ctypes
import gzip
import json
import socket
import subprocess
import sys
import uuid
from pathlib import Path

from EndToEnd.managed.managed_rig import BOOT_ID
from EndToEnd.stored_format import released_stock as stock
from EndToEnd.stored_format.released_rig import summary
from EndToEnd.stored_format.released_vaults import MAKERS, SCRATCH
from EndToEnd.support.harness import Home

CLONE_NEWNS, CLONE_NEWUTS = 0x20000, 0x4000000
BACKUPS = {"vault.backup": "login", "locked.backup": "everyday", "spares.backup": "ways"}


def become_anonymous():
    """Gives this process a host name, a boot ID and a scratch folder that say nothing of the machine."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNS | CLONE_NEWUTS) != 0:
        sys.exit("It takes root to make the samples.")
    socket.sethostname("sample")
    subprocess.run(["mount", "-n", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-n", "-t", "tmpfs", "-o", "mode=755", "scratch", SCRATCH], check=True)
    subprocess.run(["mount", "-n", "-t", "tmpfs", "scratch", "/dev/shm"], check=True)
    (SCRATCH / "boot").write_text(f"{uuid.uuid4()}\n")
    subprocess.run(["mount", "-n", "--bind", SCRATCH / "boot", BOOT_ID], check=True)


def compress(path):
    """A database of format 2 is mostly zeros: its empty pages, and the room that it keeps for its log."""
    path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    path.unlink()


def main(folder):
    if folder.exists():
        sys.exit(f"{folder} exists. Released samples are never made again: name a new folder.")
    become_anonymous()
    folder.mkdir(parents=True)
    vaults = {}
    for make in MAKERS:
        name = make.__name__.removeprefix("make_")
        home = Home(SCRATCH / name)
        try:
            vaults[name] = make(home, folder / name)
        finally:
            home.kill_agent()
    for database in list(folder.rglob("*.db")):
        compress(database)
    described = {
        "vaults": vaults,
        "backups": BACKUPS,
        "contents": {name: summary(**contents) for name, (contents, _) in stock.CONTENTS.items()},
        "logins": {name: logins for name, (_, logins) in stock.CONTENTS.items()},
    }
    (folder / "manifest.json").write_text(json.dumps(described, indent=2) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
