/// The recovery key's way in, which needs no device key. The database and every backup each hold one.
struct Rescue: Sendable {
    var generation: Generation
    var recovery: Enrollment
    /// Sealed under the account key: the keyring in a database, and the backup's own key in a backup.
    var payload: [UInt8]

    init(of header: Header, payload: [UInt8]) throws {
        guard let recovery = header.enrollments.first(where: { $0.kind == header.policy.recovery }) else {
            throw ByteReader.malformed
        }
        (generation, self.recovery, self.payload) = (header.generation, recovery, payload)
        // This copy is not sealed, so it goes without the person's words.
        self.recovery.label = ""
    }

    init(_ bytes: [UInt8]) throws {
        (generation, recovery, payload) = try ByteReader.decode(Secret(copying: bytes)) {
            (try Generation(from: &$0), try Enrollment(from: &$0), try $0.bytes())
        }
        guard recovery.kind == Policy().recovery, recovery.strength == .strong, recovery.attempts == Attempts() else {
            throw ByteReader.malformed
        }
    }

    var encoded: [UInt8] {
        ByteWriter.bytes { writer in
            generation.write(to: &writer)
            recovery.write(to: &writer)
            writer.bytes(payload)
        }
    }

    /// Asks for the recovery key. Returns the account key, and the recovery enrolment for a new header.
    func open(with registry: Registry, asking: Mediator) throws -> (account: AccountKey, recovery: NewEnrollment) {
        let factor = try registry.require(recovery.kind)
        let pair: KeyPair
        do { pair = recovery.keyPair(fromStrong: try factor.derive(state: recovery.state, asking: asking)) } catch {
            throw MortiseError(error, from: recovery.kind)
        }
        guard let share = try Wrapper.open(recovery, with: pair, in: generation)?.shares[Way([recovery.kind]).name]
        else {
            throw MortiseError(
                .wrongSecret, "That \(factor.noun) does not open this vault or backup.",
                remedy: .advice("Use the one that was current when these files were written."))
        }
        // The wrapper vouches for the identity alone, so nothing else that an unsealed copy claims is carried over.
        let kept = Enrollment(
            id: recovery.id, kind: recovery.kind, options: recovery.options, salt: recovery.salt, label: factor.title,
            state: recovery.state)
        return (try AccountKey(share), NewEnrollment(enrollment: kept, publicKey: pair.publicKey))
    }
}

extension Header {
    /// The database's copy. A managed vault has none, since its recovery key never stands in for the device.
    func rescue() throws -> [UInt8] { membership == nil ? try Rescue(of: self, payload: keyring).encoded : [] }
}
