import MortiseCore
import MortiseTerminal

extension Option {
    fileprivate static let hex = Option("--hex", nil, "Print 64 hexadecimal digits and a line ending")
}

extension Command {
    static let namedKeyList = Command(
        synopsis: "named-key ls ACCOUNT", summary: "List an account's named keys, and what each encrypts",
        options: [.json]
    ) { line in
        let store = try line.folder.open()
        let (keys, unreadable) = try store.sql.reading { try store.data(of: line.account).keys() }
        let entries = keys.map(\.entry)
        if line.has(.json) {
            try show(JSON(["keys": .array(entries.map(\.json))]).text + "\n")
        } else {
            try show(Table.text(entries.map { [$0.name, $0.lifetime.rawValue] + $0.usedBy }))
        }
        if unreadable > 0 { note("\(unreadable) more cannot be read.") }
    }

    static let namedKeyGet = Command(
        synopsis: "named-key get ACCOUNT NAME", summary: "Print the key of a folder or disk, and log that",
        options: [.hex],
        details: """
            A pipe or a file gets the 32 bytes, for `mortise folder recover DIR --key-file FILE` or
            `cryptsetup open --key-file FILE`. A terminal gets their digits. A removed key is given while it is kept.
            """
    ) { line in
        let store = try line.folder.open()
        let name = try Name(ofKey: line[1])
        // The entry is committed first, so that no key leaves without one.
        let key = try store.sql.writing {
            guard let key = try store.data(of: line.account).key(named: name) else {
                throw MortiseError(
                    .notFound, "The account has no key \(name.keyName.quoted).",
                    advice: "`named-key ls` shows the names.")
            }
            try store.auditCommand(.keyRead, account: store.requireAccount(line.account).name, name.keyName.quoted)
            return key.secret
        }
        let output = Descriptor.standardOutput
        try output.write(line.has(.hex) || output.isTerminal ? key.hexLine : key)
    }
}

extension Store {
    fileprivate func data(of name: Name) throws -> AccountData {
        AccountData(store: self, account: try requireAccount(name))
    }
}
