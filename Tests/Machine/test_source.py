"""A clone of the last commit, in a fresh Debian root that has only Swift, git and make."""

import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest
from container import Container
from debian_root import SOURCE, fresh_root, output
from person import PASSWORD

# What the toolchain itself needs, to start and to link.
FOR_SWIFT = ["binutils", "libc6-dev", "libstdc++-12-dev", "libcurl4", "libncurses6", "libsqlite3-0", "libxml2"]


@pytest.fixture(scope="module")
def debian(scratch):
    toolchain = Path(shutil.which("swift")).resolve().parents[2]
    assert toolchain != Path("/"), "This needs a Swift toolchain in a folder of its own, first on the PATH."
    repository = Path(output("git", "-C", SOURCE, "rev-parse", "--path-format=absolute", "--git-common-dir").strip())
    commit = output("git", "-C", SOURCE, "rev-parse", "HEAD").strip()
    # Fetched out here, where pip has this machine's settings.
    wheels = scratch / "wheels"
    pip = [SOURCE / ".build/tools/bin/pip", "download", "--quiet", "--dest", wheels]
    subprocess.run([*pip, "--requirement", SOURCE / "packaging/python-tools.txt"], check=True)

    model = fresh_root([*FOR_SWIFT, "git", "make"])
    with contextlib.closing(Container(model, scratch / "root", [toolchain, repository, wheels])) as debian:
        debian.environment["PATH"] += f":{toolchain}/usr/bin"
        debian.environment |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}
        # The tests of folders mount disks. A running system has these files, and a bare root does not.
        debian.run("mknod /dev/loop-control c 10 237; for n in $(seq 0 63); do mknod -m 600 /dev/loop$n b 7 $n; done")
        debian.run(f"git config --global safe.directory {repository}; git clone --no-checkout file://{repository} /src")
        debian.run(f"git -C /src checkout --quiet {commit}")
        yield debian


def test_an_app_on_the_engine_alone_builds_without_the_record_stores_libraries(debian):
    debian.run("apt-get update --quiet")
    debian.run("apt-get install --yes --quiet libsodium-dev libutf8proc-dev libfido2-dev libsqlcipher-dev")
    debian.run("test ! -e /usr/include/sqlite3.h; test ! -e /usr/include/libpsl.h")
    debian.run(
        "git -C /src branch --force tried; git clone --bare /src /Mortise.git; cp -r /src/examples/Ledger /ledger"
    )
    by_url = '.package(url: "file:///Mortise.git", branch: "tried")'
    debian.run(f"""sed -i 's|.package(name: "Mortise", path: "../..")|{by_url}|' /ledger/Package.swift""")
    debian.run("cd /ledger; swift build; .build/debug/ledger 2>&1 | grep Usage")


def test_make_install_builds_and_installs_what_a_user_without_swift_can_run(debian):
    debian.run("make -C /src install")
    debian.run("useradd --create-home alice")
    debian.run_as("alice", f"echo {PASSWORD} | mortise init --new-secret-file -; printf hunter2 | mortise put mail")
    assert debian.run_as("alice", "mortise get mail") == "hunter2"
    debian.run_as("alice", "mortise doctor; mortise agent stop")
    debian.run("make -C /src uninstall")
    assert debian.run("find /usr -xdev -name '*mortise*'") == ""


@pytest.mark.parametrize("command", ["make tour", "make test"])
def test_the_readmes_command_passes(debian, command):
    assert f"\n{command}" in (SOURCE / "README.md").read_text()
    debian.run(f"cd /src; {command}")
