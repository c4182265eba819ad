import MortiseCore
import MortiseTerminal

extension Option {
    fileprivate static let newSecretFile = Option(
        "--new-secret-file", "FILE", "Take the password from the first line of FILE; - is standard input")
    fileprivate static let sso = Option("--sso", nil, "Give it no password, since it signs in at the identity provider")
}

extension Command {
    static let userAdd = Command(
        synopsis: "user add NAME", summary: "Make an account, and print the URI of its one-time codes",
        options: [.newSecretFile, .sso],
        details: "The otpauth:// URI goes into the person's authenticator app. It is a secret, and is shown only once."
    ) { line in
        let store = try line.folder.open()
        let name = try line.account
        guard !line.has(.sso) || !line.has(.newSecretFile) else {
            throw MortiseError(.badInput, "An account for single sign-on has no password.", advice: "Give one option.")
        }
        guard name.text.first?.isWhitespace != true, name.text.last?.isWhitespace != true else {
            throw MortiseError(.badInput, "\(name.text.quoted) starts or ends with a space.", advice: "Leave it out.")
        }
        let taken = MortiseError(
            .failed, "There is an account \(name.text.quoted) already.",
            advice: "`user passwd` gives it a new password, and `user totp` new codes.")
        guard try store.account(meantBy: name) == nil else { throw taken }
        let hash = line.has(.sso) ? nil : try line.newPasswordHash(for: name, in: store)
        let key = CodeKey()
        try store.sql.writing {
            guard try store.addAccount(name) else { throw taken }
            try store.auditCommand(.accountAdded, account: name)
            guard let hash, case let account = try store.lockAccount(name) else { return }
            try store.setPasswordHash(hash, of: account)
            try store.setCodeKey(key, of: account)
        }
        if hash == nil { note("Added \(name.text.quoted).") } else { try handOver(key, of: name) }
    }

    static let userList = Command(synopsis: "user list", summary: "List the accounts", options: [.json]) { line in
        let store = try line.folder.open()
        let members = try store.members()
        var groups: [Name: [String]] = [:]
        for group in try store.groups().map(\.account) {
            for member in members[group.number] ?? [] { groups[member, default: []].append(group.name.ownName.text) }
        }
        let accounts = try store.accounts(.person).map { (account: $0, groups: groups[$0.name] ?? []) }
        guard !line.has(.json) else {
            return try show(JSON(["users": .array(accounts.map { $0.json(groups: $1) })]).text + "\n")
        }
        let rows = accounts.map {
            [
                $0.name.text, $0.method, "\($0.items)", $0.isDisabled ? "disabled" : "enabled",
                $1.isEmpty ? "-" : $1.joined(separator: ", "),
            ]
        }
        try show(Table.text([["ACCOUNT", "SIGN-IN", "ITEMS", "STATE", "GROUPS"]] + rows))
    }

    static let userPasswd = Command(
        synopsis: "user passwd NAME", summary: "Give an account a new password", options: [.newSecretFile],
        details: """
            Its devices get no more data, and go stale at their next check-in. `mortise sign-in` with the new password
            then puts it on the vault in place of the old one, and keeps the other factors.
            """
    ) { line in
        let folder = try line.folder
        let reader = try folder.evenIfFull { $0 }
        let name = try reader.requireAccount(line.account).name
        let hash = try line.newPasswordHash(for: name, in: reader)
        let hasCodes = try folder.evenIfFull { store in
            try store.changing(name) { account in
                try store.setPasswordHash(hash, of: account)
                try store.clear(.account(account.name))
                try store.auditCommand(.accountChanged, account: account.name, "new password")
                return !account.sealedCodeKey.isEmpty
            }
        }
        note("The password is changed. From its next check-in, each device needs `mortise sign-in` with it.")
        if !hasCodes { note("To sign in with it, the account also needs one-time codes, from `user totp`.") }
    }

    static let userTOTP = Command(
        synopsis: "user totp NAME", summary: "Give an account new one-time codes, and print their URI"
    ) { line in
        let name = try line.account
        let key = CodeKey()
        try line.folder.evenIfFull { store in
            try store.changing(name) { account in
                try store.setCodeKey(key, of: account)
                try store.clear(.account(account.name))
                try store.auditCommand(.accountChanged, account: account.name, "new one-time codes")
            }
        }
        try handOver(key, of: name)
    }

    static let userPin = Command(
        synopsis: "user pin NAME ISSUER SUBJECT", summary: "Give an account to one identity at the provider",
        details: """
            ISSUER and SUBJECT are the `iss` and `sub` of the person's ID token, exactly. Only that person can then sign
            in to the account, and their preferred_username may name it.
            """
    ) { line in
        let store = try line.folder.open()
        let name = try line.account
        try store.changing(name, mayBeNew: true) { account in
            let subject = store.keys.subjectTag(of: account.name, issuer: line[1], subject: line[2])
            guard account.subject.isEmpty || account.subject == subject else {
                throw MortiseError(
                    .failed, "\(name.text.quoted) is pinned to another identity.", advice: "Run `user unpin` first.")
            }
            try store.setSubject(subject, of: account)
            try store.auditCommand(.accountChanged, account: account.name, "pinned")
        }
        note("Pinned \(name.text.quoted).")
    }

    static let userUnpin = Command(
        synopsis: "user unpin NAME", summary: "Let another identity at the provider claim an account",
        details: """
            An account's first single sign-on pins it to that issuer and subject. Use this after a move to another
            provider, or when the person was made anew there. The next person whom the provider gives this name
            gets its data, unless `user pin` says whose it is.
            """
    ) { line in
        let store = try line.folder.open()
        let name = try line.account
        try store.changing(name) { account in
            try store.setSubject([], of: account)
            try store.auditCommand(.accountChanged, account: account.name, "unpinned")
        }
        note("The next single sign-on as \(name.text.quoted) pins the account anew.")
    }

    private static func handOver(_ key: CodeKey, of account: Name) throws {
        try Descriptor.standardOutput.write(key.uri(for: account))
        try show("\n")
        note("Give this URI to \(account.text.quoted), for an authenticator app. It is shown only once.")
    }
}

extension Account {
    fileprivate var method: String { passwordHash.isEmpty || !subject.isEmpty ? "sso" : "password" }

    fileprivate func json(groups: [String]) -> JSON {
        JSON([
            "name": .string(name.text), "signIn": .string(method), "disabled": .bool(isDisabled),
            "items": .number(Int(items)), "bytes": .number(Int(bytes)), "groups": .array(groups.map(JSON.string)),
        ])
    }
}

extension Invocation {
    /// The password also unlocks the vault, so it must meet the rules that a device would enforce.
    fileprivate func newPasswordHash(for account: Name, in store: Store) throws -> String {
        let typed = try self[.newSecretFile].map(InputFile.firstLine) ?? askTwice(for: "Password for \(account.text)")
        guard typed.count <= Limits.typedSecretBytes, let password = typed.normalized else {
            throw MortiseError(
                .badInput, "A password is UTF-8 text of up to \(Limits.typedSecretBytes) bytes.",
                advice: "Check that it is the right file. A secret is never cut.")
        }
        let minimum = try (store.account(account).map(store.policy(of:)) ?? store.policy()).policy.minPasswordLength
        let characters = password.withExposedBytes { $0.count { !UTF8.isContinuation($0) } }
        guard characters >= minimum else {
            throw MortiseError(
                .refused, "The policy asks for at least \(minimum) characters.", advice: "Choose a longer password.")
        }
        return try PasswordHash.make(store.keys.peppered(password, of: account))
    }

    private func askTwice(for title: String) throws -> Secret {
        guard let terminal = Terminal() else {
            throw MortiseError(
                .inputNeeded, "There is no terminal to ask for the password.", advice: "Give it with --new-secret-file."
            )
        }
        Interruption.install(json: false)
        defer { Interruption.restoreTerminal() }
        let first = try terminal.ask(Prompt(title), watching: nil)
        guard try terminal.ask(Prompt("The same again"), watching: nil).matches(first) else {
            throw MortiseError(.badInput, "The two differ. Nothing was changed.", advice: "Run the command again.")
        }
        return first
    }
}
