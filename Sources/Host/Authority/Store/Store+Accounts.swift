import MortiseCore

struct Account {
    let number: Int64
    let name: Name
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

    fileprivate static let query = """
        SELECT number, name, disabled, password, code_key, code_step, subject, head, items, bytes, password_version
        FROM accounts
        """

    fileprivate init(_ row: any Row) throws {
        number = row.integer(0)
        name = try Name(received: row.blob(1))
        isDisabled = row.flag(2)
        passwordHash = row.text(3)
        sealedCodeKey = row.blob(4)
        codeStep = row.integer(5)
        subject = row.blob(6)
        head = row.integer(7)
        items = row.integer(8)
        bytes = row.integer(9)
        passwordVersion = row.integer(10)
    }
}

extension Store {
    func account(_ name: Name, locking: Bool = false) throws -> Account? {
        try sql.one(Account.query + " WHERE name = $1" + (locking ? sql.dialect.locking : ""), name, read: Account.init)
    }

    /// Checks the account in a filter, so that a typo does not look like an account with nothing to show.
    func requireAccount(_ name: Name?) throws {
        if let name, try account(name) == nil { throw MortiseError(noAccount: name) }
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

    func accounts() throws -> [Account] { try sql.all(Account.query, read: Account.init).sorted { $0.name < $1.name } }

    /// Creates an account. Returns false if the name is taken.
    func addAccount(_ name: Name) throws -> Bool {
        let statement = "INSERT INTO accounts (name, code_key, subject) VALUES ($1, $2, $2) ON CONFLICT DO NOTHING"
        return try sql.run(statement, name, [UInt8]()) == 1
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
        try sql.run("UPDATE accounts SET disabled = 1 WHERE number = $1", account.number)
        return try sql.run("UPDATE devices SET revoked = 1 WHERE account = $1 AND revoked = 0", account.number)
    }
}

extension MortiseError {
    init(noAccount name: Name) {
        self.init(
            .notFound, "There is no account \(name.text.quoted).",
            advice: "`user list` shows the accounts, and `user add` makes one.")
    }
}
