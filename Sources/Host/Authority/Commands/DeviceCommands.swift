import MortiseCore
import MortiseTerminal

extension Option {
    fileprivate static let noTPM = Option("--no-tpm", nil, "Only those that do not report a device key in hardware")
    fileprivate static let noHome = Option(
        "--no-encrypted-home", nil, "Only those that do not report an encrypted home")
    fileprivate static let noFactor = Option(
        "--no-factor", "KIND", "Only those that do not report a factor of this kind")
    fileprivate static let notSeen = Option(
        "--not-seen", "TIME", "Only those with no check-in since: 7d, a date, or RFC 3339")
    fileprivate static let oldKey = Option("--old-key", nil, "Only those that have not moved to the newest signing key")
    fileprivate static let cannotFollow = Option(
        "--cannot-follow", nil, "Only those that cannot follow all of their policy")
}

extension Command {
    static let deviceList = Command(
        synopsis: "device list", summary: "List the devices, and what each says that it has",
        options: [.account, .group, .noTPM, .noHome, .noFactor, .notSeen, .oldKey, .cannotFollow, .json],
        details:
            "Filters add up. All but --account and --group leave out revoked devices. Mortise 0.1.0 reports nothing."
    ) { line in
        let cutoff = try line.time(of: .notSeen)
        let store = try line.folder.open()
        let group = try line.chosenGroup.map(store.requireAccount)
        let members = try group.map { Set(try store.members()[$0.number] ?? []) }
        let filters: [(Option, (DeviceEntry) -> Bool)] = [
            (.noTPM, { !["tpm", "hardware"].contains($0.report?.deviceKey) }),
            (.noHome, { $0.report?.hasEncryptedHome != true }),
            (.noFactor, { $0.report?.factors.contains(line[.noFactor] ?? "") != true }),
            (.notSeen, { $0.lastChecked < cutoff ?? .zero }), (.oldKey, { $0.signingKey < store.keys.newest.number }),
            (.cannotFollow, \.cannotFollowPolicy),
        ]
        let account = try line.chosenAccount.map { name in
            try store.account(meantBy: name) ?? store.accounts(.removed).last { $0.name.ownName == name }
                ?? store.requireAccount(name)
        }
        let chosen = filters.filter { line.has($0.0) }.map(\.1)
        let devices = try store.devices(of: account).filter { device in
            members?.contains(device.account) != false && chosen.allSatisfy { !device.isRevoked && $0(device) }
        }
        guard !line.has(.json) else {
            return try show(JSON(["devices": .array(devices.map { $0.json(keys: store.keys) })]).text + "\n")
        }
        let heading = ["ID", "ACCOUNT", "HOST", "VERSION", "DEVICE KEY", "FACTORS", "HOME", "LAST CHECKED", "STATE"]
        try show(Table.text([heading] + devices.map(\.row)))
    }

    static let deviceRevoke = Command(
        synopsis: "device revoke ID", summary: "Have a device erase its vault",
        details: """
            It gets no more data from now on, and erases its vault at its next check-in. If it stays offline, it goes on
            unlocking until its window ends. This cannot be undone, but the person can sign in anew.
            """
    ) { line in
        let id = line[0]
        let device = try line.folder.evenIfFull { store in
            guard let device = try store.device(id: id.lowercased()) else {
                throw MortiseError(
                    .notFound, "There is no device \(id.quoted).", advice: "`device list` shows the IDs.")
            }
            try store.sql.writing {
                guard try store.revoke(device) else { return }
                try store.auditCommand(.revoked, account: device.account, device: device.id)
            }
            return device
        }
        note("Revoked \(device.id) of \(device.account.ownName.text.quoted). It erases its vault at its next check-in.")
    }
}

extension DeviceEntry {
    fileprivate var row: [String] {
        [
            id, account.text, host, version ?? "-", report?.deviceKey ?? "-",
            report?.factors.joined(separator: ",") ?? "-",
            report.map { $0.hasEncryptedHome ? "encrypted" : "plain" } ?? "-", lastChecked.timestamp,
            isRevoked ? "revoked" : cannotFollowPolicy ? "active, cannot follow its policy" : "active",
        ]
    }

    fileprivate func json(keys: Keys) -> JSON {
        JSON([
            "id": .string(id), "account": .string(account.text), "lastChecked": .string(lastChecked.timestamp),
            "revoked": .bool(isRevoked), "host": .string(host), "enrolled": .string(enrolledAt.timestamp),
            "signedIn": .string(signedInAt.timestamp), "version": JSON(version), "deviceKey": JSON(report?.deviceKey),
            "factors": report.map { .array($0.factors.map(JSON.string)) } ?? .null,
            "encryptedHome": report.map { .bool($0.hasEncryptedHome) } ?? .null,
            "policyVersion": JSON(policyVersion.map(Int.init)), "cannotFollow": .array(unfollowedKeys.map(JSON.string)),
            "policyConflict": .bool(report?.hasPolicyConflict == true),
            "authorityKey": JSON(keys.signers.first { $0.number == signingKey }.map { "\($0.key)" }),
        ])
    }
}
