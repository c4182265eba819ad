/// Moves a vault from one agent to another.
///
/// The vault is sent as a backup that also has its factors, together with its account key. The receiver rotates that
/// key. No factor has to be present, since the new key is sealed to the same public keys.
package struct VaultMover: VaultOperation {
    package let contents: VaultContents

    package init(contents: VaultContents) {
        self.contents = contents
    }

    package var engine: UnlockEngine { contents.engine }

    /// Writes the vault out for ``adopt(ticket:on:leavingHardware:asking:reading:)``, and erases it once `confirm` returns.
    ///
    /// Nothing else can use the vault meanwhile, so no write is left behind. A failure leaves it whole, and locked.
    package func surrender(
        proof: Proof, ticket: (Secret) throws -> Void, to write: ([UInt8]) throws -> Void, confirm: () throws -> Void
    ) throws {
        try provisioner.provisioning { lease in
            try headers.fresh().checkPersonal(because: "is not moved", .signInAtSystemAgent)
            var baseline: Secret?
            try unlocker.take(proof, for: lease) { baseline = $0 }
            lockState.close(sparing: lease)
            defer { lockState.reopen() }

            let (header, kept) = try headers.withKeys(of: lease) { loaded, keys in
                let header = loaded.header
                let recipients = try header.openKeyring(with: keys.account).recipients
                let kept = header.enrollments.filter { !header.isQuick($0) }.compactMap { enrollment in
                    recipients.publicKey(of: enrollment).map { NewEnrollment(enrollment: enrollment, publicKey: $0) }
                }
                return (header, kept)
            }
            try ticket(Ticket(account: lease.keys().account, baseline: baseline).encoded)
            let summary = try BackupMaker(of: contents).backUp(with: kept, under: lease, outcome: "cannot be moved") {
                bytes in
                try lease.check()
                try write(bytes)
            }
            if let damage = summary.damage { throw damage }
            try confirm()

            try eraser.destroy(sparing: kept.map(\.enrollment.id))
            for quick in header.enrollments where quick.isLive && header.isQuick(quick) {
                proof.conversation.say("\(quick.label.quoted) could not come along. Enrol it again.")
            }
        }
    }

    /// Creates the vault that another agent has surrendered, and leaves it unlocked. None of its enrolments is tied to
    /// a login.
    package func adopt(
        ticket: Secret, on protection: DeviceProtection, leavingHardware: Bool, asking conversation: any Conversation,
        reading read: (Int) throws -> [UInt8]
    ) throws {
        _ = try provisioner.provisioning { lease in
            try provisioner.checkNoVault()
            let ticket = try Ticket.decode(ticket)
            return try withoutActuallyEscaping(read) { read in
                let reader = try BackupFormat.Reader(read: read)
                var backup = try BackupContents(reader, account: ticket.account)
                let policy = backup.policy
                let factors = try backup.readFactors()
                try backup.protection.checkMove(to: protection, isAgreed: leavingHardware)
                let generation = Generation(vaultID: reader.rescue.generation.vaultID)
                let kept = try factors.map { try validated($0, among: factors, under: policy) }
                let draft = try provisioner.draft(under: policy, on: protection, generation: generation, keeping: kept)
                try checkFactorsAreHere(for: editor.checkedForUse(draft.header), asking: conversation)

                return try provisioner.create(draft, asking: GuardedConversation(host: conversation, lease: lease)) {
                    enroller in
                    try enroller.rewrapBaseline(secret: ticket.baseline)
                } prepare: {
                    try contents.prepare($0, $1, $2) {
                        if let damage = try RestoreWriter.fill($0, of: contents, under: lease, from: &backup).damage {
                            throw damage
                        }
                    }
                }
            }
        }
    }

    /// The sender is an untrusted user process, so each enrolment is checked like a new one, and loses its tie.
    private func validated(_ new: NewEnrollment, among all: [NewEnrollment], under policy: Policy) throws
        -> NewEnrollment
    {
        let old = new.enrollment
        let others = all.map(\.enrollment)
        let strength: Strength = old.kind == policy.baseline ? .guessable : .strong
        guard others.count <= Limits.enrollments, others.count(where: { $0.id == old.id }) == 1,
            policy.canBeInvalidated(old.kind) || others.count(where: { $0.kind == old.kind }) == 1,
            old.isWellFormed, old.strength == strength
        else { throw BackupFormat.damaged }
        guard registry[old.kind]?.strength ?? strength == strength else {
            throw MortiseError(
                .refused,
                "The factor \"\(old.kind)\" is not \(strength.rawValue) here, as it was when it was enrolled.",
                remedy: .advice("Remove its enrolments first."))
        }
        let enrollment = old.afterMove(label: try Name(old.label, as: "label", limit: Limits.labelBytes).text)
        return NewEnrollment(enrollment: enrollment, publicKey: new.publicKey)
    }

    private func checkFactorsAreHere(for header: Header, asking: any Conversation) throws {
        for kind in header.mainWay.kinds { _ = try registry.require(kind) }
        for missing in header.enrollments where registry[missing.kind] == nil {
            asking.say(
                "\(missing.label.quoted) is kept, and works once the plugin \"\(missing.kind)\" is installed here.")
        }
    }
}

/// The secrets that go with a surrendered vault.
private struct Ticket {
    let account: AccountKey
    /// Nil if the proof was the recovery key.
    let baseline: Secret?

    static func decode(_ encoded: Secret) throws -> Ticket {
        try ByteReader.decode(encoded) {
            Ticket(account: try AccountKey($0.secret()), baseline: try $0.optional { try $0.secret() })
        }
    }

    var encoded: Secret {
        ByteWriter.secret { writer in
            writer.secret(account.secret)
            writer.optional(baseline) { $0.secret($1) }
        }
    }
}
