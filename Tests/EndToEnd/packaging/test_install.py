"""`make install` into a staging folder, and the unit that it installs."""

import contextlib
import re
import socket
import subprocess
import sysconfig

import pytest

from EndToEnd.support.harness import PASSWORD, PATIENCE, RELEASE, ROOT
from EndToEnd.support.login_machine import Machine
from EndToEnd.support.machine_debian import Debian

DEBIANS_MODULES = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/security"


def make(target, stage, prefix="/usr"):
    subprocess.run(
        ["make", "-C", ROOT, target, f"DESTDIR={stage}", f"PREFIX={prefix}"], check=True, capture_output=True
    )


def test_the_installed_programs_find_their_plugins_and_uninstall_whole(home):
    stage = home.scratch / "stage"
    make("install", stage)
    installed = {path.name for path in stage.rglob("*") if path.is_file() and "share" not in path.parts}
    plugins = {"age", "pkcs11", "tang", "webauthn"}
    programs = {"mortise", "mortised", "mortised.service", "pam_mortise.so"}
    programs |= {"mortise-authority", "mortise-authority.service", "mortise-backup.service", "mortise-backup.timer"}
    programs |= {"mortise-desktop", "mortise-desktop.service"}
    programs |= {"libmortise.so.0", "libmortise.so", "mortise.h", "mortise.pc", "libcryptsetup-token-mortise.so"}
    assert installed == programs | {"try-login"} | {f"mortise-factor-{kind}" for kind in plugins}
    assert "ExecStart=/usr/bin/mortised --system" in (stage / "usr/lib/systemd/system/mortised.service").read_text()
    assert (stage / "usr/share/pam-configs/mortise").is_file()
    assert (stage / "usr/share/polkit-1/rules.d/60-mortise.rules").is_file()
    assert (stage / DEBIANS_MODULES[1:] / "pam_mortise.so").is_file()
    manual = {path.relative_to(RELEASE) for path in (RELEASE / "share").rglob("*") if path.is_file()}
    assert manual and all((stage / "usr" / path).is_file() for path in manual)

    home.programs = stage / "usr/bin"
    kinds = home.json("factor", "kinds")["kinds"]
    assert {kind["kind"] for kind in kinds if kind["path"] and not kind["problem"]} == plugins

    make("uninstall", stage)
    assert [path for path in stage.rglob("*") if path.is_file()] == []


@pytest.fixture
def debian(home):
    with contextlib.closing(Debian(home)) as debian:
        yield debian


@pytest.mark.parametrize(
    ("folder", "link", "foreign"),
    [
        (DEBIANS_MODULES, None, "/usr/lib/a-linux-gnu/security"),
        ("/usr/lib64/security", None, "/usr/lib/security"),
        ("/usr/lib/security", "/usr/lib64/security", "/usr/lib32/security"),
    ],
    ids=["Debian", "Fedora", "Arch"],
)
def test_the_module_goes_beside_the_systems_own_and_not_those_of_another_architecture(debian, folder, link, foreign):
    debian.sh("mv", DEBIANS_MODULES, "/usr/modules")
    debian.sh("mkdir", "-p", "/usr/lib64", foreign)
    debian.sh("mv", "-T", "/usr/modules", folder)
    if link:
        debian.sh("ln", "-s", folder, link)
    # The header of an ELF file for no processor.
    debian.sh("tee", f"{foreign}/pam_unix.so", input="\x7fELF\1\1\1".ljust(64, "\0"))

    def modules():
        return debian.sh("find", "/usr", "-maxdepth", "4", "-name", "pam_mortise.so").stdout.split()

    assert f'"{folder}"' in debian.make("install").stdout
    assert modules() == [f"{folder}/pam_mortise.so"]
    debian.make("uninstall")
    assert modules() == []


def test_where_pams_modules_are_not_found_nothing_is_installed_until_their_folder_is_named(debian):
    debian.sh("mv", DEBIANS_MODULES, "/usr/modules")
    stage = debian.folder / "stage"
    install = ["make", "-C", ROOT, "install", f"DESTDIR={stage}"]
    assert "PAMDIR=" in debian.sh(*install, status=2).stderr and not stage.exists()
    debian.sh(*install, "PAMDIR=/usr/modules")
    assert (stage / "usr/modules/pam_mortise.so").is_file()


def test_the_agent_carries_no_regular_expression_engine():
    # One call to the likes of `trimmingPrefix` links it all, and an idle agent then takes over a mebibyte more.
    symbols = subprocess.check_output(["nm", RELEASE / "mortised"])
    assert b"MortiseCore" in symbols and b"_RegexParser" not in symbols


@pytest.mark.parametrize("program", ["mortised", "mortise-authority"])
def test_systemd_finds_the_unit_sound_and_hardened(home, program):
    make("install", "", prefix=home.scratch)
    unit = home.scratch / f"lib/systemd/system/{program}.service"
    # It only warns of a setting that it does not know.
    verdict = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verdict.returncode == 0 and program not in verdict.stdout + verdict.stderr, verdict
    # On its scale of 0 to 100, a unit with no hardening has 96.
    subprocess.run(["systemd-analyze", "security", "--offline=yes", "--threshold=35", unit], check=True)


def test_the_agent_says_when_it_is_ready_and_runs_plugins_with_the_units_capabilities(home):
    machine = Machine(home)
    unit = (ROOT / "packaging/mortised.service").read_text()
    kept = "".join(f",+{name.lower()}" for name in re.findall(r"CAP_(\w+)", unit))
    (home.path / "factors").mkdir(parents=True)
    plugin = home.path / "factors/mortise-factor-keyfile"
    plugin.write_bytes((ROOT / "examples/keyfile/mortise-factor-keyfile").read_bytes())
    plugin.chmod(0o755)
    key = machine.alice.file(bytes(range(64)))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(home.scratch / "notify"))
        manager.settimeout(PATIENCE)
        command = ["setpriv", "--no-new-privs", f"--bounding-set=-all{kept}", RELEASE / "mortised", "--system"]
        environment = home.environment | {"NOTIFY_SOCKET": manager.getsockname()}
        machine.agent = subprocess.Popen(machine.inside(*command), env=environment)
        try:
            assert manager.recv(100) == b"READY=1" and home.agent_pid() == machine.agent.pid
            machine.alice.init()
            machine.alice.run("factor", "add", "keyfile", "--option", f"path={key}", secret=PASSWORD)
            machine.alice.run("unlock", "--with", "keyfile")
        finally:
            machine.stop_agent()
