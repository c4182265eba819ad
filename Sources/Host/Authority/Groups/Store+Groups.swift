import MortiseCore

struct Group {
    let account: Account
    /// The value of the identity provider's claim that makes a person a member.
    let claim: String
    /// Its policy keys as JSON, or empty.
    let policy: String
    let members: Int
}

/// A person's present or past place in a group.
struct GroupMembership {
    /// The group's.
    let account: Account
    let isByClaim: Bool
    let leftAt: Duration?
    /// The group's head when the person left, or was disabled.
    let lastRevision: Int64
    /// The group's revision up to which the person's account has pointers to its items.
    let merged: Int64

    /// Whether the person's account has yet to gain or lose pointers.
    var isBehind: Bool { merged != (leftAt == nil ? account.head : 0) }
}

extension Name {
    /// The stored name of the group that is called `text`.
    init(ofGroup text: String) throws {
        let name = try Name(text, as: "group's name", limit: Limits.Server.groupNameBytes)
        guard !text.contains("/"), text.first?.isWhitespace != true, text.last?.isWhitespace != true else {
            throw MortiseError(
                .badInput, "The group's name \(text.quoted) has a slash, or starts or ends with a space.",
                advice: "Choose another. `group add NAME --claim VALUE` matches it to the provider's name.")
        }
        self = name.ofGroup
    }
}

extension Store {
    /// Every group, sorted by name.
    func groups() throws -> [Group] {
        let query = """
            SELECT \(Account.columns), claim, policy,
                (SELECT count(*) FROM members m WHERE m.group_number = number AND left_at = 0)
            FROM accounts WHERE kind = $1 AND disabled = 0
            """
        return try sql.all(query, Account.Kind.group.rawValue) {
            Group(account: Account($0), claim: $0.text(12), policy: $0.text(13), members: Int($0.integer(14)))
        }.sorted { $0.account.name < $1.account.name }
    }

    /// Makes a group, or brings back a removed one with no members. Returns false if there is one already.
    func addGroup(_ name: Name, claim: String) throws -> Bool {
        guard try addAccount(name) || lockAccount(name).isDisabled else { return false }
        try sql.run("UPDATE accounts SET disabled = 0, claim = $1 WHERE name = $2", claim, name)
        return true
    }

    /// Ends every membership of a locked group, and makes former versions of its items. Returns how many members it had.
    func removeGroup(_ group: Account) throws -> Int {
        let accountData = AccountData(store: self, account: group)
        var changes = ChangeSet(for: accountData, by: AccountData.administrator)
        for name in try accountData.names(ofDocuments: false).names { try changes.add(.recordRemoved(name)) }
        for name in try accountData.names(ofDocuments: true).names { try changes.add(.documentRemoved(name)) }
        _ = try changes.apply(to: accountData, seen: nil, under: policy(of: group).policy)
        try sql.run("UPDATE accounts SET disabled = 1 WHERE number = $1", group.number)
        return try sql.run(Self.leaving + " AND left_at = 0", group.number, Machine.wallTime, group.head)
    }

    /// The groups that the person is or was in, sorted by name.
    func memberships(of person: Account) throws -> [GroupMembership] {
        let query = """
            SELECT \(Account.columns), by_claim, left_at, left_head, merged
            FROM members m JOIN accounts ON number = m.group_number WHERE m.account = $1
            """
        return try sql.all(query, person.number) { row in
            GroupMembership(
                account: Account(row), isByClaim: row.flag(12), leftAt: row.flag(13) ? row.time(13) : nil,
                lastRevision: row.integer(14), merged: row.integer(15))
        }.sorted { $0.account.name < $1.account.name }
    }

    func groupNumbers(of person: Account) throws -> [Int64] {
        try sql.all("SELECT group_number FROM members WHERE account = $1 AND left_at = 0", person.number) {
            $0.integer(0)
        }
    }

    /// The names of the present members of each group, by its number.
    func members() throws -> [Int64: [Name]] {
        let query = "SELECT group_number, name FROM members m JOIN accounts a ON a.number = m.account WHERE left_at = 0"
        let rows = try sql.all(query) { (group: $0.integer(0), name: Name(stored: $0.blob(1))) }
        return Dictionary(grouping: rows, by: \.group).mapValues { $0.map(\.name).sorted() }
    }

    // MARK: Changing a membership. The person's account must be locked.

    /// Returns false if the person was a member already. A command's membership outlasts the provider's claim.
    @discardableResult
    func join(_ group: Account, _ person: Account, byClaim: Bool) throws -> Bool {
        // The lock keeps the group from being removed before this commits.
        guard try !lockAccount(group.name).isDisabled else { throw MortiseError(noAccount: group.name) }
        let statement = """
            INSERT INTO members (account, group_number, by_claim) VALUES ($1, $2, $3)
            ON CONFLICT (account, group_number) DO UPDATE SET by_claim = $3, merged = 0, left_at = 0
            WHERE members.left_at != 0
            """
        guard try sql.run(statement, person.number, group.number, byClaim) == 1 else {
            let keep = "UPDATE members SET by_claim = 0 WHERE account = $1 AND group_number = $2"
            if !byClaim { try sql.run(keep, person.number, group.number) }
            return false
        }
        try countGroupChange(of: person)
        return true
    }

    /// Returns false if the person was no member.
    @discardableResult
    func leave(_ group: Account, _ person: Account) throws -> Bool {
        let statement = Self.leaving + " AND left_at = 0 AND account = $4"
        guard try sql.run(statement, group.number, Machine.wallTime, group.head, person.number) == 1 else {
            return false
        }
        try countGroupChange(of: person)
        return true
    }

    /// Makes the memberships that came from the provider's claim match its `values`. Returns those that changed.
    func setClaimedGroups(of person: Account, to values: [String]) throws -> (joined: [Name], left: [Name]) {
        // Keycloak gives a group's path, which for one at the top is its name after a slash.
        let claims = Set(values.flatMap { $0.hasPrefix("/") ? [$0, String($0.dropFirst())] : [$0] })
        let query = "SELECT \(Account.columns), claim FROM accounts WHERE kind = $1 AND disabled = 0 ORDER BY number"
        let claimed = try sql.all(query, Account.Kind.group.rawValue) {
            claims.contains($0.text(12)) ? Account($0) : nil
        }
        .compactMap(\.self)
        let present = try memberships(of: person).filter { $0.leftAt == nil }
        let joined = claimed.filter { group in !present.contains { $0.account.number == group.number } }
        let left = present.filter(\.isByClaim).map(\.account).filter { group in
            !claimed.contains { $0.number == group.number }
        }
        for group in joined { try join(group, person, byClaim: true) }
        for group in left { try leave(group, person) }
        return (joined.map(\.name), left.map(\.name))
    }

    /// Notes what the person could read up to now, as the account is disabled.
    func noteLastSharedRevisions(of person: Account) throws {
        try sql.run(
            """
            UPDATE members SET left_head = (SELECT head FROM accounts WHERE number = members.group_number)
            WHERE account = $1 AND left_at = 0
            """, person.number)
    }

    /// A disabled person has read nothing since then. `merged` is set so that the account is behind.
    private static let leaving = """
        UPDATE members SET left_at = $2, merged = -1,
            left_head = CASE WHEN (SELECT disabled FROM accounts WHERE number = members.account) = 1 THEN left_head ELSE $3 END
        WHERE group_number = $1
        """

    /// The count is added to the policy's version, so that the version grows whichever groups are gained or lost.
    private func countGroupChange(of person: Account) throws {
        try sql.run("UPDATE accounts SET group_changes = group_changes + 1 WHERE number = $1", person.number)
    }
}
