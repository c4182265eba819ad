/// The recovery key's wrapper and the spare ways', which open without the device key. The database and every backup each hold one.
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
    /// Sealed under the account key: the keyring, or in a backup of format 1 the backup's own key.
    package var payload: [UInt8]
    /// Nil in a backup, and in a database of format 1.
    var otherFactors: OtherFactors?
    private(set) var spareWays: [Way] = []
    /// The enrolments of those ways. Each one's wrapper is its spare wrapper.
    private(set) var spares: [Enrollment] = []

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
        spareWays = header.spareWays
        spares = header.enrollments.filter { !$0.spareWrapper.isEmpty }.map { enrollment in
            var spare = enrollment.afterMove(label: "")
            spare.wrapper = enrollment.spareWrapper
            return spare
        }
    }

    package init(_ bytes: [UInt8]) throws {
        let bytes = Secret(copying: bytes)
        // Nothing authenticates these bytes, so a version or a field that is unknown here is most likely damage.
        guard
            let rescue = try? Structure.isFormat1(bytes)
                ? ByteReader.decode(bytes, RecoveryWrapper.init(recoveryPartFrom:)) : Self.decode(bytes),
            rescue.recovery.kind == Policy().recovery, rescue.recovery.strength == .strong,
            rescue.recovery.attempts == Attempts(), rescue.hasWellFormedSpares
        else { throw ByteReader.malformed }
        self = rescue
    }

    private var hasWellFormedSpares: Bool {
        let ids = spares.map(\.id) + [recovery.id]
        return spares.count < Limits.enrollments && ids.distinct == ids && spareWays.count <= Limits.ways
            && spareWays.allSatisfy { $0.kinds.count <= Limits.kindsPerWay && $0.kinds.allSatisfy(\.isWellFormed) }
            && spares.allSatisfy { $0.isWellFormed && $0.isLive && $0.strength == .strong && $0.kind != recovery.kind }
    }

    private init(recoveryPartFrom reader: inout ByteReader) throws {
        generation = try Generation(from: &reader)
        recovery = try Enrollment(from: &reader)
        payload = try reader.bytes()
    }

    private static func decode(_ bytes: Secret) throws -> RecoveryWrapper {
        var fields = try Structure(layout, decoding: bytes)
        var rescue = try fields.take("recovery", RecoveryWrapper.init(recoveryPartFrom:))
        rescue.otherFactors = try fields.takeIfPresent("recipients") { try $0.bytes() }.map { recipients in
            OtherFactors(
                recipients: recipients, invalidated: try fields.take("invalidated") { try $0.list { try $0.text() } })
        }
        _ = try fields.takeIfPresent("spares") { reader in
            rescue.spareWays = try reader.list { Way(stored: try $0.text()) }
            rescue.spares = try reader.list(Enrollment.init(from:))
        }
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
        guard otherFactors != nil || !spareWays.isEmpty else { return ByteWriter.bytes(writeRecoveryPart) }
        var fields = Structure()
        fields.add("recovery", writeRecoveryPart)
        fields.add("recipients", ifPresent: otherFactors) { $0.bytes($1.recipients) }
        fields.add("invalidated", ifPresent: otherFactors) { $0.list($1.invalidated) { $0.text($1) } }
        if !spareWays.isEmpty {
            fields.add("spares") { writer in
                writer.list(spareWays) { $0.text($1.description) }
                writer.list(spares) { $1.write(to: &$0) }
            }
        }
        return ByteWriter.bytes { fields.write(as: Self.layout, to: &$0) }
    }

    private func writeRecoveryPart(to writer: inout ByteWriter) {
        generation.write(to: &writer)
        recovery.write(to: &writer)
        writer.bytes(payload)
    }

    /// Asks for the recovery key. Returns the account key, and the recovery key's public key.
    func open(with registry: Registry, asking: GuardedConversation) throws -> (account: AccountKey, publicKey: [UInt8])
    {
        let factor = try registry.require(recovery.kind)
        let person = asking.speaking(for: recovery.kind, to: .unlock)
        let pair: KeyPair
        do { pair = recovery.keyPair(fromStrong: try factor.derive(state: recovery.state, asking: person)) } catch {
            throw MortiseError(error, from: recovery.kind)
        }
        guard let share = try Wrapper.open(recovery, with: pair, in: generation)?.shares[Way([recovery.kind]).name]
        else {
            throw MortiseError(
                .wrongSecret, "That \(factor.noun) does not open this vault or backup.",
                remedy: .advice("Use the one that was current when these files were written."))
        }
        return (try AccountKey(share), pair.publicKey)
    }
}

extension Header {
    /// The database's copy. A managed vault has none, since its recovery key never stands in for the device.
    package func rescue() throws -> [UInt8] {
        guard membership == nil else { return [] }
        var rescue = try RecoveryWrapper(of: self, payload: keyring)
        // A backup starts with this and a few more bytes, and could not be read if that were too long.
        guard rescue.spareWays.isEmpty || rescue.encoded.count <= Limits.rescueBytes - 1024 else {
            throw MortiseError(
                .refused, "The factors of the policy's \"recoverWith\" take more room than a backup has for them.",
                remedy: .advice("List fewer ways there, or remove some of those factors."))
        }
        if format != .one {
            let lost = enrollments.filter { isRotationDue && !$0.isLive && $0.strength == .strong }
            rescue.otherFactors = RecoveryWrapper.OtherFactors(recipients: recipients, invalidated: lost.map(\.id))
        }
        return rescue.encoded
    }
}
