import MortiseCore
import MortiseTerminal

extension Command {
    static let initialize = Command(
        synopsis: "init", summary: "Make an authority, and print the key that devices pin",
        details: """
            DIR/secret is all that signs for the authority and opens its data. Keep a copy of it somewhere safe.
            The data goes into DIR/authority.db, or with --database into PostgreSQL.
            """
    ) { line in
        let folder = try line.folder
        try show("\(folder.create().pinned)\n")
        note("Devices pin this key. Keep a copy of \(folder.secretPath): without it, the authority's data is lost.")
    }

    static let key = Command(synopsis: "key", summary: "Print the key that devices pin") { line in
        try show("\(line.folder.keys().pinned)\n")
    }

    static let policySet = Command(
        synopsis: "policy set FILE", summary: "Change the policy of every device",
        details: """
            The file is JSON. A key that it leaves out keeps its value, and `null` gives the default. `policy show` prints
            them all. A device takes the new policy at its next check-in. For example:

              {"maxOfflineAge": "7d", "signInEvery": "90d", "idleLock": "15m", "unlockWith": ["*", "pin"]}
            """
    ) { line in
        let file = try InputFile.contents(of: line[0], atMost: Limits.policyFileBytes)
        let consequences = try line.folder.evenIfFull { store in
            try store.sql.writing {
                let (former, new) = try store.updatePolicy(with: file.withExposedBytes { Array($0) })
                try store.auditCommand(.policySet, account: nil, "version \(new.version)")
                return try store.consequences(ofReplacing: former, by: new.policy)
            }
        }
        note("The policy is set. Each device takes it at its next check-in.")
        consequences.forEach(note)
    }

    static let policyShow = Command(
        synopsis: "policy show", summary: "Print the policy, with every key", options: [.json]
    ) {
        let store = try $0.folder.open()
        var policy = try store.policy().policy
        policy.statedSignIn = try store.signInMethod(under: policy)
        try show(policy.json)
    }

    static let log = Command(
        synopsis: "log", summary: "Print the audit log, oldest first", options: [.account, .json],
        details: "It has sign-ins, enrolments, revocations, these commands' changes, and writes and syncs of data."
    ) { line in
        let store = try line.folder.open()
        let account = try line.chosenAccount
        let isJSON = line.has(.json)
        var after: Int64?
        while case let entries = try store.auditEntries(after: after ?? 0, of: account), let last = entries.last {
            let start = !isJSON ? "" : after == nil ? "{\"events\": [\n" : ",\n"
            try show(start + entries.map { isJSON ? $0.json.text : $0.line }.joined(separator: isJSON ? ",\n" : ""))
            after = last.number
        }
        if after == nil { try store.requireAccount(account) }
        if isJSON { try show(after == nil ? "{\"events\": []}\n" : "\n]}\n") }
    }

    static let backup = Command(
        synopsis: "backup FILE", summary: "Copy the SQLite database as it stands",
        details: """
            The copy is of no use without DIR/secret, which is not in it. To restore, stop the server, and put the two
            into an empty folder as `authority.db` and `secret`. For PostgreSQL, use pg_dump.
            """
    ) { line in
        let store = try line.folder.open()
        let path = line[0]
        guard store.sql is SQLite else {
            throw MortiseError(.badInput, "This authority's data is in PostgreSQL.", advice: "Back it up with pg_dump.")
        }
        guard try !Files.exists(path) else {
            throw MortiseError(.failed, "\(path) exists already.", advice: "Name a new file.")
        }
        // The copy has a temporary name until it is complete.
        let draft = (path.hasPrefix("/") ? "" : "./") + path + ".\([UInt8].random(count: 4).hex).part"
        try Files.touch(draft)
        defer { try? Files.remove(draft) }
        try store.sql.run("VACUUM INTO $1", draft)
        try Descriptor(path: draft).sync()
        try Files.rename(draft, to: path)
        try store.sql.writing { try store.auditCommand(.backup, account: nil) }
        note("Saved. Restoring it also takes a copy of \(try line.folder.secretPath).")
    }
}

extension AuditEntry {
    fileprivate var line: String {
        let parts = [("account", account), ("device", device), ("from", address)].filter { !$1.isEmpty }
        let text = ([time.timestamp, event] + parts.map { "\($0)=\(JSON.string($1).text)" } + [detail])
        return text.filter { !$0.isEmpty }.joined(separator: "  ").inert + "\n"
    }

    fileprivate var json: JSON {
        let parts = [("account", account), ("device", device), ("address", address), ("detail", detail)]
        return .object(
            [("time", .string(time.timestamp)), ("event", .string(event))]
                + parts.map { ($0, JSON($1.isEmpty ? nil : $1)) })
    }
}
