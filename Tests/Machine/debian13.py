"""A Debian 13 root in which the programs that were built outside it run. As a program, it runs pytest there."""

import contextlib
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from container import Container
from debian_root import SOURCE, fresh_root

RELEASE = SOURCE / ".build/release"
HOSTS = ["libpam0g", "util-linux", "login", "passwd", "sudo", "sudo-rs", "libfido2-1", "gnome-keyring"]
CARDS = ["systemd", "libpam-systemd", "dbus", "polkitd", "pcscd", "opensc", "python3-pykcs11", "vsmartcard-vpcd"]
LIBRARIES = """libxxhash0 libsodium23 libsqlite3-0 libcjose0 libjansson4 libpq5 libmicrohttpd12t64 libcurl4t64
    libtss2-esys-3.0.2-0t64 libtss2-tctildr0t64 libxcb1 publicsuffix""".split()
RIGS = """python3-pytest python3-pytest-xdist python3-pexpect python3-cbor2 python3-cryptography python3-nacl
    python3-yaml python3-jsonschema python3-jwt python3-dbusmock python3-secretstorage openssh-client libwrap0
    libwtmpdb0 procps iproute2 libsecret-tools libfaketime openssl make gcc libc6-dev libpam0g-dev valgrind strace
    swtpm tpm2-tools pkgconf libcryptsetup-dev""".split()


@contextlib.contextmanager
def debian13(folder: Path, sort: type[Container] = Container) -> Iterator[Container]:
    """Has the source in /src, with the programs."""
    model = fresh_root([*HOSTS, *CARDS, *LIBRARIES, *RIGS], suite="trixie")
    with contextlib.closing(sort(model, folder / "root")) as debian:
        shutil.copytree(SOURCE, debian.path("/src"), symlinks=True, ignore=shutil.ignore_patterns(".build", ".git"))
        release = debian.path("/src/.build/release")
        shutil.copytree(RELEASE / "share", release / "share")
        for program in RELEASE.glob("*mortise*"):
            if program.is_file():
                shutil.copy(program, release)
        yield debian


def main(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory(prefix="mortise-") as folder, debian13(Path(folder)) as debian:
        debian.run("apt-get update -qq; make --silent -C /src unpack-login-packages")
        debian.run(f"dpkg-query --show {shlex.join(HOSTS)}; /src/.build/unpacked/usr/sbin/sshd -V")
        # With CI set, a test that lacks something fails instead of being skipped.
        debian.run(f"cd /src; CI=true python3 -m pytest {shlex.join(arguments)}")


if __name__ == "__main__":
    main(sys.argv[1:])
