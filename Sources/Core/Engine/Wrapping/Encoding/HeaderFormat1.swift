/// The header as fields in a fixed order. This layout never changes.
///
/// It is still written, because a guess is charged before the unlock that migrates the vault, and on a full disk
/// that works only if the header keeps its size.
enum HeaderFormat1 {
    /// The counters that a header's plaintext has, and the blanks that its anchor covers in their place.
    private struct Blanks {
        private var parts: [(range: Range<Int>, blank: [UInt8])] = []

        mutating func read<Value>(
            from reader: inout ByteReader, blank: [UInt8], _ read: (inout ByteReader) throws -> Value
        ) rethrows -> Value {
            let start = reader.offset
            let value = try read(&reader)
            parts.append((start..<reader.offset, blank))
            return value
        }

        func applied(to plaintext: Secret) -> Secret {
            plaintext.withExposedBytes { bytes in
                ByteWriter.secret { writer in
                    var next = 0
                    for (range, blank) in parts {
                        writer.append(UnsafeRawBufferPointer(rebasing: bytes[next..<range.lowerBound]))
                        writer.append(blank)
                        next = range.upperBound
                    }
                    writer.append(UnsafeRawBufferPointer(rebasing: bytes[next...]))
                }
            }
        }
    }

    private static let blankClocks = Freshness(
        checkedInAt: ClockReading(wallTime: .zero, uptime: .zero, bootID: ""), powered: nil)

    // MARK: Writing

    static func encode(_ header: Header) -> Secret {
        ByteWriter.secret { writer in
            header.$policy.write(to: &writer)
            writer.text(header.mainWay.description)
            writer.list(header.enrollments) { $1.write(to: &$0) }
            writer.bytes(header.keyring)
            writer.flag(header.isRotationDue)
            writer.flag(header.isOlderCopy)
            writer.u8(header.following.rawValue)
            writer.list(header.previousAnchors) { $0.bytes($1) }
            writer.optional(header.membership, write)
        }
    }

    static func anchoredBytes(of header: Header) -> Secret {
        var blanked = header
        blanked.following = []
        for index in blanked.enrollments.indices { blanked.enrollments[index].attempts = Attempts() }
        blanked.membership?.freshness = blankClocks
        blanked.membership?.freshness.lapse = header.membership?.freshness.lapse
        blanked.membership?.seen = SeenRevisions()
        blanked.membership?.lastSynchronized = nil
        blanked.membership?.isForgotten = false
        return encode(blanked)
    }

    private static func write(to writer: inout ByteWriter, _ membership: Membership) {
        membership.address.write(to: &writer)
        writer.secret(membership.key.seed)
        writer.bytes(membership.statement)
        membership.freshness.writeClocks(to: &writer)
        writer.optional(membership.freshness.lapse) { $0.text($1.rawValue) }
        writer.span(membership.checkpoint)
        writer.optional(membership.policyConflict) { $0.text($1) }
        writer.optional(membership.applied) { $1.write(to: &$0) }
        writer.optional(membership.tie) { $1.write(to: &$0) }
        membership.seen.write(to: &writer)
        writer.optional(membership.lastSynchronized) { $0.span($1) }
        writer.flag(membership.isForgotten)
        // A vault may have to follow a new key before the unlock that migrates it.
        if !membership.address.handovers.isEmpty { membership.address.writeHandovers(to: &writer) }
    }

    // MARK: Reading

    static func decode(_ plaintext: Secret, of row: SealedHeader, protection: DeviceProtection) throws -> (
        header: Header, anchoredBytes: Secret
    ) {
        var blanks = Blanks()
        let header = try ByteReader.decode(plaintext) { reader in
            let policy = try AsStored<Policy>(from: &reader)
            var header = Header(
                generation: row.generation, protection: protection, binding: row.binding, policy: policy.wrappedValue,
                mainWay: Way(stored: try reader.text()))
            header.format = .one
            header.$policy = policy
            header.enrollments = try reader.list { reader in
                var enrollment = try Enrollment(upToAttemptsFrom: &reader)
                enrollment.attempts = try blanks.read(
                    from: &reader, blank: ByteWriter.bytes(Attempts().write), Attempts.init(from:))
                return enrollment
            }
            header.keyring = try reader.bytes()
            header.isRotationDue = try reader.flag()
            header.isOlderCopy = try reader.flag()
            header.following = try blanks.read(from: &reader, blank: [0]) { PasswordSync(rawValue: try $0.u8()) }
            header.previousAnchors = try reader.list { try $0.bytes() }
            header.membership = try reader.optional { try membership(from: &$0, noting: &blanks) }
            return header
        }
        return (header, blanks.applied(to: plaintext))
    }

    private static func membership(from reader: inout ByteReader, noting blanks: inout Blanks) throws -> Membership {
        var membership = try Membership(
            at: AuthorityAddress(from: &reader), key: SigningKey(seed: reader.secret()),
            storedStatement: reader.bytes(),
            freshness: blanks.read(
                from: &reader, blank: ByteWriter.bytes(blankClocks.writeClocks), Freshness.init(clocksFrom:)))
        membership.freshness.lapse = try reader.optional { try $0.choice() }
        membership.checkpoint = try reader.span()
        membership.policyConflict = try reader.optional { try $0.text() }
        membership.applied = try reader.optional(Membership.AppliedPolicy.init(from:))
        membership.tie = try reader.optional(Account.init(from:))
        membership.seen = try blanks.read(
            from: &reader, blank: ByteWriter.bytes(SeenRevisions().write), SeenRevisions.init(from:))
        membership.lastSynchronized = try blanks.read(from: &reader, blank: [0]) { try $0.optional { try $0.span() } }
        membership.isForgotten = try blanks.read(from: &reader, blank: [0]) { try $0.flag() }
        if reader.remaining > 0 { try membership.address.readHandovers(from: &reader) }
        return membership
    }
}

// Backups and the rescue hold the recovery enrolment in this layout too.
extension Enrollment {
    package init(from reader: inout ByteReader) throws {
        try self.init(upToAttemptsFrom: &reader)
        attempts = try Attempts(from: &reader)
    }

    fileprivate init(upToAttemptsFrom reader: inout ByteReader) throws {
        try self.init(identityFrom: &reader)
        label = try reader.text()
        state = try reader.bytes()
        deviceState = try reader.bytes()
        wrapper = try reader.bytes()
        deviceTries = try reader.optional { try $0.u32() }
        invalidationReason = try reader.optional { try $0.text() }
        tie = try reader.optional(Account.init(from:))
    }

    package func write(to writer: inout ByteWriter) {
        writeIdentity(to: &writer)
        writer.text(label)
        for part in [state, deviceState, wrapper] { writer.bytes(part) }
        writer.optional(deviceTries) { $0.u32($1) }
        writer.optional(invalidationReason) { $0.text($1) }
        writer.optional(tie) { $1.write(to: &$0) }
        attempts.write(to: &writer)
    }
}
