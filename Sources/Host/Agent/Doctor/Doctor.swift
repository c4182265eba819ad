import Glibc
import MortiseCore
import MortiseWire

/// Looks for problems that keep a person from their secrets, or soon will. It changes nothing.
struct Doctor: Handler {
    let context: RequestContext

    func findings() -> [Finding] {
        let agent = Finding(
            .ok,
            "The \(settings.isSystem ? "system" : "personal") agent \(mortiseVersion) answers at \(settings.layout.socket)."
        )
        let keys = settings.securityKeys.map {
            Finding(
                .note, "Security keys are sought only at: \($0.joined(separator: ", ")).",
                hint: "The agent takes that from MORTISE_FIDO2_DEVICES when it starts.")
        }
        let stack = PAMStack()
        let kinds =
            [keys].compactMap { $0 } + userState.kinds.list().compactMap(\.problem).map { Finding(.problem, $0) }
            + stack.findings() + examineTie(under: stack)
        do { return [agent] + kinds + (try examine(userState.vault())) } catch {
            return [agent] + kinds + [Finding(.problem, error)]
        }
    }

    private func examine(_ vault: Vault) throws -> [Finding] {
        let status = vault.status()
        let device = examineDeviceKey(of: vault, status)
        guard status.state != .unenrolled else {
            _ = try settings.namedAuthority.get()
            let reason = userState.journal.revocationCause ?? adviceOnFormerVault ?? .noVault
            return device + [Finding(.note, reason)]
        }
        do { try vault.contents.checkDatabase() } catch { return device + [Finding(.problem, error)] }
        var findings = [
            Finding(.ok, "The vault in \(userState.folder) is \(status.state.rawValue), and its database is sound.")
        ]
        if let reason = status.reason {
            let remedy = status.remedy ?? (status.managed == nil ? .unlock : nil)
            findings.append(Finding(remedy == nil ? .note : .problem, reason, hint: remedy?.hint))
        }
        if let refusal = userState.checkIns.refusal { findings.append(Finding(.problem, refusal)) }
        findings += device
        findings += status.factors.map { examine($0, in: vault) }
        findings += status.incompleteSpareWays.map {
            Finding(
                .note,
                "The policy's spare way \"\($0)\" would not open a new backup, since too few factors are enrolled for it.",
                hint: "Enrol another with `mortise factor add`, and make a new backup.")
        }
        if status.isFollowingPaused {
            findings.append(
                Finding(
                    .note, "Logins no longer unlock the vault, since the login password was not the vault's.",
                    hint: hintAfterDrift(isManaged: status.managed != nil)))
        }
        findings += [examineRecords(of: vault)] + examineKeysAndFolders(of: vault)
        return findings + examineBackup(status) + examinePermissions() + examineDisk()
    }

    private func examine(_ factor: FactorStatus, in vault: Vault) -> Finding {
        let name = "\(factor.label) (\(factor.id))"
        switch factor.state {
        case .invalidated:
            return Finding(
                .note, "\(name) is invalidated. \(factor.reason ?? "")", hint: Remedy.enroll(factor.kind).hint)
        case .forbidden:
            return Finding(.note, "\(name) is forbidden. \(factor.reason ?? "")", hint: Remedy.changePolicy.hint)
        case .unavailable:
            return Finding(
                .note, "\(name) cannot be used just now. \(factor.reason ?? "")", hint: Remedy.listKinds.hint)
        case .waiting:
            let isBaseline = factor.kind == (try? vault.policy().baseline)
            if let reason = factor.reason {
                return isBaseline
                    ? Finding(.note, reason, hint: Remedy.signInOrReset.hint)
                    : Finding(.note, "\(name): \(reason)", hint: "It works again after an unlock by the main way.")
            }
            return Finding(.note, "\(name) must wait \((factor.retryAfter ?? 0).asTimeSpan), after wrong tries.")
        case .ready:
            if let warning = factor.reason {
                return Finding(.note, "\(name): \(warning)", hint: "Enrol another in its place.")
            }
            do { try vault.statusReader.probe(factor.id) } catch {
                let error = MortiseError(error)
                return Finding(.note, "\(name) cannot be used just now. \(error.message)", hint: error.remedy?.hint)
            }
            return Finding(.ok, "\(name) is ready.")
        }
    }

    private func examineRecords(of vault: Vault) -> Finding {
        do {
            return try vault.unlocked().damage().map { Finding(.problem, $0) } ?? Finding(.ok, "Every record decrypts.")
        } catch let error as MortiseError where error.cause == .locked || error.code == .reconnect {
            return Finding(
                .note, "The records were not checked, since the vault is locked.",
                hint: "Unlock it, and run this again.")
        } catch {
            return Finding(.problem, error)
        }
    }

    private func examineBackup(_ status: VaultStatus) -> [Finding] {
        let last = status.lastBackup.map { Finding(.ok, "The last backup is from \(Duration.seconds($0).timestamp).") }
        return [status.backupReminder ?? last].compactMap { $0 }
    }

    private func examinePermissions() -> [Finding] {
        [userState.folder, userState.deviceFolder].compactMap { folder in
            guard let status = try? Files.status(of: folder), status.st_mode & 0o077 != 0 else { return nil }
            return Finding(.problem, "Other users have access to \(folder).", hint: "Run `chmod 700` on it.")
        }
    }

    private func examineDisk() -> [Finding] {
        var disk = statvfs()
        guard statvfs(userState.folder, &disk) == 0,
            Double(disk.f_bavail) * Double(disk.f_frsize) < Double(4 * Limits.fieldBytes)
        else {
            return []
        }
        return [
            Finding(
                .note, "The vault's disk is full or nearly so. Unlocking works, but storing may not.",
                hint: "Free some space.")
        ]
    }
}
