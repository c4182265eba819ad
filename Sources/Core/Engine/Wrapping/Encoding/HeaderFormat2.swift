/// The header in two parts: the one that the anchor covers, and the counters, which change too often for that.
///
/// A factor may replace its state and its secret at every unlock. So states, wrappers and recipients are with the counters.
enum HeaderFormat2 {
    private static let headerLayout: Structure.Layout = (title: "vault's header", version: 2)
    private static let enrollmentLayout: Structure.Layout = (title: "vault's list of factors", version: 2)
    private static let membershipLayout: Structure.Layout = (title: "vault's membership", version: 2)

    // MARK: Writing

    static func encode(_ header: Header) -> Secret {
        var fields = header.unknown.unanchored
        fields.add("anchored") { $0.append(anchoredBytes(of: header)) }
        fields.add("following") { $0.u8(header.following.rawValue) }
        fields.add("enrolments") { $0.list(header.enrollments, writeCounters) }
        fields.add("recipients") { $0.bytes(header.recipients) }
        fields.add("since baseline", ifPresent: header.sinceBaseline) { writer, time in
            time.writeClocks(to: &writer)
            writer.optional(time.lapse) { $0.text($1.rawValue) }
        }
        fields.add("membership", ifPresent: header.membership, writeCounters)
        return fields.encoded(as: headerLayout)
    }

    static func anchoredBytes(of header: Header) -> Secret {
        var fields = header.unknown.anchored
        fields.add("policy", header.$policy.write)
        fields.add("main way") { $0.text(header.mainWay.description) }
        fields.add("enrolments") { $0.list(header.enrollments, writeAnchored) }
        fields.add("keyring") { $0.bytes(header.keyring) }
        fields.add("rotation due") { $0.flag(header.isRotationDue) }
        fields.add("older copy") { $0.flag(header.isOlderCopy) }
        fields.add("previous anchors") { $0.list(header.previousAnchors) { $0.bytes($1) } }
        fields.add("membership", ifPresent: header.membership, writeAnchored)
        return fields.encoded(as: headerLayout)
    }

    private static func writeAnchored(to writer: inout ByteWriter, _ enrollment: Enrollment) {
        var fields = enrollment.unknown.anchored
        fields.add("identity", enrollment.writeIdentity)
        fields.add("label") { $0.text(enrollment.label) }
        fields.add("device state") { $0.bytes(enrollment.deviceState) }
        fields.add("device tries", ifPresent: enrollment.deviceTries) { $0.u32($1) }
        fields.add("loss", ifPresent: enrollment.invalidationReason) { $0.text($1) }
        fields.add("tie", ifPresent: enrollment.tie) { $1.write(to: &$0) }
        if !enrollment.measuredOptions.isEmpty {
            fields.add("measured options") { $0.pairs(enrollment.measuredOptions) }
        }
        fields.write(as: enrollmentLayout, to: &writer)
    }

    private static func writeCounters(to writer: inout ByteWriter, _ enrollment: Enrollment) {
        var fields = enrollment.unknown.unanchored
        fields.add("attempts", enrollment.attempts.write)
        fields.add("state") { $0.bytes(enrollment.state) }
        fields.add("changing state") { $0.flag(enrollment.hasChangingState) }
        fields.add("wrapper") { $0.bytes(enrollment.wrapper) }
        fields.add("spare wrapper") { $0.bytes(enrollment.spareWrapper) }
        fields.write(as: enrollmentLayout, to: &writer)
    }

    private static func writeAnchored(to writer: inout ByteWriter, _ membership: Membership) {
        var fields = membership.unknown.anchored
        fields.add("address", membership.address.write)
        if !membership.address.handovers.isEmpty { fields.add("handovers", membership.address.writeHandovers) }
        fields.add("signing key") { $0.secret(membership.key.seed) }
        fields.add("statement") { $0.bytes(membership.statement) }
        fields.add("checkpoint") { $0.span(membership.checkpoint) }
        fields.add("lapse", ifPresent: membership.freshness.lapse) { $0.text($1.rawValue) }
        fields.add("misfit", ifPresent: membership.policyConflict) { $0.text($1) }
        fields.add("dealt", ifPresent: membership.applied) { $1.write(to: &$0) }
        fields.add("tie", ifPresent: membership.tie) { $1.write(to: &$0) }
        fields.add("password version", ifPresent: membership.escrow.passwordVersion) { $0.i64($1) }
        fields.add("escrow", ifPresent: membership.escrow.sealedAccountKey) { $0.bytes($1) }
        fields.write(as: membershipLayout, to: &writer)
    }

    private static func writeCounters(to writer: inout ByteWriter, _ membership: Membership) {
        var fields = membership.unknown.unanchored
        fields.add("clocks", membership.freshness.writeClocks)
        fields.add("seen", membership.seen.write)
        fields.add("last synchronized", ifPresent: membership.lastSynchronized) { $0.span($1) }
        fields.add("forgotten") { $0.flag(membership.isForgotten) }
        fields.write(as: membershipLayout, to: &writer)
    }

    // MARK: Reading

    static func decode(_ plaintext: Secret, of row: SealedHeader, protection: DeviceProtection) throws -> (
        header: Header, anchoredBytes: Secret
    ) {
        var counters = try Structure(headerLayout, decoding: plaintext)
        let anchoredBytes = try counters.takeBytes("anchored")
        var fields = try Structure(headerLayout, decoding: anchoredBytes)
        let policy = try fields.take("policy", AsStored<Policy>.init(from:))
        var header = Header(
            generation: row.generation, protection: protection, binding: row.binding, policy: policy.wrappedValue,
            mainWay: Way(stored: try fields.take("main way") { try $0.text() }))
        header.$policy = policy
        header.enrollments = try readEnrollments(from: &fields, and: &counters)
        header.keyring = try fields.take("keyring") { try $0.bytes() }
        header.recipients = try counters.take("recipients") { try $0.bytes() }
        header.sinceBaseline = try counters.takeIfPresent("since baseline") { reader in
            var time = try Freshness(clocksFrom: &reader)
            time.lapse = try reader.optional { try $0.choice() }
            return time
        }
        header.isRotationDue = try fields.take("rotation due") { try $0.flag() }
        header.isOlderCopy = try fields.take("older copy") { try $0.flag() }
        header.previousAnchors = try fields.take("previous anchors") { try $0.list { try $0.bytes() } }
        header.following = PasswordSync(rawValue: try counters.take("following") { try $0.u8() })
        header.membership = try fields.takeIfPresent("membership") { reader in
            try membership(
                Structure(membershipLayout, from: &reader),
                counters: Structure(membershipLayout, decoding: counters.takeBytes("membership")))
        }
        header.unknown = UnknownFields(anchored: try fields.unknownFields(), unanchored: try counters.unknownFields())
        return (header, anchoredBytes)
    }

    private static func readEnrollments(from fields: inout Structure, and counters: inout Structure) throws
        -> [Enrollment]
    {
        func list(_ reader: inout ByteReader) throws -> [Structure] {
            try reader.list { try Structure(enrollmentLayout, from: &$0) }
        }
        let anchored = try fields.take("enrolments", list)
        let unanchored = try counters.take("enrolments", list)
        guard anchored.count == unanchored.count else { throw ByteReader.malformed }
        return try zip(anchored, unanchored).map(enrollment)
    }

    private static func enrollment(_ fields: Structure, counters: Structure) throws -> Enrollment {
        var fields = fields
        var counters = counters
        var enrollment = try fields.take("identity", Enrollment.init(identityFrom:))
        enrollment.label = try fields.take("label") { try $0.text() }
        enrollment.state = try counters.take("state") { try $0.bytes() }
        enrollment.hasChangingState = try counters.take("changing state") { try $0.flag() }
        enrollment.deviceState = try fields.take("device state") { try $0.bytes() }
        enrollment.wrapper = try counters.take("wrapper") { try $0.bytes() }
        enrollment.spareWrapper = try counters.take("spare wrapper") { try $0.bytes() }
        enrollment.deviceTries = try fields.takeIfPresent("device tries") { try $0.u32() }
        enrollment.invalidationReason = try fields.takeIfPresent("loss") { try $0.text() }
        enrollment.tie = try fields.takeIfPresent("tie", Account.init(from:))
        enrollment.measuredOptions = try fields.takeIfPresent("measured options") { try $0.pairs() } ?? [:]
        enrollment.attempts = try counters.take("attempts", Attempts.init(from:))
        enrollment.unknown = UnknownFields(
            anchored: try fields.unknownFields(), unanchored: try counters.unknownFields())
        return enrollment
    }

    private static func membership(_ fields: Structure, counters: Structure) throws -> Membership {
        var fields = fields
        var counters = counters
        var membership = try Membership(
            at: fields.take("address", AuthorityAddress.init(from:)),
            key: fields.take("signing key") { try SigningKey(seed: $0.secret()) },
            storedStatement: fields.take("statement") { try $0.bytes() },
            freshness: counters.take("clocks", Freshness.init(clocksFrom:)))
        try fields.takeIfPresent("handovers") { try membership.address.readHandovers(from: &$0) }
        membership.checkpoint = try fields.take("checkpoint") { try $0.span() }
        membership.freshness.lapse = try fields.takeIfPresent("lapse") { try $0.choice() }
        membership.policyConflict = try fields.takeIfPresent("misfit") { try $0.text() }
        membership.applied = try fields.takeIfPresent("dealt", Membership.AppliedPolicy.init(from:))
        membership.tie = try fields.takeIfPresent("tie", Account.init(from:))
        membership.escrow.passwordVersion = try fields.takeIfPresent("password version") { try $0.i64() }
        membership.escrow.sealedAccountKey = try fields.takeIfPresent("escrow") { try $0.bytes() }
        membership.seen = try counters.take("seen", SeenRevisions.init(from:))
        membership.lastSynchronized = try counters.takeIfPresent("last synchronized") { try $0.span() }
        membership.isForgotten = try counters.take("forgotten") { try $0.flag() }
        membership.unknown = UnknownFields(
            anchored: try fields.unknownFields(), unanchored: try counters.unknownFields())
        return membership
    }
}
