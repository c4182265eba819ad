import CPAM

/// What the module remembers from one call to the next.
enum Note {
    /// A login's password, until the host confirms the login.
    case password
    /// The same where the agent holds the password.
    case passwordTicket
    /// The key that the login line has unwrapped, which the agent holds until the host confirms the login.
    case unlockTicket
    /// The agent's word that this login unlocked the vault.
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
    /// The agent has let a time-out pass.
    case late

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
        case .late: "mortise_late"
        }
    }

    /// Where the user is noted whom it concerns. The agent minds whose a ticket is.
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
    /// The kept password, unless the host has turned to another user since it was typed.
    var keptPassword: CText? { owner(of: .password) == user ? read(.password) : nil }

    /// Whether this login has unlocked its user's vault. From a child that did, only the ticket comes back.
    var hasUnlocked: Bool { has(.unlocked) ? owner(of: .unlocked) == user : has(.proofTicket) }

    func has(_ note: Note) -> Bool { read(note) != nil }

    func read(_ note: Note) -> CText? { read(note.name) }

    func owner(of note: Note) -> CText? { note.ownerName.flatMap { read($0) } }

    func note(_ note: Note) throws(Fault) { try write(UnsafeRawBufferPointer(start: nil, count: 0), as: note) }

    /// With `ending`, the agent hears of the note at `pam_end` if it is still there then.
    func write(_ bytes: UnsafeRawBufferPointer, as note: Note, ending: Ending? = nil) throws(Fault) {
        if let name = note.ownerName { try write((user ?? "").bytes, named: name) }
        try write(bytes, named: note.name, ending: ending)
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

    /// The note's block holds its text, a NUL and the ending, since a clean-up cannot read other notes.
    private func write(_ bytes: UnsafeRawBufferPointer, named name: CText, ending: Ending? = nil) throws(Fault) {
        // Wiping would stop at a NUL.
        guard !bytes.contains(0) else { throw .malformed }
        guard let copy = calloc(bytes.count + 1 + MemoryLayout<Ending?>.size, 1) else { throw .outOfMemory }
        UnsafeMutableRawBufferPointer(start: copy, count: bytes.count).copyMemory(from: bytes)
        copy.storeBytes(of: ending, toByteOffset: bytes.count + 1, as: Ending?.self)
        let status = pam_set_data(handle, name.start, copy) { handle, copy, status in
            guard let handle, let copy else { return }
            let text = copy.assumingMemoryBound(to: CChar.self)
            let ending = copy.loadUnaligned(fromByteOffset: strlen(text) + 1, as: Ending?.self)
            ending?.report(CText(text), of: Transaction(handle: handle), status: status)
            destroy(text)
        }
        guard status == PAM_SUCCESS else {
            destroy(copy.assumingMemoryBound(to: CChar.self))
            throw .outOfMemory
        }
    }
}
