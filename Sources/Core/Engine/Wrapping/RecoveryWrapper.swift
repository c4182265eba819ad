/// The recovery key's wrapper, which opens without the device key. The database and every backup each hold one.
package struct RecoveryWrapper: Sendable {
    /// What lets strong factors outlive the device key.
    struct OtherFactors: Sendable {
        /// The sealed ``Recipients``.
        let recipients: [UInt8]
        /// The IDs of recipients that were invalidated while the vault was locked, and so are still in that list.
        let invalidated: [String]
    }

    private static let layout: Structure.Layout = (title: "vault's recovery wrapper", version: 2)

    package var generation: Generation
    package var recovery: Enrollment
    /// Sealed under the account key: the keyring in a database, and the backup's own key in a backup.
    package var payload: [UInt8]
    /// Nil in a backup, and in a database of format 1.
    var otherFactors: OtherFactors?

    package init(of header: Header, payload: [UInt8]) throws {
        guard let recovery = header.enrollments.first(where: { $0.kind == header.policy.recovery }) else {
            throw ByteReader.malformed
        }
        generation = header.generation
        self.recovery = recovery
        self.payload = payload
        // This copy is not encrypted, and goes into backups, so it has neither the label nor the login account.
        self.recovery.label = ""
        self.recovery.tie = nil
    }

    package init(_ bytes: [UInt8]) throws {
        let bytes = Secret(copying: bytes)
        // Nothing authenticates these bytes, so a version or a field that is unknown here is most likely damage.
        guard
            let rescue = try? Structure.isFormat1(bytes)
                ? ByteReader.decode(bytes, RecoveryWrapper.init(recoveryPartFrom:)) : Self.decode(bytes),
            rescue.recovery.kind == Policy().recovery, rescue.recovery.strength == .strong,
            rescue.recovery.attempts == Attempts()
        else { throw ByteReader.malformed }
        self = rescue
    }

    private init(recoveryPartFrom reader: inout ByteReader) throws {
        generation = try Generation(from: &reader)
        recovery = try Enrollment(from: &reader)
        payload = try reader.bytes()
    }

    private static func decode(_ bytes: Secret) throws -> RecoveryWrapper {
        var fields = try Structure(layout, decoding: bytes)
        var rescue = try fields.take("recovery", RecoveryWrapper.init(recoveryPartFrom:))
        rescue.otherFactors = OtherFactors(
            recipients: try fields.take("recipients") { try $0.bytes() },
            invalidated: try fields.take("invalidated") { try $0.list { try $0.text() } })
        _ = try fields.unknownFields()
        return rescue
    }

    /// A copy without the other factors. Removing them needs no key.
    package var forBackup: RecoveryWrapper {
        var rescue = self
        rescue.otherFactors = nil
        return rescue
    }

    package var encoded: [UInt8] {
        guard let otherFactors else { return ByteWriter.bytes(writeRecoveryPart) }
        var fields = Structure()
        fields.add("recovery", writeRecoveryPart)
        fields.add("recipients") { $0.bytes(otherFactors.recipients) }
        fields.add("invalidated") { $0.list(otherFactors.invalidated) { $0.text($1) } }
        return ByteWriter.bytes { fields.write(as: Self.layout, to: &$0) }
    }

    private func writeRecoveryPart(to writer: inout ByteWriter) {
        generation.write(to: &writer)
        recovery.write(to: &writer)
        writer.bytes(payload)
    }

    /// Asks for the recovery key. Returns the account key, and the recovery enrolment for a new header.
    package func open(with registry: Registry, asking: GuardedConversation) throws -> (
        account: AccountKey, recovery: NewEnrollment
    ) {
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
        // The wrapper authenticates only the identity, so no other field of this unauthenticated copy is kept.
        let kept = recovery.afterMove(label: factor.title)
        return (try AccountKey(share), NewEnrollment(enrollment: kept, publicKey: pair.publicKey))
    }
}

extension Header {
    /// The database's copy. A managed vault has none, since its recovery key never stands in for the device.
    package func rescue() throws -> [UInt8] {
        guard membership == nil else { return [] }
        var rescue = try RecoveryWrapper(of: self, payload: keyring)
        if format != .one {
            let lost = enrollments.filter { isRotationDue && !$0.isLive && $0.strength == .strong }
            rescue.otherFactors = RecoveryWrapper.OtherFactors(recipients: recipients, invalidated: lost.map(\.id))
        }
        return rescue.encoded
    }
}
