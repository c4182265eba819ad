import MortiseCore
import MortiseTPM
import MortiseWire

extension Doctor {
    /// A TPM whose quickest command takes longer than this makes a login noticeably slow.
    private static let slowCommand = Duration.milliseconds(200)

    /// Reports what holds the device key, and the TPM's health if one is configured.
    func examineDeviceKey(of vault: Vault, _ status: VaultStatus) -> [Finding] {
        let hasVault = status.state != .unenrolled
        var findings = settings.tpm.isConfigured ? examineTPM(isNeeded: !hasVault, by: status) : []
        guard hasVault, status.state != .unavailable else { return findings }
        if status.protection == .software {
            findings.append(
                Finding(
                    .note,
                    "The device key is in software, in \(userState.deviceFolder). A copy of both folders can be guessed at without limit.",
                    hint: findings.first?.level == .ok
                        ? "Run `mortise rebind` to move the vault onto the TPM."
                        : "Keep that folder out of backups, and use a long password."))
        } else if let time = try? vault.statusReader.poweredTime() {
            findings.append(
                Finding(
                    .ok, "The device key is in the TPM, whose clock shows \(time.secondsRoundedUp.asTimeSpan) of power."
                ))
        }
        if (try? vault.statusReader.isAnchored()) == false {
            findings.append(
                Finding(
                    .problem,
                    "The device key has not recorded the last change, so an older copy of the vault could pass for the newest.",
                    hint: "Mend whatever else is named here. The next unlock with a password tries again."))
        }
        return findings
    }

    private func examineTPM(isNeeded: Bool, by status: VaultStatus) -> [Finding] {
        let health: TPM.Health
        do { health = try settings.tpm.examine() } catch {
            // If this is also why the vault is unavailable, it is reported once, with the vault.
            guard MortiseError(error).message != status.reason else { return [] }
            return [Finding(isNeeded || status.protection == .tpm ? .problem : .note, error)]
        }
        var findings = [Finding(.ok, "The TPM at \(health.address.quoted), made by \(health.manufacturer), answers.")]
        if health.commandTime > Self.slowCommand {
            findings.append(
                Finding(
                    .note,
                    "The TPM is slow: a simple command took \(health.commandTime.milliseconds) ms, and an unlock sends up to 12.",
                    hint:
                        "See whether another program keeps it busy. If logins time out, raise the PAM module's `timeout=`."
                ))
        }
        if let obstacle = health.obstacle { findings.append(Finding(isNeeded ? .problem : .note, obstacle)) }
        if health.leftovers > 0 {
            findings.append(
                Finding(
                    .note,
                    "The TPM still holds \(health.leftovers.counting("index", plural: "indices")) that nothing needs.",
                    hint: "Mortise frees what it can whenever this runs. That takes a TPM without an owner password."))
        }
        return findings
    }
}
