import CPAM

// A host that authenticates in a child gets none of that child's notes back, only its PAM environment. So there the
// agent holds the password, and the environment carries a ticket for it: random, for one user, one use and one minute.
extension Note {
    fileprivate var variable: CText? {
        switch self {
        case .passwordTicket: "MORTISE_PASSWORD_TICKET"
        case .unlockTicket: "MORTISE_UNLOCK_TICKET"
        case .proofTicket: "MORTISE_PROOF_TICKET"
        case .agentTimedOut: "MORTISE_LATE"
        default: nil
        }
    }
}

extension Transaction {
    /// Stores a ticket where the process that opens the session will find it. An empty ticket is ignored.
    func keep(ticket: UnsafeRawBufferPointer, as note: Note, atEnd: FinalReport? = nil) throws(ClientError) {
        guard !ticket.isEmpty else { return }
        guard ticket.count <= Limits.ticketBytes else { throw .malformed }
        try write(ticket, as: note, atEnd: atEnd)
        guard isInChildProcess, !has(.session), let name = note.variable?.bytes else { return }
        let assignment = try WipedBuffer(count: name.count + ticket.count + 2)
        try assignment.withBytes { (line: UnsafeMutableRawBufferPointer) throws(ClientError) -> Void in
            line.copyMemory(from: name)
            line[name.count] = UInt8(ascii: "=")
            UnsafeMutableRawBufferPointer(rebasing: line[(name.count + 1)...]).copyMemory(from: ticket)
            guard let start = line.baseAddress?.assumingMemoryBound(to: CChar.self),
                pam_putenv(handle, start) == PAM_SUCCESS
            else { throw .outOfMemory }
        }
    }

    /// Moves a ticket from the environment, which the shell would inherit, to the notes.
    func collect(_ note: Note) {
        guard let name = note.variable, let ticket = variable(name) else { return }
        if ticket.bytes.count <= Limits.ticketBytes { try? write(ticket.bytes, as: note) }
        pam_putenv(handle, name.start)
    }

    func collectTickets() {
        collect(.passwordTicket)
        collect(.unlockTicket)
        collect(.proofTicket)
        collect(.agentTimedOut)
    }

    /// Whether an `auth` line has kept a password or a key.
    var canUnlock: Bool { keptPassword != nil || has(.passwordTicket) || has(.unlockTicket) }

    /// Drops the password, in whichever form it is kept.
    func forgetPassword() {
        collect(.passwordTicket)
        forget(.passwordTicket)
        forget(.password)
    }

    /// Drops everything that could unlock the vault.
    func forgetUnlock() {
        forgetPassword()
        collect(.unlockTicket)
        forget(.unlockTicket)
    }

    /// Drops everything that could unlock the vault or open the keyring.
    func forgetAllSecrets() {
        forgetUnlock()
        collect(.proofTicket)
        forget(.proofTicket)
    }
}
