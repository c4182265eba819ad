import CPAM

/// What to tell the agent at `pam_end`, about a password or ticket that no earlier step of the login has used up.
///
/// Some screen lockers and greeters never call `pam_setcred`, so whether they let the user in shows only then.
struct FinalReport: BitwiseCopyable {
    enum Subject: BitwiseCopyable {
        /// A password that has not been tried on the vault yet.
        case password
        /// The ticket for an unwrapped key that has not unlocked the vault yet.
        case unlockTicket
        /// The ticket of an unlock, which is undone if the login fails after all.
        case proofTicket
    }

    private let subject: Subject
    private let timeouts: Timeouts
    private let socket: sockaddr_un
    /// The user at the time of the note. A host may switch to another user before it ends.
    private let uid: uid_t

    /// Nil if the status that the host passes to `pam_end` cannot be trusted, or if this is only a child of the host.
    init?(_ subject: Subject, in call: Call) {
        guard subject == .proofTicket || call.transaction.endsWithVerdict, !isInChildProcess,
            let socket = AgentSocket.address(of: call.options.socket), let uid = Self.uid(in: call.transaction)
        else { return nil }
        self.subject = subject
        self.timeouts = call.timeouts
        self.socket = socket
        self.uid = uid
    }

    /// Runs whenever libpam drops the note. Failures are ignored, since the host has finished with the login.
    func report(_ text: CText, of transaction: Transaction, status: Int32) {
        // These flags mean that the note is only being replaced, or that a child is freeing its copy of the handle.
        guard status & (PAM_DATA_REPLACE | PAM_DATA_SILENT) == 0 else { return }
        let isLetIn = status == PAM_SUCCESS
        guard subject != (isLetIn ? .proofTicket : .password), let user = transaction.user,
            Self.uid(in: transaction) == uid
        else { return }
        try? send(isLetIn ? subject == .password ? "follow" : "confirm" : "withdraw", text, for: user)
    }

    private func send(_ operation: CText, _ text: CText, for user: CText) throws(ClientError) {
        var request = try OutgoingFrame.request(operation, for: user)
        try request.add(subject == .password ? "password" : "ticket", text.bytes)
        try request.add(flag: "at-end")
        var agent = try AgentLink(timeouts: timeouts)
        try agent.open(socket, with: request)
        while try agent.receive({ if case .notice = $0 { true } else { false } }) {}
    }

    private static func uid(in transaction: Transaction) -> uid_t? {
        transaction.user.flatMap { user in try? Account.with(name: user) { $0.uid } }
    }
}
