import MortiseBase

/// A result that is one secret or one word: a key, a ticket, the keyring's secret or a state.
package struct SecretReply: Report {
    package let secret: Secret

    package init(_ secret: Secret) { self.secret = secret }

    package init(from reader: inout ByteReader) throws { secret = try reader.secret() }

    package func write(to writer: inout ByteWriter) { writer.secret(secret) }
}

/// The key of a disk's keyslot.
package struct DiskKey: Report {
    package let secret: Secret
    /// Tells this vault's token from that of another, whose user may have the same UID.
    package let identifier: String

    package init(secret: Secret, identifier: String) {
        self.secret = secret
        self.identifier = identifier
    }

    package init(from reader: inout ByteReader) throws {
        self.init(secret: try reader.secret(), identifier: try reader.text())
    }

    package func write(to writer: inout ByteWriter) {
        writer.secret(secret)
        writer.text(identifier)
    }
}

extension NamedKey: Report {
    package init(from reader: inout ByteReader) throws {
        self.init(name: try reader.text(), lifetime: try reader.choice(), usedBy: try reader.list { try $0.text() })
    }

    package func write(to writer: inout ByteWriter) {
        writer.text(name)
        writer.text(lifetime.rawValue)
        writer.list(usedBy) { $0.text($1) }
    }
}

extension MortiseError {
    package init(unknownLifetime text: String) {
        self.init(.badInput, "There is no lifetime \(text.quoted).", advice: "Choose unlocked, session or fresh.")
    }
}
