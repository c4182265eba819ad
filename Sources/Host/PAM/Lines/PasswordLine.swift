import CPAM

/// The `password` line. It gives the vault the account's new password after the change, or says that it could not.
struct PasswordLine {
    let call: Call

    /// Notes the old password hash. A module is not told whether the change succeeded, so it compares hashes later.
    func prepare() {
        call.transaction.forget(.hash)
        guard let user = call.transaction.user else { return }
        try? withHash(of: user) { hash throws(ClientError) in try call.transaction.write(hash.bytes, as: .hash) }
    }

    func changeVaultPassword() -> Int32 {
        let transaction = call.transaction
        defer { transaction.forget(.hash) }
        guard let user = transaction.user, let password = transaction.password else {
            call.debug("no module above this line has taken a new password")
            return PAM_IGNORE
        }
        var isUnchanged = false
        try? withHash(of: user) { isUnchanged = $0 == transaction.read(.hash) }
        guard !isUnchanged else {
            call.debug("the account's password has not changed")
            return PAM_IGNORE
        }
        do {
            guard try change(to: password, for: user) else { return PAM_IGNORE }
        } catch {
            call.report(error)
            call.conversation.showError(error == .noAgent ? Self.unreached : Self.unconfirmed)
            // The vault may have either password now, and a wrong guess would pause unlocking at login.
            transaction.forgetPassword()
            return PAM_IGNORE
        }
        // An expired password is changed in mid-login, and what was kept no longer opens the vault.
        if transaction.canUnlock { FollowLine(call: call).keepPassword() }
        return PAM_SUCCESS
    }

    private static var unreached: CText {
        "Mortise could not reach its agent, so a vault keeps its old password. If there is one, run `mortise passwd`."
    }

    private static var kept: CText { "The Mortise vault keeps its old password. Run `mortise passwd` to change it." }

    private static var unconfirmed: CText {
        "Mortise could not confirm that the vault has the new password. If it kept the old one, run `mortise passwd`."
    }

    private func change(to password: CText, for user: CText) throws(ClientError) -> Bool {
        var request = try OutgoingFrame.request("carry", for: user)
        if let old = call.transaction.oldPassword { try request.add("password", old.bytes) }
        try request.add("new-password", password.bytes)
        var isChanged = false
        try call.send(request) { verdict in
            switch verdict {
            case .done:
                call.debug("the vault has the new password")
                isChanged = true
            case .failure(let refusal, let message):
                call.debug("did not change the vault's password: ", refusal.explanation)
                guard refusal != .unenrolled, refusal != .badInput else { return }
                call.conversation.showError(message)
                // A refusal's message already says this. Other failures, such as a busy agent, do not.
                if refusal != .refused { call.conversation.showError(Self.kept) }
            }
        }
        return isChanged
    }

    /// Calls `use` with the account's password hash, if the account is local and this host may read it.
    private func withHash(of user: CText, _ use: (CText) throws(ClientError) -> Void) throws(ClientError) {
        try WipedBuffer(count: Limits.shadowEntryBytes).withBytes { strings throws(ClientError) in
            var entry = spwd()
            var found: UnsafeMutablePointer<spwd>?
            let room = strings.baseAddress?.assumingMemoryBound(to: CChar.self)
            guard getspnam_r(user.start, &entry, room, strings.count, &found) == 0, found != nil,
                let hash = entry.sp_pwdp.map({ CText($0) }), hash.after("$") != nil
            else { return }
            try use(hash)
        }
    }
}
