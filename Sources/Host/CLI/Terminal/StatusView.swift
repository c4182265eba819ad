import MortiseSystem
import MortiseWire

/// A vault's status, for people and for programs.
enum StatusView {
    static func text(_ status: VaultStatus) -> String {
        guard status.state != .unenrolled || status.reason != nil else {
            return "There is no vault. Run `mortise init` to make one.\n"
        }
        let isUsable = status.state == .locked || status.state == .unlocked
        var rows = [["Vault", status.state.rawValue]]
        if let reason = status.reason { rows.append([isUsable ? "Warning" : "Reason", reason]) }
        if let remedy = status.remedy { rows.append(["Next", remedy.hint]) }
        guard isUsable || status.state == .stale else { return Table.text(rows) }

        if let managed = status.managed {
            let left = status.state == .stale ? "" : ", in \(managed.secondsLeft.asTimeSpan)"
            rows += [
                [
                    "Account",
                    "\(managed.account) at \(managed.authority)" + (managed.vouchesForLogin ? ", logs in" : ""),
                ],
                ["Device", managed.device],
                ["Last checked", managed.lastChecked.timestamp],
                ["Last synchronized", managed.lastSynchronized?.timestamp ?? "never"],
                ["Expires", managed.expiresAt.timestamp + left],
            ]
        }
        rows.append(["Opens with", status.ways.joined(separator: ", ")])
        rows += status.conditions.map { ["", $0] }
        let spareWays = status.spareWays + status.incompleteSpareWays.map { "\($0) (too few are enrolled)" }
        if !spareWays.isEmpty { rows.append(["Spare ways", spareWays.joined(separator: ", ")]) }
        rows.append(["Device key", describe(status.protection)])
        rows.append(["Idle lock", status.idleLockSeconds.map { "after \($0.asTimeSpan)" } ?? "never"])
        if status.holdsSessionKeys { rows.append(["Session keys", "held until `mortise lock` or the last logout"]) }
        if let reminder = status.backupReminder {
            rows += [["Backup", reminder.message], ["", reminder.hint ?? ""]]
        } else if let time = lastBackup(of: status) {
            rows.append(["Backup", time + (status.hasChangedSinceBackup ? ", with changes since" : "")])
        }
        if status.isFollowingPaused {
            rows.append(["Following", "paused: a login password missed"])
            rows.append(["", hintAfterDrift(isManaged: status.managed != nil)])
        }
        return Table.text(rows) + "\n" + table(status.factors)
    }

    /// A sentence that says what protects the vault. It is shown whenever the vault gets a new device key.
    static func protection(of status: VaultStatus) -> String { "Device key: \(describe(status.protection))." }

    /// A sentence on how long a managed vault may stay offline.
    static func expiry(of status: VaultStatus) -> String {
        status.managed.map { "It opens offline for the next \($0.secondsLeft.asTimeSpan)." } ?? ""
    }

    static func table(_ factors: [FactorStatus]) -> String {
        Table.text(
            [["ID", "KIND", "LABEL", "STATE"]] + factors.map { [$0.id, "\($0.kind)", $0.label, state(of: $0)] })
    }

    static func json(_ status: VaultStatus) -> KeyValuePairs<String, JSON> {
        [
            "state": .string(status.state.rawValue),
            "reason": JSON(status.reason),
            "deviceKey": .string(status.protection.rawValue),
            "retryLimit": .string(status.protection == .software ? "software" : "hardware"),
            "lastChecked": JSON(status.managed?.lastChecked.timestamp),
            "lastSynchronized": JSON(status.managed?.lastSynchronized?.timestamp),
            "expiresAt": JSON(status.managed?.expiresAt.timestamp),
            "authority": JSON(status.managed?.authority), "account": JSON(status.managed?.account),
            "device": JSON(status.managed?.device),
            "lastBackup": JSON(lastBackup(of: status)),
            "ways": .array(status.ways.map(JSON.string)),
            "sessionKeys": .bool(status.holdsSessionKeys),
            "followingPaused": .bool(status.isFollowingPaused),
            "factors": .array(status.factors.map(json)),
        ]
    }

    static func json(_ factor: FactorStatus) -> JSON {
        JSON([
            "id": .string(factor.id), "kind": .string(factor.kind.description), "label": .string(factor.label),
            "state": .string(factor.state.rawValue), "reason": JSON(factor.reason), "triesLeft": JSON(factor.triesLeft),
            "retryAfter": JSON(factor.retryAfter), "login": .bool(factor.vouchesForLogin),
            "uv": JSON(factor.options["uv"]),
        ])
    }

    private static func lastBackup(of status: VaultStatus) -> String? {
        status.lastBackup.map { Duration.seconds($0).timestamp }
    }

    private static func describe(_ protection: DeviceProtection) -> String {
        switch protection {
        case .software: "software, so retry limits do not bind whoever copies the whole disk"
        case .tpm: "TPM, with retry limits in hardware"
        case .hardware: "hardware"
        }
    }

    private static func state(of factor: FactorStatus) -> String {
        if let reason = factor.reason, factor.state != .ready { return "\(factor.state.rawValue): \(reason)" }
        let parts = [
            factor.retryAfter.map { "waiting \($0.asTimeSpan)" } ?? factor.state.rawValue,
            factor.triesLeft.map { "\($0.counting("try", plural: "tries")) left" },
            factor.vouchesForLogin ? "logs in" : nil,
        ]
        return parts.compactMap { $0 }.joined(separator: ", ") + (factor.reason.map { ": \($0)" } ?? "")
    }
}
