import MortiseCore
import MortiseTerminal

extension Command {
    static let key = Command(
        synopsis: "key", summary: "Print the key that devices pin",
        surplusAdvice: "`key` goes on with nothing, or with: list, rotate, retire."
    ) { line in
        try show("\(line.folder.open().keys.newest.key)\n")
    }

    static let keyList = Command(
        synopsis: "key list", summary: "List the signing keys, and how many devices have each", options: [.json]
    ) { line in
        let store = try line.folder.open()
        let counts = try store.deviceCountsByKey()
        let keys = store.keys.signers.map { signer in
            let state = signer.isRetired ? "retired" : signer.number == store.keys.newest.number ? "current" : "old"
            return (key: "\(signer.key)", state: state, devices: counts[signer.number] ?? 0)
        }
        guard line.has(.json) else {
            return try show(Table.text([["KEY", "STATE", "DEVICES"]] + keys.map { [$0, $1, "\($2)"] }))
        }
        let list = keys.map { JSON(["key": .string($0), "state": .string($1), "devices": .number($2)]) }
        try show(JSON(["keys": .array(list)]).text + "\n")
    }

    static let keyRotate = Command(
        synopsis: "key rotate", summary: "Make a new signing key, and print it",
        details: """
            Devices move to it at their next check-in, and the older keys work until `key retire`. If the secret may
            have leaked, run `secret rotate` first.
            """
    ) { line in
        let store = try line.folder.open()
        let keys = try store.changingKeys { keys in
            try keys.addSigner()
            try store.auditCommand(.keyRotated, account: nil, "\(keys.newest.key)")
        }
        try show("\(keys.newest.key)\n")
        let count = try Store(keys: keys, sql: store.sql).deviceCountOnOlderKeys()
        note(
            "Put this key into each laptop's agent.json. \(count.counting("device")) on older keys will move at the next check-in."
        )
        note("`key list` counts those that have not. Then run `key retire`.")
    }

    static let keyRetire = Command(
        synopsis: "key retire", summary: "Stop renewing devices under the older signing keys",
        details: """
            Those keys still sign revocations. A device that has not moved keeps its vault, which goes stale until
            its agent.json has the new key. At a terminal, this asks first if there is such a device.
            """
    ) { line in
        let store = try line.folder.open()
        guard store.keys.signers.dropLast().contains(where: { !$0.isRetired }) else {
            return note("No older key is in use. `key rotate` makes a new one.")
        }
        let behind = try store.deviceCountOnOlderKeys()
        note(
            "Still on an older key: \(behind.counting("device")).\(behind > 0 ? " `device list --old-key` has them." : "")"
        )
        if behind > 0 { try confirmAtTerminal("Retire the older keys all the same?") }
        _ = try store.changingKeys { keys in
            keys.retireOlderSigners()
            try store.auditCommand(.keysRetired, account: nil, "\(behind.counting("device")) left behind")
        }
        note(
            "Retired. A device that was left behind needs the new key in its agent.json, or for `mortise check-in --authority-key`."
        )
    }

    static let secretRotate = Command(
        synopsis: "secret rotate", summary: "Encrypt the database under a new secret",
        details: """
            It is one transaction, during which writes wait. With SQLite it needs free space of the database's size.
            Devices notice nothing. The signing key stays: `key rotate` replaces that.
            """
    ) { line in
        let folder = try line.folder
        let (formerPath, damaged) = try SecretRotation(folder: folder).run()
        note(
            "The database is under a new secret. Keep a copy of \(folder.secretPath), and copy it to any other server.")
        note("Back up the database now, before any `key rotate`.")
        note("Earlier backups need the old one. Move \(formerPath) off this machine.")
        if damaged > 0 {
            note("Warning: \(damaged.counting("damaged value")) could not be read, and stayed as before.")
        }
    }
}
