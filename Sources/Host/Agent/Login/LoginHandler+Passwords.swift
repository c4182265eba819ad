import MortiseCore
import MortiseWire

extension LoginHandler {
    private static let triesAgainstLocks = 3

    /// Gives the vault the password that the account now has. It goes on if the client is killed.
    ///
    /// The message of a failure is all that the person sees, so it holds the next step too.
    func carry() throws {
        guard let new = request.bytes(.newPassword) else {
            throw MortiseError(.badInput, "The request has no new password.")
        }
        guard let old = request.bytes(.password) else { return try noteReset() }
        for triesLeft in (0..<Self.triesAgainstLocks).reversed() {
            do { return try userState.vault().passwords.carryPassword(from: old, to: new) } catch {
                let error = MortiseError(error)
                // A closed terminal ends `passwd` and the last session together. This unlocks nothing, so it may go on.
                if error.cause == .lockedMeanwhile, triesLeft > 0 { continue }
                guard error.code != .unenrolled else { throw error }
                throw MortiseError(
                    .refused,
                    "Mortise could not change the vault's password, which stays as it was. \(error.message) "
                        + (Vault.journal(at: userState.folder).isManaged
                            ? error.hint : "Run `mortise passwd` to change it."))
            }
        }
    }

    private func noteReset() throws {
        let command = Vault.journal(at: userState.folder).isManaged ? "`mortise sign-in`" : "`mortise passwd`"
        guard isRoots else {
            throw MortiseError(
                .refused,
                "Only root sets a password without the old one, so the Mortise vault keeps its old password. "
                    + "Run \(command) to change it.")
        }
        try userState.vault().passwords.notePasswordReset()
        throw MortiseError(
            .refused,
            "Mortise could not change the password of \(account.name)'s vault without the old one, so that still "
                + "opens it. \(account.name) can change it with \(command).")
    }
}

extension PasswordDrift {
    var cause: String {
        switch self {
        case .missed: "Your login password did not unlock your Mortise vault, which keeps its old password."
        case .reset: "Your login password was reset, and your Mortise vault keeps its old password."
        }
    }
}
