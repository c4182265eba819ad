import MortiseCore

/// Serves git's `get`, `store` and `erase` from one vault.
///
/// It reads the user's own logins too, but changes only records that it made itself.
struct GitHelper {
    /// The field that marks a record as the helper's, and says what it is for.
    private static let mark = "git-credential"

    /// The fields of its records that hold what git last stored, apart from the username.
    private static let secretFields = ["password"] + GitCredential.tokenAttributes

    let vault: UnlockedVault
    let credential: GitCredential
    let changes: ChangeLog
    let tell: (String) -> Void

    /// The answer for git. With nil, git goes on to ask the person.
    func get() throws -> Secret? {
        let stored = try vault.records(startingWith: credential.folder).filter(isMadeForThis)
        for record in stored.filter({ !$0.hasExpiredToken }) + stored.filter(\.hasExpiredToken) {
            guard record["password"] != nil else { continue }
            var attributes: [String: Secret] = [:]
            for field in ["username"] + Self.secretFields { attributes[field] = record[field] }
            // Git before 2.40 knows of no expiry, and would send the token. The next helper can still refresh it.
            if record.hasExpiredToken { attributes["password"] = nil }
            if let answer = answer(attributes, from: record.name) { return answer }
        }
        let matches = try matchingLogins()
        for login in matches.logins {
            let attributes = ["username": login.username, "password": login.password].compactMapValues { $0 }
            if let answer = answer(attributes, from: login.name) { return answer }
        }
        matches.notices.forEach(tell)
        return nil
    }

    /// Git calls this after every successful use, so an unchanged credential is not written again.
    func store() throws {
        guard let username = credential.username, let password = credential.password else { return }
        let secrets = credential.tokenDetails.merging(["password": password]) { first, _ in first }
        guard GitCredential.canCarry(username), secrets.values.allSatisfy(GitCredential.canCarry) else {
            return tell("Git's username or password has a line break or a zero, and was not stored.")
        }
        let own = try matchingLogins().logins.first
        let isUsersOwn = own?.username != nil && own?.password?.matches(password) == true
        let made = try vault.revise(startingWith: credential.folder) { records, isTaken in
            if let record = records.first(where: isMadeForThis) {
                let isSame = Self.secretFields.allSatisfy { field in
                    secrets[field].map { record[field]?.matches($0) == true } ?? (record[field] == nil)
                }
                return isSame
                    ? [] : [.write(record.name, fields: record.fields(replacing: Self.secretFields, by: secrets))]
            }
            guard !isUsersOwn || !credential.tokenDetails.isEmpty else { return [] }
            var name = credential.name
            var number = 1
            while isTaken(name) {
                number += 1
                name = "\(credential.name) (\(number))"
            }
            let identity = ["username": username, Self.mark: credential.service]
            return [.write(name, fields: identity.merging(secrets) { first, _ in first })]
        }
        log(made)
    }

    func erase() throws {
        // A password that was replaced since git read it has not been refused.
        func wasRefused(_ password: Secret?) -> Bool {
            password.map { credential.password?.matches($0) ?? true } ?? false
        }
        let made = try vault.revise(startingWith: credential.folder) { records, _ in
            records.filter { isMadeForThis($0) && wasRefused($0["password"]) }.map { record in
                let rest = record.fields(replacing: Self.secretFields, by: [:])
                let hasAdditions = rest.keys.contains { $0 != "username" && $0 != Self.mark }
                return hasAdditions ? .write(record.name, fields: rest) : .remove(record.name)
            }
        }
        log(made)
        if credential.password != nil, let own = try matchingLogins().logins.first(where: { wasRefused($0.password) }) {
            tell(
                "The server refused the password of your record \(own.name.quoted), which was left as it is. "
                    + "Correct it, or give git one of its own with `git credential approve`.")
        }
    }

    private func answer(_ attributes: [String: Secret], from record: String) -> Secret? {
        guard attributes.values.allSatisfy(GitCredential.canCarry) else {
            tell("\(record.quoted) was not given to git: its username or password has a line break or a zero.")
            return nil
        }
        return GitCredential.answer(attributes)
    }

    private func log(_ made: [Revision]) {
        for revision in made {
            switch revision {
            case .write(let name, _): changes.add("wrote the record \(name: name) for git")
            case .remove(let name): changes.add("removed the record \(name: name) for git")
            }
        }
    }

    private func isMadeForThis(_ record: PlainRecord) -> Bool {
        record[Self.mark]?.matches(credential.service) == true && suits(record["username"])
    }

    private func suits(_ username: Secret?) -> Bool {
        credential.username.map { username?.matches($0) ?? true } ?? true
    }

    /// The user's own logins for the host. Git sends a password unattended, so scheme, host and port must all match.
    private func matchingLogins() throws -> Autofill.Matches {
        guard let origin = credential.origin else { return Autofill.Matches() }
        var matches = try vault.autofill.logins(for: origin, at: credential.address)
        let logins = matches.logins.filter {
            Origin(saved: $0.url) == origin && suits($0.username) && $0.password != nil
        }
        matches.logins =
            logins.filter { credential.isNamed(by: $0.url) } + logins.filter { !credential.isNamed(by: $0.url) }
        return matches
    }
}

extension PlainRecord {
    /// A field as git is given it.
    fileprivate subscript(field: String) -> Secret? { fields.first { $0.name == field }?.value.withoutLineEnding }

    fileprivate var hasExpiredToken: Bool {
        let expiry = self[GitCredential.expiryAttribute]?.withExposedBytes {
            Int64(String(decoding: $0, as: UTF8.self))
        }
        // Git takes 0, like anything that is not a time, to mean that it never expires.
        return expiry.map { 0 < $0 && $0 < Machine.wallTime.components.seconds } ?? false
    }

    fileprivate func fields(replacing names: [String], by replacements: [String: Secret]) -> [String: Secret] {
        var values = Dictionary(fields.map { ($0, $1) }) { first, _ in first }
        for name in names { values[name] = replacements[name] }
        return values
    }
}
