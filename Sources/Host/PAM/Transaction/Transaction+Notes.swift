import CPAM

/// What the module remembers from one call to the next, as PAM module data.
enum Note {
    /// A login's password, until the host confirms the login.
    case password
    /// A ticket for that password, where the agent holds it instead.
    case passwordTicket
    /// A ticket for the key that the login line unwrapped. The agent holds the key until the host confirms the login.
    case unlockTicket
    /// A ticket that proves that this login unlocked the vault.
    case proofTicket
    /// The name under which the agent knows this handle's session.
    case session
    /// The last answer at the login line, until the agent has said whether it tried that on a factor.
    case answer
    /// The account's hashed password from before a change.
    case hash
    /// Where pam_gnome_keyring's session line looks for the keyring's password.
    case keyringSecret
    /// A login line has succeeded.
    case vouched
    /// This handle has unlocked the vault, so its session must lock it again.
    case unlocked
    /// The agent has said that the user has a vault.
    case vault
    /// A request to the agent has timed out.
    case agentTimedOut

    fileprivate var name: CText {
        switch self {
        case .password: "mortise_password"
        case .passwordTicket: "mortise_password_ticket"
        case .unlockTicket: "mortise_unlock_ticket"
        case .proofTicket: "mortise_proof_ticket"
        case .answer: "mortise_answer"
        case .session: "mortise_session"
        case .hash: "mortise_hash"
        case .keyringSecret: "gkr_system_authtok"
        case .vouched: "mortise_vouched"
        case .unlocked: "mortise_unlocked"
        case .vault: "mortise_vault"
        case .agentTimedOut: "mortise_late"
        }
    }

    /// The item that says which user this note is for. Tickets need none, since the agent checks their owner.
    fileprivate var ownerName: CText? {
        switch self {
        case .password: "mortise_password_user"
        case .session: "mortise_session_user"
        case .unlocked: "mortise_unlocked_user"
        default: nil
        }
    }
}

// libpam holds the notes, and has them wiped by `pam_end` at the latest.
extension Transaction {
    /// The kept password, unless the host has switched to another user since it was typed.
    var keptPassword: CText? { owner(of: .password) == user ? read(.password) : nil }

    /// Whether this login has unlocked its user's vault. If a child process did so, only its ticket shows that.
    var hasUnlocked: Bool { has(.unlocked) ? owner(of: .unlocked) == user : has(.proofTicket) }

    func has(_ note: Note) -> Bool { read(note) != nil }

    func read(_ note: Note) -> CText? { read(note.name) }

    func owner(of note: Note) -> CText? { note.ownerName.flatMap { read($0) } }

    func note(_ note: Note) throws(ClientError) { try write(UnsafeRawBufferPointer(start: nil, count: 0), as: note) }

    /// With `atEnd`, the agent is told about the note at `pam_end`, if it is still there then.
    func write(_ bytes: UnsafeRawBufferPointer, as note: Note, atEnd: FinalReport? = nil) throws(ClientError) {
        if let name = note.ownerName { try write((user ?? "").bytes, named: name) }
        try write(bytes, named: note.name, atEnd: atEnd)
    }

    func forget(_ note: Note) {
        // Replacing a note runs its clean-up, and needs no memory.
        if has(note) { pam_set_data(handle, note.name.start, nil, nil) }
    }

    private func read(_ name: CText) -> CText? {
        var value: UnsafeRawPointer?
        guard pam_get_data(handle, name.start, &value) == PAM_SUCCESS, let value else { return nil }
        return CText(value.assumingMemoryBound(to: CChar.self))
    }

    /// One allocation holds the text, a NUL and the ``FinalReport``, since a clean-up function cannot read other notes.
    private func write(_ bytes: UnsafeRawBufferPointer, named name: CText, atEnd: FinalReport? = nil)
        throws(ClientError)
    {
        // Wiping would stop at a NUL.
        guard !bytes.contains(0) else { throw .malformed }
        guard let copy = calloc(bytes.count + 1 + MemoryLayout<FinalReport?>.size, 1) else { throw .outOfMemory }
        UnsafeMutableRawBufferPointer(start: copy, count: bytes.count).copyMemory(from: bytes)
        copy.storeBytes(of: atEnd, toByteOffset: bytes.count + 1, as: FinalReport?.self)
        let status = pam_set_data(handle, name.start, copy) { handle, copy, status in
            guard let handle, let copy else { return }
            let text = copy.assumingMemoryBound(to: CChar.self)
            let finalReport = copy.loadUnaligned(fromByteOffset: strlen(text) + 1, as: FinalReport?.self)
            finalReport?.report(CText(text), of: Transaction(handle: handle), status: status)
            wipeAndFree(text)
        }
        guard status == PAM_SUCCESS else {
            wipeAndFree(copy.assumingMemoryBound(to: CChar.self))
            throw .outOfMemory
        }
    }
}
