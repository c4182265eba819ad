PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
# The agent finds them there from its own place, so this follows BINDIR.
PLUGINDIR = $(dir $(BINDIR))lib/mortise/factors
UNITDIR ?= $(PREFIX)/lib/systemd/system
USERUNITDIR ?= $(PREFIX)/lib/systemd/user
# PAM looks for modules only in the system's own folder, so that is where a system-wide install puts it.
SYSTEM_PAMDIR = $(or $(shell packaging/pam-folder),$(error PAM's modules were not found. Name their folder with PAMDIR=))
PAMDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),$(SYSTEM_PAMDIR),$(PREFIX)/lib/security)
PROFILEDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),/usr,$(PREFIX))/share/pam-configs
POLKITDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),/usr,$(PREFIX))/share/polkit-1/rules.d
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
# Like PAM, cryptsetup looks for tokens only in its own folder.
SYSTEM_TOKENDIR = $(shell pkg-config --variable libdir libcryptsetup)/cryptsetup
TOKENDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),$(SYSTEM_TOKENDIR),$(LIBDIR)/cryptsetup)
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions

# Debian's own Python, since that is the one that sees Debian's packages.
PYTHON := /usr/bin/python3
ENSURE := packaging/ensure-packages
RELEASE := .build/release
TOOLS := .build/tools
EXAMPLES := $(addprefix examples/Notes/,Package.swift Sources Tests) $(addprefix examples/Ledger/,Package.swift Sources)
EXAMPLE_PLUGINS := keyfile rolling phone
# Ubuntu has Chromium only as a snap, which is not installed unasked.
ON_UBUNTU = $(shell grep -s '^ID.*ubuntu' /etc/os-release)

BUILD_PACKAGES := libsodium-dev libsqlite3-dev libfido2-dev libpam0g-dev libutf8proc-dev libcrypt-dev \
	libssl-dev libsystemd-dev libtss2-dev libpsl-dev libidn2-dev libxcb1-dev publicsuffix libcurl4-openssl-dev \
	libmicrohttpd-dev libgnutls28-dev libpq-dev libcjose-dev libxxhash-dev libcryptsetup-dev libjson-c-dev \
	libjose-dev libqrencode-dev pkgconf
PLUGIN_PACKAGES := python3 python3-cryptography python3-pykcs11
KEY_PACKAGES := python3 python3-cbor2 python3-cryptography
TPM_PACKAGES := swtpm tpm2-tools
BUS_PACKAGES := dbus-daemon python3-dbusmock
LOGIN_PACKAGES := libwrap0 sudo login passwd procps iproute2 gnome-keyring libsecret-tools valgrind
FLEET_PACKAGES := python3-yaml python3-jsonschema python3-jwt libfaketime openssl
DESKTOP_PACKAGES := python3-secretstorage python3-keyring golang-docker-credential-helpers libsecret-1-dev pinentry-gtk2 xdotool
TEST_PACKAGES := $(KEY_PACKAGES) $(TPM_PACKAGES) $(BUS_PACKAGES) $(LOGIN_PACKAGES) $(FLEET_PACKAGES) $(DESKTOP_PACKAGES) \
	python3-pytest python3-pytest-xdist python3-pexpect python3-nacl git age openssh-client softhsm2 opensc gcc \
	libp11-kit-dev systemd xvfb xclip sway wl-clipboard oathtool zsh fish vim groff-base strace gnupg rsync \
	libsqlcipher-dev cryptsetup-bin e2fsprogs tang-common socat zbar-tools librsvg2-bin
DEB_PACKAGES := build-essential debhelper lintian
LOGIN_TESTS := $(wildcard Tests/EndToEnd/login/test_*.py) $(addprefix Tests/EndToEnd/, \
	agent/test_accounts.py managed/test_managed_login.py plugins/test_plugin_login.py security_keys/test_key_login.py)
FAULT_TESTS := $(addprefix Tests/EndToEnd/,faults/test_faults.py stored_format/test_migration.py \
	faults/test_flipped_bytes.py backups/test_folder_copies.py backups/test_backup_faults.py tpm/test_tpm_crashes.py \
	folders/test_moves.py faults/slow_faults.py)
FLEET_TESTS := $(addprefix Tests/EndToEnd/,authority/slow_authority.py managed/slow_managed.py authority/slow_postgres.py managed/slow_fleet.py)

# The linker takes a library from here before it looks for a shared one. Debian 12 and 13 have utf8proc under different
# names, so with a copy of their own the programs run on both. Of libstdc++ they use little, and would map all.
STATIC := .build/static
SWIFT_RELEASE := MORTISE_STATIC_COMMAND=1 swift build -c release --static-swift-stdlib --disable-local-rpath \
	-Xlinker -L -Xlinker $(abspath $(STATIC)) -Xlinker --no-export-dynamic

# CI tests with this too, so that one debug build serves both. Elsewhere a newer compiler's warnings fail no test.
STRICT := -Xswiftc -warnings-as-errors
# SwiftPM runs one build at a time in a folder. CI names another for the debug build, and makes both at once.
DEBUG_SCRATCH ?= .build
IN_SCRATCH := --scratch-path $(DEBUG_SCRATCH)

PLUGINS := mortise-factor-age mortise-factor-pkcs11 mortise-factor-tang mortise-factor-webauthn
UNITS := mortised.service mortise-authority.service
USER_UNITS := mortise-backup.service mortise-backup.timer mortise-desktop.service
# Man pages and completions, laid out like /usr/share.
SHARE := $(RELEASE)/share
COMMANDS := mortise mortise-authority
PROGRAMS := $(COMMANDS) mortised mortise-desktop
SHARED := $(COMMANDS:%=man/man1/%.1) man/man1/mortise-desktop.1 man/man3/libmortise.3 \
	man/man8/mortised.8 man/man8/pam_mortise.8 \
	$(COMMANDS:%=bash-completion/completions/%) $(COMMANDS:%=fish/vendor_completions.d/%.fish)

# The libraries that run inside other programs are Embedded Swift, because the usual runtime would install signal
# handlers there. They are no SwiftPM targets: they share no flag with the rest, and an app should need no libpam.
sources = $(wildcard $(1:%=Sources/Host/%/*.swift) $(1:%=Sources/Host/%/*/*.swift))
PAM_SOURCES := $(call sources,EmbeddedClient PAM) Sources/Core/Base/HexDigits.swift
LIBRARY_SOURCES := $(call sources,EmbeddedClient EmbeddedApp LibMortise)
TOKEN_SOURCES := $(call sources,EmbeddedClient EmbeddedApp LUKSToken)
EMBEDDED_MODULES := $(addprefix Sources/CLibraries/,CLibc CPAM CCryptsetup) Sources/Host/LibMortise/include
EMBEDDED_INPUTS := $(wildcard $(EMBEDDED_MODULES:%=%/*)) Makefile
SWIFT_EMBEDDED := swiftc -module-name Mortise -swift-version 6 -wmo -enable-experimental-feature Embedded \
	$(EMBEDDED_MODULES:%=-I %) -Xcc -D_GNU_SOURCE
LINK_EMBEDDED = $(SWIFT_EMBEDDED) $(filter %.swift,$^) -emit-library -o $@ -Osize -Xfrontend -function-sections \
	-use-ld=bfd -nostartfiles -no-toolchain-stdlib-rpath -Xlinker --version-script=$(filter %.map,$^) \
	-Xclang-linker -Wl,--gc-sections,--as-needed,-z,defs,-z,relro,-z,now,-z,noexecstack
TOKEN := libcryptsetup-token-mortise.so
EMBEDDED := pam_mortise.so libmortise.so.0 $(TOKEN)
# Fills in mortise.pc: the library's folder, the header's, and a run path.
pkg_config = sed -e 's|@LIBDIR@|$1|' -e 's|@INCLUDEDIR@|$2|' -e 's|@RPATH@|$3|' \
	-e "s|@VERSION@|$$($(RELEASE)/mortise --version | cut -d' ' -f2)|" Sources/Host/LibMortise/mortise.pc.in
OWN_RPATH = -Wl,-rpath,$${libdir} $()

.PHONY: deb test-package test-vm test-debian13 fuzz api test-tools test-build unpack-login-packages
.PHONY: build tour test test-slow test-faults test-model test-clipboard test-fleet check-softkey lint bench install uninstall clean

build:
	@$(ENSURE) $(BUILD_PACKAGES) $(PLUGIN_PACKAGES)
	@mkdir -p $(STATIC) && ln -sf $$(clang -print-file-name=libutf8proc.a) $$(clang -print-file-name=libstdc++.a) $(STATIC)
	$(SWIFT_RELEASE) --product mortised
	$(SWIFT_RELEASE) --product mortise
	$(SWIFT_RELEASE) --product mortise-desktop
	$(SWIFT_RELEASE) --product mortise-authority
	$(SWIFT_RELEASE) --product mortise-factor-tang
	@$(MAKE) --no-print-directory --silent --jobs 2 $(EMBEDDED:%=$(RELEASE)/%)
	@packaging/bundle-plugin Sources/Factors/Age $(RELEASE)/mortise-factor-age
	@packaging/bundle-plugin Sources/Factors/PKCS11 $(RELEASE)/mortise-factor-pkcs11
	@packaging/bundle-plugin Sources/Factors/WebAuthn $(RELEASE)/mortise-factor-webauthn
	@$(PYTHON) -B packaging/manual/generate.py $(RELEASE) $(SHARE)

$(RELEASE)/pam_mortise.so: $(PAM_SOURCES) Sources/Host/PAM/exports.map $(EMBEDDED_INPUTS)
	$(LINK_EMBEDDED) -lpam

# It stays loaded, since each load would take another of the process's keys for thread-specific data.
$(RELEASE)/libmortise.so.0: $(LIBRARY_SOURCES) Sources/Host/LibMortise/exports.map $(EMBEDDED_INPUTS)
	$(LINK_EMBEDDED) -Xclang-linker -Wl,-soname,$(@F),-z,nodelete
	ln -sf $(@F) $(RELEASE)/libmortise.so
	cp Sources/Host/LibMortise/include/mortise.h $(RELEASE)
	$(call pkg_config,$${pcfiledir},$${pcfiledir},$(OWN_RPATH)) > $(RELEASE)/mortise.pc

$(RELEASE)/$(TOKEN): $(TOKEN_SOURCES) Sources/Host/LUKSToken/exports.map $(EMBEDDED_INPUTS)
	$(LINK_EMBEDDED) -lcryptsetup -ljson-c

tour: build
	@$(ENSURE) $(KEY_PACKAGES) $(TPM_PACKAGES) oathtool
	@KEY=$(KEY) examples/tour.sh

test: build test-build $(TOOLS)/ready
	swift test --skip-build $(IN_SCRATCH)
	$(PYTHON) -m pytest --numprocesses 4 --dist loadfile -m 'not slow'

test-slow: build test-tools
	$(PYTHON) -m pytest --numprocesses 4 --dist loadfile -m slow

test-tools:
	@$(ENSURE) $(BUILD_PACKAGES) $(PLUGIN_PACKAGES) $(TEST_PACKAGES) $(if $(ON_UBUNTU),,chromium)
	@$(MAKE) --no-print-directory unpack-login-packages
	@packaging/unpack-servers .build/unpacked

unpack-login-packages:
	@packaging/unpack-packages .build/unpacked openssh-server libpam-gnome-keyring libpam-sss libpam-krb5 systemd-homed

test-build: test-tools
	swift build --build-tests $(IN_SCRATCH) $(if $(CI),$(STRICT))

# All the faults, kills and flipped bytes of which `make test-slow` tries a sample.
test-faults: build
	@$(ENSURE) $(TEST_PACKAGES)
	MORTISE_FAULTS=all $(PYTHON) -m pytest --numprocesses 3 $(FAULT_TESTS)

# Many times the histories that `make test` checks against the model.
test-model:
	MORTISE_HISTORIES=200 swift test $(IN_SCRATCH) --filter ModelTests

# Waits out the 45 seconds for which a secret stays on the clipboard.
test-clipboard: build
	@$(ENSURE) $(TEST_PACKAGES)
	$(PYTHON) -m pytest Tests/EndToEnd/tools/slow_clipboard.py

# The authority's and managed vaults' tests that are too slow for `make test`.
test-fleet: build test-tools
	$(PYTHON) -m pytest --numprocesses 3 --dist loadfile $(FLEET_TESTS)

# The packages in fresh Debian roots, the upgrade to them, and the source in a root with only Swift and make. It takes root.
test-package: deb .build/0.1.0/ready
	@$(ENSURE) $(KEY_PACKAGES) python3-pytest python3-pexpect mmdebstrap debian-archive-keyring
	$(PYTHON) -m pytest $(addprefix Tests/Machine/,test_package.py test_upgrade.py test_source.py)

# The programs and packages of 0.1.0, from this repository's history.
.build/0.1.0/ready:
	@$(ENSURE) git
	mkdir -p $(@D) && git archive 490503d | tar -x -C $(@D)
	$(MAKE) -C $(@D) deb
	touch $@

# The packages on whole machines under QEMU: at the console, with encrypted homes and disks, and at greeters. It takes root.
test-vm: deb
	@$(ENSURE) $(KEY_PACKAGES) python3-pytest python3-pexpect mmdebstrap debian-archive-keyring e2fsprogs qemu-system-x86 swtpm oathtool
	$(PYTHON) -m pytest --exitfirst --verbose --verbose \
		$(addprefix Tests/Machine/,test_vm.py test_encryption.py test_desktop.py test_whole_desktop.py)

# The login tests under Debian 13's PAM and hosts, and a smart card behind its pcscd and polkit. It takes root.
test-debian13: build
	@$(ENSURE) $(KEY_PACKAGES) python3-pytest python3-pexpect mmdebstrap debian-archive-keyring
	$(PYTHON) Tests/Machine/debian13.py --numprocesses 2 --dist loadfile $(LOGIN_TESTS) Tests/EndToEnd/login/debian13_sudo_rs.py
	$(PYTHON) -m pytest Tests/Machine/test_smart_card.py

# Each parser under libFuzzer, for ten minutes. For less: make fuzz FUZZ_SECONDS=60 FUZZ_TARGETS="wire policy"
# The compiler heeds only its last -sanitize, so both are named in one.
fuzz:
	@$(ENSURE) $(BUILD_PACKAGES)
	MORTISE_FUZZER=1 swift build -c release --scratch-path .build/fuzz --product Fuzzer \
		--sanitize fuzzer -Xswiftc -sanitize=fuzzer,address -Xswiftc -enable-testing
	@Tests/Fuzz/run $(or $(FUZZ_SECONDS),600) $(FUZZ_TARGETS)

# Checks the software key against Yubico's client, so that it and the factor cannot share a mistake.
check-softkey: $(TOOLS)/ready
	@$(ENSURE) $(KEY_PACKAGES)
	$(TOOLS)/bin/python Tests/SoftKey/check_with_yubico.py

lint: $(TOOLS)/ready
	@$(ENSURE) $(BUILD_PACKAGES) shellcheck
	swift format lint --strict --parallel --recursive Package.swift Sources Tests $(EXAMPLES)
	swift build $(IN_SCRATCH) $(STRICT)
	$(PYTHON) -B packaging/api/check.py $(IN_SCRATCH) .
	$(SWIFT_EMBEDDED) $(PAM_SOURCES) -typecheck -warnings-as-errors
	$(SWIFT_EMBEDDED) $(LIBRARY_SOURCES) -typecheck -warnings-as-errors
	$(SWIFT_EMBEDDED) $(TOKEN_SOURCES) -typecheck -warnings-as-errors
	$(TOOLS)/bin/ruff check
	$(TOOLS)/bin/ruff format --check
	$(TOOLS)/bin/mypy --strict Sources/Factors examples/*.py examples/libmortise Tests/SoftKey Tests/Bench Tests/Reader
	$(TOOLS)/bin/mypy --strict --scripts-are-modules $(wildcard $(EXAMPLE_PLUGINS:%=examples/%/m*))
	$(TOOLS)/bin/mypy --strict packaging/manual packaging/api
	shellcheck $$(grep -rlE '^#!.*[/ ](ba)?sh$$' .ci packaging examples/*.sh Tests)
	$(TOOLS)/bin/mypy --strict --exclude '/(conftest|test_\w+)\.py$$' Tests/Machine

# Writes the listing of the public Swift API, which `make lint` holds the libraries to.
api:
	@$(ENSURE) $(BUILD_PACKAGES) python3
	swift build $(IN_SCRATCH) $(STRICT)
	$(PYTHON) -B packaging/api/check.py --update $(IN_SCRATCH) .

$(TOOLS)/ready: packaging/python-tools.txt
	@$(ENSURE) python3 python3-venv
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/pip install --quiet --requirement $<
	touch $@

bench: build
	@$(ENSURE) $(KEY_PACKAGES) $(TPM_PACKAGES) $(BUS_PACKAGES) age cryptsetup-bin e2fsprogs fscrypt time sqlite3 wrk \
		gnome-keyring openssh-client python3-jeepney clevis tang-common socat
	swift build --package-path examples/Notes -c release --static-swift-stdlib --product mortise-factor-stick
	$(PYTHON) Tests/Bench/bench.py

deb: build
	@$(ENSURE) $(DEB_PACKAGES)
	packaging/build-debs .build/deb

# It builds only if nothing is built, since `sudo` seldom has Swift on its path. It starts and enables nothing.
install:
	@test -e $(SHARE)/man/man8/pam_mortise.8 || $(MAKE) build
	install -D -m 755 -t "$(DESTDIR)$(BINDIR)" $(PROGRAMS:%=$(RELEASE)/%)
	install -D -m 755 -t "$(DESTDIR)$(PLUGINDIR)" $(PLUGINS:%=$(RELEASE)/%)
	install -D -m 755 -t "$(dir $(DESTDIR)$(PLUGINDIR))" packaging/try-login
	install -D -m 644 -t "$(DESTDIR)$(PAMDIR)" $(RELEASE)/pam_mortise.so
	install -D -m 644 -t "$(DESTDIR)$(TOKENDIR)" $(RELEASE)/$(TOKEN)
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(RELEASE)/libmortise.so.0
	ln -sf libmortise.so.0 "$(DESTDIR)$(LIBDIR)/libmortise.so"
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" $(RELEASE)/mortise.h
	$(call pkg_config,$(LIBDIR),$(INCLUDEDIR),$(if $(filter /usr,$(PREFIX)),,$(OWN_RPATH))) | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/mortise.pc"
	test ! -d "$(DESTDIR)/var/lib/mortise" || chmod go+x "$(DESTDIR)/var/lib/mortise"
	install -D -m 644 -t "$(DESTDIR)$(PROFILEDIR)" packaging/pam-configs/*
	install -D -m 644 -t "$(DESTDIR)$(POLKITDIR)" packaging/60-mortise.rules
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/mortise" README.md CHANGELOG.md LICENSE
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/mortise/docs" docs/*.md docs/*.png docs/*.yaml
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/mortise/docs/plugins" docs/plugins/*.md
	for name in $(EXAMPLE_PLUGINS); do \
		install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/mortise/examples/$$name" examples/$$name/m* || exit; \
	done
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/mortise/examples/libmortise" examples/libmortise/key.*
	for file in $(SHARED); do install -D -m 644 $(SHARE)/$$file "$(DESTDIR)$(PREFIX)/share/$$file" || exit; done
	install -D -m 644 -t "$(DESTDIR)$(ZSHDIR)" $(COMMANDS:%=$(SHARE)/zsh/site-functions/_%)
	for unit in $(UNITS:%="$(UNITDIR)/%") $(USER_UNITS:%="$(USERUNITDIR)/%"); do \
		sed 's|@BINDIR@|$(BINDIR)|' "packaging/$${unit##*/}" | install -D -m 644 /dev/stdin "$(DESTDIR)$$unit" || exit; \
	done

# Vaults stay, and so does an authority's data.
uninstall:
	packaging/remove-module "$(DESTDIR)$(PAMDIR)/pam_mortise.so" "$(DESTDIR)$(PROFILEDIR)/mortise"
	rm -f $(PROGRAMS:%="$(DESTDIR)$(BINDIR)/%")
	rm -f $(UNITS:%="$(DESTDIR)$(UNITDIR)/%") $(PLUGINS:%="$(DESTDIR)$(PLUGINDIR)/%") "$(dir $(DESTDIR)$(PLUGINDIR))try-login"
	rm -f $(USER_UNITS:%="$(DESTDIR)$(USERUNITDIR)/%") "$(DESTDIR)$(POLKITDIR)/60-mortise.rules"
	rm -f $(SHARED:%="$(DESTDIR)$(PREFIX)/share/%") $(COMMANDS:%="$(DESTDIR)$(ZSHDIR)/_%")
	rm -f $(patsubst %,"$(DESTDIR)$(LIBDIR)/%",libmortise.so libmortise.so.0 pkgconfig/mortise.pc)
	rm -f "$(DESTDIR)$(INCLUDEDIR)/mortise.h" "$(DESTDIR)$(TOKENDIR)/$(TOKEN)"
	rm -rf "$(DESTDIR)$(PREFIX)/share/doc/mortise"
	rmdir "$(DESTDIR)$(PLUGINDIR)" "$(dir $(DESTDIR)$(PLUGINDIR))" 2>/dev/null || true

clean:
	rm -rf .build examples/*/.build
