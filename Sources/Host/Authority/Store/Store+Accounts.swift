import MortiseCore

/// A row of `accounts`: a person's account, or a group, which holds records and documents in the same way.
struct Account {
    enum Kind: Int64 {
        case person, group
        /// What is left of a person's account after `user rm`, so that its devices still hear of their revocation.
        case removed
    }

    let number: Int64
    /// As it is stored. ``Name/ownName`` is what people call it.
    let name: Name
    /// A group is disabled by `group rm`.
    let isDisabled: Bool
    /// In libsodium's encoding. Empty where there is no password.
    let passwordHash: String
    /// Changes with each `user passwd`, and never repeats.
    let passwordVersion: Int64
    let sealedCodeKey: [UInt8]
    /// The time step of the last one-time code that signed in.
    let codeStep: Int64
    /// The tag of the issuer and subject that first signed in by SSO.
    let subject: [UInt8]
    /// The latest revision.
    let head: Int64
    /// How many records and documents it has.
    let items: Int64
    /// Their size, with that of their former versions.
    let bytes: Int64
    /// What ``Quota`` counts besides.
    let overhead: Int64

    /// The first 12 columns of a row that ``init(_:)`` reads.
    static let columns =
        "number, name, disabled, password, code_key, code_step, subject, head, items, bytes, password_version, overhead"
    fileprivate static let query = "SELECT \(columns) FROM accounts"

    init(_ row: any Row) {
        number = row.integer(0)
        name = Name(stored: row.blob(1))
        isDisabled = row.flag(2)
        passwordHash = row.text(3)
        sealedCodeKey = row.blob(4)
        codeStep = row.integer(5)
        subject = row.blob(6)
        head = row.integer(7)
        items = row.integer(8)
        bytes = row.integer(9)
        passwordVersion = row.integer(10)
        overhead = row.integer(11)
    }
}

// No name that a person gives has a control character, so one sets the stored names of other kinds of account apart.
extension Name {
    private static let groupMark: UInt8 = 2
    private static let removedMark: UInt8 = 3

    var isOfGroup: Bool { bytes.first == Self.groupMark }

    /// The name without its mark.
    var ownName: Name {
        switch bytes.first {
        case Self.groupMark: Name(stored: Array(bytes.dropFirst()))
        case Self.removedMark: Name(stored: Array(bytes.drop { $0 != .space }.dropFirst()))
        default: self
        }
    }

    var ofGroup: Name { Name(stored: [Self.groupMark] + bytes) }

    func ofRemovedAccount(_ number: Int64) -> Name { Name(stored: [Self.removedMark] + "\(number) ".utf8 + bytes) }

    /// An e-mail address in lower case, and any other name as it is. Only ASCII is folded, since other letters' cases
    /// could make two people's addresses one.
    var foldedAddress: Name {
        guard bytes.contains(UInt8(ascii: "@")), !isOfGroup else { return self }
        return Name(stored: bytes.map { UInt8(ascii: "A")...UInt8(ascii: "Z") ~= $0 ? $0 | 0x20 : $0 })
    }
}

extension Store {
    func account(_ name: Name, locking: Bool = false) throws -> Account? {
        let query = Account.query + " WHERE name = $1" + (locking ? sql.dialect.locking : "")
        let account = try sql.one(query, name, read: Account.init)
        if locking { try checkSecret() }
        return account
    }

    /// The account that a person means by `name`. An e-mail address matches in any case, if none matches exactly.
    func account(meantBy name: Name) throws -> Account? {
        if let account = try account(name) { return account.name.isOfGroup && account.isDisabled ? nil : account }
        guard name.bytes.contains(UInt8(ascii: "@")) else { return nil }
        let query = Account.query + " WHERE lower(name) = lower($1) ORDER BY number"
        return try sql.all(query, name, read: Account.init).first { $0.name.foldedAddress == name.foldedAddress }
    }

    func requireAccount(_ name: Name) throws -> Account {
        guard let account = try account(meantBy: name) else { throw MortiseError(noAccount: name) }
        return account
    }

    /// Whatever changes an account, its devices or its data takes this lock first, and holds it until it commits.
    /// So revisions commit in order, and nothing slips past a revocation, however many servers there are.
    func lockAccount(_ name: Name) throws -> Account {
        guard let account = try account(name, locking: true) else { throw MortiseError(noAccount: name) }
        return account
    }

    /// Whether each of `heads` was once the account's latest revision. After a restore from a backup, some may not be.
    func hasHad(heads: [Int64], in account: Int64) throws -> Bool {
        let query = "SELECT head FROM heads WHERE account = $1 AND head = $2"
        return try heads.allSatisfy { try $0 == 0 || sql.one(query, account, $0, read: { $0.integer(0) }) != nil }
    }

    func accounts(_ kind: Account.Kind) throws -> [Account] {
        try sql.all(Account.query + " WHERE kind = $1", kind.rawValue, read: Account.init).sorted { $0.name < $1.name }
    }

    /// Creates an account. Returns false if the name is taken.
    func addAccount(_ name: Name) throws -> Bool {
        let statement =
            "INSERT INTO accounts (name, code_key, subject, kind) VALUES ($1, $2, $2, $3) ON CONFLICT DO NOTHING"
        return try sql.run(statement, name, [UInt8](), (name.isOfGroup ? Account.Kind.group : .person).rawValue) == 1
    }

    func setPasswordHash(_ hash: String, of account: Account) throws {
        try sql.run(
            "UPDATE accounts SET password = $1, password_version = $2 WHERE number = $3", hash,
            serialNumber(after: account.passwordVersion), account.number)
    }

    func setCodeKey(_ key: CodeKey, of account: Account) throws {
        let sealed = keys.seal(key.text, as: .storedCodeKey, of: account.name)
        try sql.run("UPDATE accounts SET code_key = $1, code_step = 0 WHERE number = $2", sealed, account.number)
    }

    func useUpCodes(through step: Int64, of account: Account) throws {
        try sql.run("UPDATE accounts SET code_step = $1 WHERE number = $2", step, account.number)
    }

    func setSubject(_ subject: [UInt8], of account: Account) throws {
        try sql.run("UPDATE accounts SET subject = $1 WHERE number = $2", subject, account.number)
    }

    func enable(_ account: Account) throws {
        try sql.run("UPDATE accounts SET disabled = 0 WHERE number = $1", account.number)
    }

    /// Disables an account and revokes its devices, and returns how many. They stay revoked if it is enabled again.
    func disable(_ account: Account) throws -> Int {
        if !account.isDisabled { try noteLastSharedRevisions(of: account) }
        try sql.run("UPDATE accounts SET disabled = 1 WHERE number = $1", account.number)
        return try sql.run("UPDATE devices SET revoked = 1 WHERE account = $1 AND revoked = 0", account.number)
    }

    /// Destroys the data and credentials of a locked, disabled account, and frees its name.
    func remove(_ account: Account) throws {
        for group in try memberships(of: account) where group.leftAt == nil { try leave(group.account, account) }
        let accountData = AccountData(store: self, account: account)
        let uploads = """
            SELECT upload FROM items WHERE account = $1 AND is_document = 1
            UNION SELECT upload FROM versions WHERE account = $1 AND is_document = 1
            UNION SELECT tag FROM uploads WHERE account = $1 AND is_finished = 0
            """
        try sql.all(uploads, account.number) { $0.blob(0) }.forEach(accountData.discardUpload)
        for table in ["items", "versions", "heads"] {
            try sql.run("DELETE FROM \(table) WHERE account = $1", account.number)
        }
        try sql.run("UPDATE devices SET sealed_data_key = $1 WHERE account = $2", [UInt8](), account.number)
        try sql.run(
            """
            UPDATE accounts SET name = $1, kind = $2, password = '', code_key = $3, subject = $3, head = 0, items = 0,
                bytes = 0 WHERE number = $4
            """, account.name.ofRemovedAccount(account.number), Account.Kind.removed.rawValue, [UInt8](), account.number
        )
    }
}

extension MortiseError {
    init(noAccount name: Name) {
        let (noun, family) = name.isOfGroup ? ("group", "group") : ("account", "user")
        self.init(
            .notFound, "There is no \(noun) \(name.ownName.text.quoted).",
            advice: "`\(family) list` shows the \(noun)s, and `\(family) add` makes one.")
    }
}
