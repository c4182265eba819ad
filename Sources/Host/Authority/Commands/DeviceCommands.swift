import MortiseCore
import MortiseTerminal

extension Command {
    static let deviceList = Command(synopsis: "device list", summary: "List the devices", options: [.account, .json]) {
        line in
        let store = try line.folder.open()
        let account = try line.chosenAccount
        try store.requireAccount(account)
        let devices = try store.devices(of: account)
        guard !line.has(.json) else { return try show(JSON(["devices": .array(devices.map(\.json))]).text + "\n") }
        let rows = devices.map {
            [$0.id, $0.account, $0.host, $0.lastChecked.timestamp, $0.isRevoked ? "revoked" : "active"]
        }
        try show(Table.text([["ID", "ACCOUNT", "HOST", "LAST CHECKED", "STATE"]] + rows))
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
        note("Revoked \(device.id) of \(device.account.text.quoted). It erases its vault at its next check-in.")
    }
}

extension DeviceEntry {
    fileprivate var json: JSON {
        JSON([
            "id": .string(id), "account": .string(account), "lastChecked": .string(lastChecked.timestamp),
            "revoked": .bool(isRevoked), "host": .string(host), "enrolled": .string(enrolledAt.timestamp),
            "signedIn": .string(signedInAt.timestamp),
        ])
    }
}
