// Every change to an account gets a *revision*, higher than any before it. A record or document has the revision of
// its last change, and no two share one. The *head* is the account's highest, or 0 while it has none.

/// How far a device's sync has got.
package struct SyncPosition: Equatable, Sendable {
    /// The head that the device's cache stands at. An authority that never had it has lost changes, and says so.
    package var base: Int64
    /// Everything up to and including this revision has been sent.
    package var after: Int64
    /// The revision of a document that was sent in part, and how many of its bytes. Otherwise 0 and 0.
    package var partial: Int64 = 0
    package var offset = 0

    package init(base: Int64) {
        self.base = base
        after = base
    }

    package init(from reader: inout ByteReader) throws {
        base = try reader.i64()
        after = try reader.i64()
        partial = try reader.i64()
        offset = try reader.size()
    }

    package func write(to writer: inout ByteWriter) {
        for number in [base, after, partial, Int64(offset)] { writer.i64(number) }
    }
}

/// The next changes, in order of revision: about ``Limits/syncPageBytes`` of them, and at least one if there is any.
///
/// What changes during a sync moves to a higher revision, and so comes again. A document that is replaced half-way
/// is simply left unfinished. The pages up to the last thus add up to the account as it stood at one moment.
package struct SyncPage: Sendable {
    package let changes: Secret
    package let next: SyncPosition
    /// Whether nothing followed as this page was read. `next.after` is then the head.
    package let isLast: Bool

    package init(changes: Secret, next: SyncPosition, isLast: Bool) {
        self.changes = changes
        self.next = next
        self.isLast = isLast
    }

    package init(from reader: inout ByteReader) throws {
        self.init(changes: try reader.secret(), next: try SyncPosition(from: &reader), isLast: try reader.flag())
    }

    package func write(to writer: inout ByteWriter) {
        writer.secret(changes)
        next.write(to: &writer)
        writer.flag(isLast)
    }
}

/// Part of a document on its way to the authority. Each but the last has ``Limits/syncPageBytes``.
package struct UploadPart: Sendable {
    /// Sixteen random bytes of the device's choosing.
    package let upload: [UInt8]
    package let offset: Int
    /// Empty if the device is only checking that the authority can be reached.
    package let bytes: Secret

    package init(upload: [UInt8], offset: Int, bytes: Secret) {
        self.upload = upload
        self.offset = offset
        self.bytes = bytes
    }

    package init(from reader: inout ByteReader) throws {
        self.init(upload: try reader.bytes(), offset: try reader.size(), bytes: try reader.secret())
    }

    package func write(to writer: inout ByteWriter) {
        writer.bytes(upload)
        writer.i64(Int64(offset))
        writer.secret(bytes)
    }
}

/// Changes that are made together, unless one would overwrite a version that the device has not seen.
package struct WriteRequest: Sendable {
    package let seen: SeenRevisions
    package let changes: Secret

    package init(seen: SeenRevisions, changes: Secret) {
        self.seen = seen
        self.changes = changes
    }

    package init(from reader: inout ByteReader) throws {
        self.init(seen: try SeenRevisions(from: &reader), changes: try reader.secret())
    }

    package func write(to writer: inout ByteWriter) {
        seen.write(to: &writer)
        writer.secret(changes)
    }
}
