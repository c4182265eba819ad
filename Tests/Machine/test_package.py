"""The packages in fresh minimal roots of Debian 12 and 13, with no Swift, no systemd and no recommended packages."""

import contextlib
import re
import shutil

import pytest
from container import Container
from debian_root import SOURCE, fresh_root, package
from person import PASSWORD

INSTALL = "apt-get install --yes --quiet --no-install-recommends"
STACKS = "cd /etc/pam.d; sha256sum *"
MODULE = "/usr/lib/*/security/pam_mortise.so"
LOAD = r'"(lib[^"]+\.so\.\d+)"'
# Run by someone who is not root, it goes through the whole of common-auth, common-account and common-session.
LOG_IN = f"echo {PASSWORD} | su alice --command 'echo in as $USER'"


@pytest.fixture(scope="module", params=["bookworm", "trixie"])
def fresh(request, scratch, key):
    with contextlib.closing(Container(fresh_root(suite=request.param), scratch / "root", [key.path.parent])) as debian:
        for name in ("mortise", "mortise-authority"):
            shutil.copy(package(name), debian.path(f"/tmp/{name}.deb"))
        debian.run(f"useradd --create-home --shell /bin/bash alice; echo alice:{PASSWORD} | chpasswd; apt-get update")
        debian.stacks = debian.run(STACKS)
        yield debian


@pytest.fixture
def debian(fresh):
    fresh.run(f"{INSTALL} /tmp/mortise.deb")
    return fresh


def test_installing_changes_no_login_and_no_choice_of_agent(debian):
    assert debian.run(STACKS) == debian.stacks
    assert debian.run("find /etc /run /var/lib/mortise* -maxdepth 4 -name 'mortise*' 2>/dev/null || true") == ""


def test_every_library_that_the_agent_loads_came_with_it(debian):
    loaded = {name for path in SOURCE.glob("Sources/CLibraries/*/*.c") for name in re.findall(LOAD, path.read_text())}
    assert "libcurl.so.4" in loaded
    assert loaded | {"libtss2-tcti-device.so.0"} <= set(debian.run("ldconfig --print-cache").split())


def test_an_ordinary_user_runs_the_readmes_quick_start(debian, key):
    [block] = [block for block in (SOURCE / "README.md").read_text().split("```") if "\nmortise init " in block]
    commands = [line.split("#")[0].strip() for line in block.splitlines() if line.startswith("mortise ")]
    answers = {"init": [PASSWORD] * 2, "put": ["hunter2"], "factor": [PASSWORD]}
    debian.write("/home/alice/passwords.csv", "name,url,username,password\nshop,https://shop.example,alice,sesame\n")
    debian.write("/home/alice/scan.pdf", "a passport")
    key.path.chmod(0o666)
    debian.run(f"chmod a+x {key.path.parents[1]}")
    key.path.parent.chmod(0o755)

    alice = debian.sit_down("alice")
    alice.type("command -v swift", status=1)
    alice.type(f"export MORTISE_FIDO2_DEVICES=unix:{key.path}")
    shown = {command: alice.type(command, *answers.get(command.split()[1], [])) for command in commands}
    assert "Touch" in shown["mortise get mail"] and "hunter2" in shown["mortise get mail"]
    assert "a passport" in alice.type("mortise doc get passport.pdf")
    assert "sesame" in alice.type("mortise fill https://www.shop.example --json")
    alice.type("test -s vault.backup && mortise doctor && mortise agent stop")


@pytest.mark.parametrize("removal", ["remove", "purge"])
def test_removing_takes_the_profiles_lines_out_and_leaves_vaults(debian, removal):
    debian.run("pam-auth-update --enable mortise; grep pam_mortise /etc/pam.d/common-auth")
    debian.run("mkdir -p /var/lib/mortise/vaults; echo only copy > /var/lib/mortise/vaults/vault")
    debian.run(f"{INSTALL} --reinstall /tmp/mortise.deb; grep pam_mortise /etc/pam.d/common-auth")

    debian.run(f"dpkg --{removal} mortise; test ! -e {MODULE}")
    assert debian.run(STACKS) == debian.stacks
    assert "in as alice" in debian.run_as("nobody", LOG_IN)
    assert debian.run("cat /var/lib/mortise/vaults/vault; rm -r /var/lib/mortise") == "only copy\n"

    debian.run(f"{INSTALL} /tmp/mortise.deb")
    assert debian.run(STACKS) == debian.stacks


def test_a_module_that_a_line_added_by_hand_names_is_kept_until_the_line_goes(debian):
    debian.run("echo account required pam_mortise.so >> /etc/pam.d/common-account")
    assert "/etc/pam.d/common-account" in debian.run("dpkg --remove mortise")
    assert "in as alice" in debian.run_as("nobody", LOG_IN)
    debian.run(f"{INSTALL} /tmp/mortise.deb; dpkg --verify mortise; dpkg --purge mortise")
    assert "in as alice" in debian.run_as("nobody", LOG_IN)
    assert "mortise" not in debian.run("dpkg-divert --list")

    debian.run(f"{INSTALL} /tmp/mortise.deb; dpkg --remove mortise; sed -i /mortise/d /etc/pam.d/common-account")
    debian.run(f"test -e {MODULE}; dpkg --purge mortise; test ! -e {MODULE}")
    assert debian.run(STACKS) == debian.stacks


def test_the_authority_installs_alone_with_its_user_and_a_purge_leaves_its_data(fresh):
    fresh.run(f"dpkg --purge mortise; apt-get autopurge --yes --quiet; {INSTALL} /tmp/mortise-authority.deb")
    authority = "mortise-authority --data /var/lib/mortise-authority"
    key = fresh.run_as("mortise-authority", f"{authority} init 2>/dev/null")
    fresh.run(f"dpkg --purge mortise-authority; {INSTALL} /tmp/mortise-authority.deb")
    assert fresh.run_as("mortise-authority", f"{authority} key") == key


def test_a_program_builds_against_the_librarys_packages_and_starts_the_agent(debian):
    for name in ("libmortise0", "libmortise-dev"):
        shutil.copy(package(name), debian.path(f"/tmp/{name}.deb"))
    debian.run(f"{INSTALL} /tmp/libmortise0.deb /tmp/libmortise-dev.deb gcc libc6-dev pkgconf")
    shutil.copy(SOURCE / "examples/libmortise/key.c", debian.path("/tmp"))
    debian.run("cc /tmp/key.c $(pkg-config --cflags --libs mortise) -o /tmp/key; useradd --create-home carol")
    assert "no vault" in debian.run_as("carol", "/tmp/key 2>&1 || true")
