import MortiseCore

extension SignIn {
    /// The one answer to a wrong password, a wrong or used code, and an unknown account.
    private static let miss = MortiseError(
        .wrongSecret, "The account, the password or the code is wrong.",
        advice: "Try again with a new code; each is good only once. Without --account, `init` takes your login name.")

    func finish(password: Secret, code: Secret) throws -> Ruling {
        guard password.count <= 3 * Limits.typedSecretBytes, let password = password.normalized else {
            throw ByteReader.malformed
        }
        let (name, rations) = (request.account, [Ration.account(request.account), .address(peer)])
        // Whoever must wait takes no place in the queue.
        try desk.glance { try rations.forEach($0.check) }
        return try desk.hashing.pass(for: peer.network) {
            // Charged first, so that neither a crash nor many tries at once buys a guess.
            let found = try desk.writing { store in
                try rations.forEach(store.charge)
                return try store.account(name)
            }
            let isRight = try PasswordHash.verify(
                desk.keys.peppered(password, of: name), against: found?.passwordHash ?? "")
            let step = try codeKey(of: found).step(of: code, at: Machine.wallTime)
            return try loggingFailure(charging: nil) {
                guard let found else { throw Failure("no such account", told: Self.miss) }
                guard isRight else { throw Failure("wrong password", told: Self.miss) }
                guard let step else { throw Failure("wrong code", told: Self.miss) }
                // Checked again under the lock. Here it keeps a used code from taking longer than a wrong one.
                guard step > found.codeStep else { throw Failure("used code", told: Self.miss) }
                return try admit(by: "password and code") { try useUp(step, of: found, in: $0) }
            }
        }
    }

    private func useUp(_ step: Int64, of checked: Account, in store: Store) throws -> Account {
        let account = try store.lockAccount(checked.name)
        guard (account.passwordHash, account.sealedCodeKey) == (checked.passwordHash, checked.sealedCodeKey) else {
            throw Failure("the credentials were changed meanwhile", told: Self.miss)
        }
        guard step > account.codeStep else { throw Failure("used code", told: Self.miss) }
        try store.useUpCodes(through: step, of: account)
        try store.clear(.account(account.name))
        try store.refund(.address(peer))
        return account
    }

    /// A random one stands in where there is none, for the same work.
    private func codeKey(of account: Account?) throws -> CodeKey {
        guard let account, !account.sealedCodeKey.isEmpty else { return CodeKey() }
        return CodeKey(text: try desk.keys.open(account.sealedCodeKey, as: .storedCodeKey, of: account.name))
    }
}
