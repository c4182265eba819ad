import Glibc
import MortiseFolders
@_spi(System) import MortiseSystem
import MortiseWire

extension Survey {
    /// Looks, and changes nothing. It starts no agent for a vault that is yet to be made.
    static func take(asking client: Client) throws -> Survey {
        guard let home = environment("HOME"), home.hasPrefix("/") else {
            throw MortiseError(.failed, "HOME is not set.", advice: "Run this in a terminal of your own session.")
        }
        var survey = Survey(user: output(of: "id", "--user", "--name"), home: home)
        let uids = output(of: "getent", "passwd").split(separator: "\n").compactMap { line in
            line.split(separator: ":", omittingEmptySubsequences: false).dropFirst(2).first.flatMap { uid_t($0) }
        }
        survey.hasOtherUsers = uids.contains { 1000..<65534 ~= $0 && $0 != geteuid() }
        survey.findDevices()
        survey.findServices()
        survey.findHomeEncryption()
        survey.newestBackup = names(in: survey.backupFolder).compactMap(DatedName.init(fileName:)).max().map {
            "\(survey.backupFolder)/\($0.text)"
        }
        survey.newSSHKeys = sshKeyFiles(in: "\(home)/.ssh")
        do { try survey.findVault(asking: client) } catch let error as MortiseError where error.code != .badInput {
            survey.vault = .unusable("\(error.message) \(error.hint)")
        }
        return survey
    }

    private mutating func findDevices() {
        tpm = environment("MORTISE_TPM") ?? (access("/dev/tpmrm0", F_OK) == 0 ? "/dev/tpmrm0" : nil)
        if tpm == "none" { tpm = nil }
        let named = environment("MORTISE_FIDO2_DEVICES")?.split(separator: ",")
        let paths = named?.map { String($0.hasPrefix("unix:") ? $0.dropFirst("unix:".count) : $0) }
        pluggedKeys = paths?.count { access($0, F_OK) == 0 } ?? USBKeys.paths().count
    }

    private mutating func findServices() {
        let hasScreen = (environment("DISPLAY") ?? environment("WAYLAND_DISPLAY")) != nil
        desktop = environment("XDG_CURRENT_DESKTOP") ?? (hasScreen ? "one that gives no name" : nil)
        let findings = DesktopProgram.findings()
        let isKeyring = !findings.isEmpty && findings.allSatisfy { $0.level != .problem }
        keyring = isKeyring ? .on : desktop == nil ? .missing : .off
        // The units and PAM know nothing of a vault in another place.
        guard environment("MORTISE_HOME") == nil else { return }

        backupTimer = Self.state(ofUnit: "mortise-backup.timer", "--user")
        systemAgent = Self.state(ofUnit: "mortised.service", "--system")
        findLoginLines()
    }

    private mutating func findLoginLines() {
        func lines(in path: String) -> [String] {
            let text = try? Files.read(path, upTo: Limits.pamStack.fileBytes)
            return text?.withExposedBytes { $0.split(separator: .lineFeed).map { String(decoding: $0, as: UTF8.self) } }
                ?? []
        }
        // A name with a dot is a saved copy, such as common-auth.pam-old.
        let own = Self.names(in: "/etc/pam.d").filter { !$0.contains(".") }.flatMap { file in
            lines(in: "/etc/pam.d/\(file)").map {
                (file: file, words: $0.prefix { $0 != "#" }.split(whereSeparator: \.isWhitespace))
            }
        }.filter { $0.words.contains { $0.hasSuffix("pam_mortise.so") } }
        hasLinesForEveryLogin = Set(own.map(\.file)).isSuperset(of: ["common-auth", "common-session"])
        loginTrial = Files.parent(of: programFolder()) + "/lib/mortise/try-login"
        let tools = [loginTrial, "/usr/sbin/pam-auth-update", "/usr/share/pam-configs/mortise"]
        if own.isEmpty {
            loginProfile = tools.allSatisfy { access($0, F_OK) == 0 } ? .off : .missing
        } else if lines(in: "/var/lib/pam/auth").contains("Module: mortise") {
            loginProfile = .on
            hasOtherLoginLines = own.contains {
                !Set($0.words).isDisjoint(with: ["required", "requisite"]) && $0.words.contains("login")
            }
        } else {
            hasOtherLoginLines = true
        }
    }

    private mutating func findHomeEncryption() {
        guard let directory = try? Directory(at: home) else { return }
        fileSystem = directory.mount.type
        if Self.output(of: "systemctl", "is-active", SetupStep.homeUnit(of: user)) == "active" {
            homeEncryption = directory.policy.identifier == nil ? .awaitingEncryption : .awaitingDecryption
        } else if directory.policy == .none {
            homeEncryption = (try? directory.checkCanBeEncrypted()) == nil ? .impossible : .possible
        } else if directory.policy != .unsupported {
            homeEncryption = .byAnother
        } else if fileSystem == "ext4", directory.path != directory.mount.point {
            homeEncryption = .needsFeature(device: directory.mount.source)
        }
    }

    private mutating func findVault(asking client: Client) throws {
        let (layout, isSystem) = try Layout.ofCaller()
        let status = try isSystem || layout.hasPersonalVault ? client.status() : nil
        // One that answers, and has no unit, is started some other way.
        if isSystem, systemAgent == .missing { systemAgent = .on }
        hiddenVault = Adoption.hiddenVault
        guard let status, status.state != .unenrolled else {
            vault = Adoption.hasBackupInHome ? .backedUpInHome : hiddenVault == nil ? .none : .awaitingAdoption
            return
        }
        isManaged = status.managed != nil
        hasBackup = status.lastBackup != nil
        opensWithPassword = status.ways.contains("password")
        passwordsDiffer = status.isFollowingPaused
        loginFactors = status.factors.filter { $0.state == .ready && $0.kind != "password" && $0.kind != "recovery" }
        guard status.state == .locked || status.state == .unlocked else {
            vault = .unusable([status.reason, status.remedy?.hint].compactMap(\.self).joined(separator: " "))
            return
        }
        vault = status.state == .locked ? .locked : .unlocked
        let folders = try [FolderStatus](encoded: client.collect(Request(.listFolders), offeringUnlock: false))
        if homeEncryption == .byAnother, folders.contains(where: { $0.path == resolvedPath(home) }) {
            homeEncryption = .byMortise
        }
        guard vault == .unlocked else { return }
        let kept = try client.sshKeyNames(offeringUnlock: false)
        newSSHKeys.removeAll { path in kept.contains { path.hasSuffix("/\($0)") } }
    }

    /// Each file that has its public half beside it, as `ssh-keygen` leaves them.
    private static func sshKeyFiles(in folder: String) -> [String] {
        let files = names(in: folder)
        return files.filter { files.contains("\($0).pub") }.sorted().map { "\(folder)/\($0)" }
    }

    private static func state(ofUnit unit: String, _ scope: String) -> Service {
        let lines = output(of: "systemctl", scope, "show", "--property=UnitFileState,ActiveState", unit)
            .split(separator: "\n")
        if lines.contains("UnitFileState=enabled") { return lines.contains("ActiveState=active") ? .on : .off }
        return lines.contains("UnitFileState=disabled") ? .off : .missing
    }

    private static func names(in folder: String) -> [String] { (try? Files.names(in: folder)) ?? [] }

    /// Without its last line ending. Empty if the program is missing, or fails.
    private static func output(of words: String...) -> String {
        let result = try? ChildProcess(words: words, capturesErrors: true).output(upTo: 1 << 20)
        guard let result, result.status == 0 else { return "" }
        return result.output.withExposedBytes { String(decoding: $0.dropLast(), as: UTF8.self) }
    }
}
