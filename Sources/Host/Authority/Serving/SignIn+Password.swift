import MortiseCore

extension SignIn {
    func finish(password: Secret, code: Secret) throws -> RequestHandler.Answer {
        guard password.count <= 3 * Limits.typedSecretBytes, let password = password.normalized else {
            throw ByteReader.malformed
        }
        let name = request.account
        let rateLimits = [RateLimit.account(request.account), .address(peer)]
        // Checked early, so that a rate-limited client takes no place in the queue.
        try handler.withStoreBriefly { try rateLimits.forEach($0.check) }
        return try handler.hashing.pass(for: peer.network) {
            // Charged first, so that neither a crash nor parallel tries give a free guess.
            let found = try handler.writing { store in
                try rateLimits.forEach(store.charge)
                return try store.account(name)
            }
            let isRight = try PasswordHash.verify(
                handler.keys.peppered(password, of: name), against: found?.passwordHash ?? "")
            let step = try codeKey(of: found).step(of: code, at: Machine.wallTime)
            return try loggingFailure(charging: nil) {
                guard let found else { throw Failure(password: "no such account") }
                guard isRight else { throw Failure(password: "wrong password") }
                guard let step else { throw Failure(password: "wrong code") }
                // This is checked again under the lock. Checking here keeps a used code from taking longer than a wrong one.
                guard step > found.codeStep else { throw Failure(password: "used code") }
                return try admit(by: "password and code") { try useUp(step, of: found, in: $0) }
            }
        }
    }

    /// If the device's vault has an old password, stores its new data key and returns the response body, with which the
    /// vault opens its escrow. Otherwise the body is empty.
    ///
    /// The device says which password it has, so it can ask again if it fails to store the new one.
    func updatePassword(of device: Device, in account: Account, store: Store) throws -> [UInt8] {
        guard let versions = device.password else { return [] }
        guard let update = request.passwordUpdate else {
            guard device.hasFormerPassword(atLevel: 1) else { return [] }
            throw MortiseError(
                .refused, "The account's password was changed, and this version of Mortise would keep the former one.",
                advice: "Upgrade Mortise and sign in again, which keeps your other factors. "
                    + "Or run `mortise sign-in --reset`, which makes the vault anew from the authority's data.")
        }
        let held = update.version ?? versions.atEnrollment
        guard held != versions.current || versions.ofDataKey != versions.current else { return [] }
        try store.replaceDataKey(of: device, in: account, with: update.dataKey)
        let seed = handler.keys.escrowSeed(of: device, passwordVersion: held)
        return update.dataKey.seal(seed, for: .dataAnswer, at: signedRequest.place)
    }

    private func useUp(_ step: Int64, of checked: Account, in store: Store) throws -> Account {
        let account = try store.lockAccount(checked.name)
        guard (account.passwordHash, account.sealedCodeKey) == (checked.passwordHash, checked.sealedCodeKey) else {
            throw Failure(password: "the credentials were changed meanwhile")
        }
        guard step > account.codeStep else { throw Failure(password: "used code") }
        try store.useUpCodes(through: step, of: account)
        try store.clear(.account(account.name))
        try store.refund(.address(peer))
        return account
    }

    /// If the account has no key, a random one is used, so that the check takes the same time.
    private func codeKey(of account: Account?) throws -> CodeKey {
        guard let account, !account.sealedCodeKey.isEmpty else { return CodeKey() }
        return CodeKey(text: try handler.keys.open(account.sealedCodeKey, as: .storedCodeKey, of: account.name))
    }
}

extension SignIn.Failure {
    /// The person gets the same answer for a wrong password, a wrong or used code, and an unknown account.
    fileprivate init(password reason: String) {
        self.reason = reason
        shownError = MortiseError(
            .wrongSecret, "The account, the password or the code is wrong.",
            advice:
                "Try again with a new code; each is good only once. Without --account, `init` takes your login name.")
    }
}
