import MortiseCore
import MortiseTerminal

extension Option {
    fileprivate static let yes = Option("--yes", nil, "Confirm that the data is to be destroyed")
}

// The commands that end an account's access, or give it back.
extension Command {
    static let userDisable = Command(
        synopsis: "user disable NAME", summary: "Refuse an account's sign-ins, and revoke all its devices",
        details: "The authority keeps its data."
    ) { line in
        let name = try line.account
        let revoked = try disable(name, in: line.folder)
        note("Disabled \(name.text.quoted): \(revoked).")
    }

    static let userEnable = Command(
        synopsis: "user enable NAME", summary: "Let an account sign in again, and forget its failed sign-ins",
        details: "Devices that were revoked stay so. The person signs in on them anew."
    ) { line in
        let store = try line.folder.open()
        let name = try line.account
        try store.changing(name) { account in
            try store.enable(account)
            try store.clear(.account(account.name))
            try store.auditCommand(.accountEnabled, account: account.name)
        }
        note("Enabled \(name.text.quoted).")
    }

    static let userRemove = Command(
        synopsis: "user rm NAME", summary: "Revoke an account's devices, and destroy its data", options: [.yes],
        details: """
            That cannot be undone. It includes the keys of the person's encrypted folders and disks. The devices still
            hear of their revocation. To keep the data, use `user disable`.
            """
    ) { line in
        let folder = try line.folder
        let account = try folder.evenIfFull { try $0.requireAccount(line.account) }
        guard line.has(.yes) else {
            throw MortiseError(
                .badInput,
                "This destroys all that \(account.name.text.quoted) has, with the keys of their folders and disks.",
                advice: "Add --yes to go ahead. `user disable` revokes the devices and keeps the data.")
        }
        // The revocation commits by itself, since destroying the data can fail on a full disk.
        let revoked = try disable(account.name, in: folder)
        let store = try folder.open()
        try store.changing(account.name) { account in
            _ = try store.disable(account)
            try store.remove(account)
            try store.auditCommand(.accountRemoved, account: account.name)
        }
        try store.sql.scrub()
        note("Removed \(account.name.text.quoted): \(revoked). `user readable` lists what was shared with them.")
        if try store.signInMethod(under: store.policy().policy) == .sso {
            note("Disable them at the identity provider too, or their next sign-in makes a new account.")
        }
    }

    /// Returns how many devices it revoked, in words.
    private static func disable(_ name: Name, in folder: DataFolder) throws -> String {
        try folder.evenIfFull { store in
            try store.changing(name, mayBeNew: true) { account in
                let revoked = "\(try store.disable(account).counting("device")) revoked"
                try store.auditCommand(.accountDisabled, account: account.name, revoked)
                return revoked
            }
        }
    }
}
