import CPAM

/// What to tell the agent at `pam_end`, about a password or ticket that no earlier step of the login has used up.
///
/// Some screen lockers and greeters never set credentials, so their verdict shows only there.
struct Ending: BitwiseCopyable {
    enum Subject: BitwiseCopyable {
        /// A password that is still to be followed.
        case password
        /// The ticket of a key that is still to unlock the vault.
        case unlockTicket
        /// The ticket of an unlock, which is undone if the login fails after all.
        case proofTicket
    }

    private let subject: Subject
    private let timeouts: Timeouts
    private let socket: sockaddr_un
    /// A host may turn to another user before it ends.
    private let uid: uid_t

    /// Nil where the host's last word cannot be taken for its verdict, or where it is only a child that would say it.
    init?(_ subject: Subject, in call: Call) {
        guard subject == .proofTicket || call.transaction.endsWithVerdict, !isInChildProcess,
            let socket = AgentSocket.address(of: call.options.socket), let uid = Self.uid(in: call.transaction)
        else { return nil }
        self.subject = subject
        self.timeouts = call.timeouts
        self.socket = socket
        self.uid = uid
    }

    /// Is called whenever libpam drops the note. Nobody is told of a failure, since the host has done with the login.
    func report(_ text: CText, of transaction: Transaction, status: Int32) {
        // The first flag comes with a note that is replaced, and the second from a child that frees its copy of the handle.
        guard status & (PAM_DATA_REPLACE | PAM_DATA_SILENT) == 0 else { return }
        let isLetIn = status == PAM_SUCCESS
        guard subject != (isLetIn ? .proofTicket : .password), let user = transaction.user,
            Self.uid(in: transaction) == uid
        else { return }
        try? send(isLetIn ? subject == .password ? "follow" : "confirm" : "withdraw", text, for: user)
    }

    private func send(_ operation: CText, _ text: CText, for user: CText) throws(Fault) {
        var request = try OutgoingFrame.request(operation)
        try request.add("user", user.bytes)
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
