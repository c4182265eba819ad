import MortiseCore
import MortiseWire

extension LoginHandler {
    private static let triesAgainstLocks = 3

    /// Changes the vault's password to the account's new one. It continues even if the client is killed.
    ///
    /// PAM shows only an error's message, so the message includes the next step.
    func carry() throws {
        guard let new = request.bytes(.newPassword) else {
            throw MortiseError(.badInput, "The request has no new password.")
        }
        guard let old = request.bytes(.password) else { return try noteReset() }
        for triesLeft in (0..<Self.triesAgainstLocks).reversed() {
            do { return try vault.passwords.carryPassword(from: old, to: new) } catch {
                let error = MortiseError(error)
                // Closing a terminal ends `passwd` and the last session at once. Retrying is safe: it unlocks nothing.
                if error.cause == .lockedMeanwhile, triesLeft > 0 { continue }
                guard error.code != .unenrolled else { throw error }
                let outcome =
                    error.cause == .commitInDoubt
                    ? "Mortise could not confirm that the vault has the new password."
                    : "Mortise could not change the vault's password, which stays as it was."
                let nextStep = userState.journal.isManaged ? error.hint : "Run `mortise passwd` to change it."
                throw MortiseError(.refused, "\(outcome) \(error.message) \(nextStep)")
            }
        }
    }

    private func noteReset() throws {
        let command = userState.journal.isManaged ? "`mortise sign-in`" : "`mortise passwd`"
        guard isFromRoot else {
            throw MortiseError(
                .refused,
                "Only root sets a password without the old one, so the Mortise vault keeps its old password. "
                    + "Run \(command) to change it.")
        }
        try vault.passwords.notePasswordReset()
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
