"""Fresh Debian roots, from the mirror that this machine's apt uses. They are kept under .build."""

import hashlib
import os
import platform
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
FIRST_RELEASE = SOURCE / ".build/0.1.0"
CACHE = SOURCE / ".build/roots"
# A package that was built here is for this release.
SUITE = platform.freedesktop_os_release()["VERSION_CODENAME"]


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def package(name: str, source: Path = SOURCE) -> Path:
    """What `make deb` built."""
    [path] = (source / ".build/deb").glob(f"{name}_*.deb")
    return path


def satisfying(packages: Sequence[Path]) -> str:
    """A hook for `fresh_root` that installs what these packages depend on, but not the packages."""
    needs = ", ".join(output("dpkg-deb", "--field", path, "Depends").strip() for path in packages)
    return f'chroot "$1" apt-get satisfy --yes --no-install-recommends "{needs}"'


def fresh_root(packages: Sequence[str] = (), hooks: Sequence[str] = (), suite: str = SUITE) -> Path:
    """A folder with Debian's required packages, apt and `packages`, which is not to be changed.

    Each hook is a shell command that is run once it is made, with the folder as $1.
    """
    assert os.geteuid() == 0, "It takes root to make a Debian root."
    root = CACHE / hashlib.sha256(repr((suite, packages, hooks)).encode()).hexdigest()[:16]
    if not root.exists():
        draft = root.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        options = [f"--include={name}" for name in packages] + [f"--customize-hook={hook}" for hook in hooks]
        options += [f"--aptopt={setting}" for setting in _download_settings()]
        # In a mount namespace, so that a run that is killed leaves nothing mounted in the draft.
        command = ["unshare", "--mount", "mmdebstrap", "--variant=minbase", *options, suite, str(draft)]
        subprocess.run([*command, *_sources(suite)], check=True, stdin=subprocess.DEVNULL)
        draft.rename(root)
    return root


def _sources(suite: str) -> list[str]:
    wanted = ["Identifier: Packages", "Origin: Debian", "Component: main"]
    lines = set(output("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main", *wanted).splitlines())
    assert lines, "apt knows no Debian mirror. Run `apt-get update`, on Debian."
    return sorted({line.replace(f" {SUITE}", f" {suite}") for line in lines})


def _download_settings() -> list[str]:
    """Such as a proxy."""
    sections = ["Acquire::http", "Acquire::https", "Acquire::Check-Valid-Until", "Acquire::Check-Date"]
    return output("apt-config", "dump", "--no-empty", *sections).splitlines()
