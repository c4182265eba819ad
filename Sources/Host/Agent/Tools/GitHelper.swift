import MortiseCore

/// Git's three questions, answered from one vault.
///
/// It reads the user's own logins too, but changes only records that carry its mark.
struct GitHelper {
    /// The field that marks a record as the helper's, and says what it is for.
    private static let mark = "git-credential"

    private struct Candidate {
        let name: String
        let username: Secret?
        let password: Secret
    }

    let vault: UnlockedVault
    let credential: GitCredential
    let tell: (String) -> Void

    /// The lines for git. With none it goes on to ask.
    func get() throws -> Secret? {
        for found in try stored(in: vault.records(startingWith: credential.folder)) + usersOwn() {
            guard GitCredential.canCarry(found.username), GitCredential.canCarry(found.password) else {
                tell("\(found.name.quoted) was not given to git: its username or password has a line break or a zero.")
                continue
            }
            return GitCredential.answer(username: found.username, password: found.password)
        }
        return nil
    }

    /// Git says this after every success, so what is there already is not written again.
    func store() throws {
        guard let username = credential.username, let password = credential.password else { return }
        guard GitCredential.canCarry(username), GitCredential.canCarry(password) else {
            return tell("Git's username or password has a line break or a zero, and was not stored.")
        }
        let isUsersOwn = try usersOwn().first.map { $0.password.matches(password) && $0.username != nil } ?? false
        try vault.revise(startingWith: credential.folder) { records, isTaken in
            if let record = records.first(where: isMadeForThis) {
                guard record["password"]?.matches(password) != true else { return [] }
                return [.write(record.name, fields: record.fields(withPassword: password))]
            }
            guard !isUsersOwn else { return [] }
            var (name, number) = (credential.name, 1)
            while isTaken(name) {
                number += 1
                name = "\(credential.name) (\(number))"
            }
            return [.write(name, fields: ["username": username, "password": password, Self.mark: credential.service])]
        }
    }

    func erase() throws {
        // A password that was replaced since git read it has not been refused.
        func wasRefused(_ password: Secret?) -> Bool {
            password.map { credential.password?.matches($0) ?? true } ?? false
        }
        try vault.revise(startingWith: credential.folder) { records, _ in
            records.filter { isMadeForThis($0) && wasRefused($0["password"]) }.map { record in
                let rest = record.fields(withPassword: nil)
                let hasAdditions = rest.keys.contains { $0 != "username" && $0 != Self.mark }
                return hasAdditions ? .write(record.name, fields: rest) : .remove(record.name)
            }
        }
        if credential.password != nil, let own = try usersOwn().first(where: { wasRefused($0.password) }) {
            tell(
                "The server refused the password of your record \(own.name.quoted), which was left as it is. "
                    + "Correct it, or give git one of its own with `git credential approve`.")
        }
    }

    private func isMadeForThis(_ record: PlainRecord) -> Bool {
        record[Self.mark]?.matches(credential.service) == true && suits(record["username"])
    }

    private func suits(_ username: Secret?) -> Bool {
        credential.username.map { username?.matches($0) ?? true } ?? true
    }

    private func stored(in records: [PlainRecord]) -> [Candidate] {
        records.filter(isMadeForThis).compactMap { record in
            record["password"].map { Candidate(name: record.name, username: record["username"], password: $0) }
        }
    }

    /// Git sends a password with nobody looking, so scheme, host and port must all be the same.
    private func usersOwn() throws -> [Candidate] {
        guard let origin = credential.origin else { return [] }
        let logins = try Provider(of: vault).logins(for: origin).logins
            .filter { Origin(saved: $0.url) == origin && suits($0.username) }
        let ranked =
            logins.filter { credential.isNamed(by: $0.url) } + logins.filter { !credential.isNamed(by: $0.url) }
        return ranked.compactMap { login in
            login.password.map { Candidate(name: login.name, username: login.username, password: $0) }
        }
    }
}

extension PlainRecord {
    fileprivate subscript(field: String) -> Secret? { fields.first { $0.name == field }?.value }

    fileprivate func fields(withPassword password: Secret?) -> [String: Secret] {
        var values = Dictionary(fields.map { ($0, $1) }) { first, _ in first }
        values["password"] = password
        return values
    }
}
