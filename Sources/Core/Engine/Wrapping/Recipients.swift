/// The enrolments that shares may be sealed to. The list is under the account key, so nobody else can add to it.
///
/// It also has what a strong factor needs in order to work again, for when the header is lost with the device key.
/// It is sealed apart from the keyring, so that a backup can take the keyring without it.
package struct Recipients: Sendable {
    private struct Entry: Sendable {
        /// Only its identity, its label and its state are set.
        var enrollment: Enrollment
        var publicKey: [UInt8]
        var unknown = Structure()
    }

    private static let layout: Structure.Layout = (title: "vault's list of recipients", version: 2)

    private var entries: [Entry] = []
    private var unknown = Structure()
    /// False in format 1, which has neither labels nor states.
    private(set) var hasStates = true

    /// Each enrolment with its public key, and with no wrapper, tie or counter.
    package var all: [NewEnrollment] {
        entries.map { NewEnrollment(enrollment: $0.enrollment, publicKey: $0.publicKey) }
    }

    package func publicKey(of enrollment: Enrollment) -> [UInt8]? { entry(for: enrollment)?.publicKey }

    func recipient(for enrollment: Enrollment) -> NewEnrollment? {
        publicKey(of: enrollment).map { NewEnrollment(enrollment: enrollment, publicKey: $0) }
    }

    mutating func replacePublicKey(of enrollment: Enrollment, with publicKey: [UInt8]) {
        for index in entries.indices where entries[index].enrollment.identity == enrollment.identity {
            entries[index].publicKey = publicKey
        }
    }

    package mutating func add(_ new: NewEnrollment) {
        entries.append(Entry(enrollment: new.enrollment, publicKey: new.publicKey))
    }

    /// The list of just these enrolments, with the labels and states that they have. Throws if one is not listed.
    package func describing(_ enrollments: [Enrollment]) throws -> Recipients {
        var list = Recipients()
        list.unknown = unknown
        list.entries = try enrollments.map { enrollment in
            guard var entry = entry(for: enrollment) else { throw Keyring.damaged }
            entry.enrollment.label = enrollment.label
            // A guessable factor is bound to the device key, and so cannot outlive the header.
            entry.enrollment.state = enrollment.strength == .strong ? enrollment.state : []
            return entry
        }
        return list
    }

    private func entry(for enrollment: Enrollment) -> Entry? {
        entries.first { $0.enrollment.id == enrollment.id && $0.enrollment.identity == enrollment.identity }
    }
}

extension Recipients {
    /// Opens the list. `keyring` is the sealed keyring that was stored with it, which is its associated data.
    package init(sealed: [UInt8], beside keyring: [UInt8], under keys: VaultKeys) throws {
        guard let plaintext = keys.account.open(sealed, in: keys.generation.context(.recipients, object: keyring))
        else { throw Keyring.damaged }
        var fields = try Structure(Self.layout, decoding: plaintext)
        entries = try fields.take("recipients") { try $0.list(Self.readEntry) }
        unknown = try fields.unknownFields()
    }

    init(format1From reader: inout ByteReader) throws {
        hasStates = false
        entries = try reader.list { reader in
            // The kind, which the identity repeats.
            _ = try reader.text()
            let enrollment = try ByteReader.decode(reader.secret(), Enrollment.init(identityFrom:))
            return Entry(enrollment: enrollment, publicKey: try reader.bytes())
        }
    }

    package func sealed(beside keyring: [UInt8], under keys: VaultKeys) -> [UInt8] {
        var fields = unknown
        fields.add("recipients") { $0.list(entries, Self.write) }
        return keys.account.seal(
            fields.encoded(as: Self.layout), in: keys.generation.context(.recipients, object: keyring))
    }

    private static func readEntry(from reader: inout ByteReader) throws -> Entry {
        var fields = try Structure(layout, from: &reader)
        var enrollment = try fields.take("identity", Enrollment.init(identityFrom:))
        enrollment.label = try fields.take("label") { try $0.text() }
        enrollment.state = try fields.take("state") { try $0.bytes() }
        let publicKey = try fields.take("public key") { try $0.bytes() }
        return Entry(enrollment: enrollment, publicKey: publicKey, unknown: try fields.unknownFields())
    }

    private static func write(to writer: inout ByteWriter, _ entry: Entry) {
        var fields = entry.unknown
        fields.add("identity", entry.enrollment.writeIdentity)
        fields.add("label") { $0.text(entry.enrollment.label) }
        fields.add("state") { $0.bytes(entry.enrollment.state) }
        fields.add("public key") { $0.bytes(entry.publicKey) }
        fields.write(as: layout, to: &writer)
    }
}
