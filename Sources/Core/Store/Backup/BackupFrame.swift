/// When and how a former version ended.
struct VersionEnd: Equatable {
    let time: Int64
    let ending: HistoryTable.Ending
}

/// A record's version as the vault stores it.
struct SealedRecord {
    let id: Int64
    /// Nil for the current version.
    let versionEnd: VersionEnd?
    let head: [UInt8]
    let values: [[UInt8]]
}

/// One frame of a backup.
enum BackupFrame {
    /// Format 1's first frame, with where the device key was kept.
    case policy(Policy, DeviceProtection)
    /// Only in format 1.
    case record(PlainRecord)
    /// Only in format 1. Its parts follow, and then its end.
    case document(Name)
    /// Only in a vault that is on its way to another agent.
    case factors([NewEnrollment])
    case sealedRecords([SealedRecord])
    /// Includes the start of the document's file. The rest follows in parts, and then an end frame.
    case sealedDocument(DocumentID, VersionEnd?, head: [UInt8], start: [UInt8])
    /// One version of an app's item.
    case appItem(AppItemTable.Row)
    case part(Secret)
    /// If `isWhole` is false, the document turned out to be damaged and must be left out.
    case documentEnd(isWhole: Bool)
    /// The states that the vault had been through. Empty in a partial backup, and in format 1.
    case end(lineage: [ContentState])

    /// The first byte of ``sealedRecords(_:)``. The records follow with no count.
    static let sealedRecordsCode: UInt8 = 7

    func belongs(inFormat version: Int) -> Bool {
        switch self {
        case .policy, .record, .document: version == 1
        case .factors, .sealedRecords, .sealedDocument, .appItem: version > 1
        case .part, .documentEnd, .end: true
        }
    }

    var encoded: Secret {
        ByteWriter.secret { writer in
            switch self {
            case .end(let lineage):
                writer.u8(0)
                for state in lineage { state.write(to: &writer) }
            case .factors(let factors):
                writer.u8(3)
                writer.list(factors) { writer, factor in
                    factor.enrollment.write(to: &writer)
                    writer.bytes(factor.publicKey)
                }
            case .part(let bytes):
                writer.u8(5)
                writer.secret(bytes)
            case .documentEnd(let isWhole):
                writer.u8(6)
                writer.flag(isWhole)
            case .sealedRecords(let records):
                writer.u8(Self.sealedRecordsCode)
                for record in records { record.write(to: &writer) }
            case .sealedDocument(let id, let versionEnd, let head, let start):
                writer.u8(8)
                writer.bytes(id.bytes)
                writer.optional(versionEnd) { $1.write(to: &$0) }
                writer.bytes(head)
                writer.bytes(start)
            case .appItem(let row):
                writer.u8(9)
                writer.i64(row.id)
                writer.i64(row.parent)
                writer.bytes(row.sealed)
            // Format 1 is only read.
            case .policy, .record, .document: break
            }
        }
    }

    init(from reader: inout ByteReader) throws {
        switch try reader.u8() {
        case 0: self = .end(lineage: try reader.rest(upTo: Lineage.keptBranches, ContentState.init(from:)))
        case 1: self = .policy(try Policy(storedPersonal: reader.bytes()), try reader.choice())
        case 2:
            // Format 1 has no named keys, so the name of a key's record is refused too.
            let name = try Name(stored: reader.bytes()).checkedForRestoring()
            let count = try reader.u32()
            guard count <= Limits.fieldsPerRecord else { throw BackupFormat.damaged }
            let fields = try (0..<count).map { _ in
                Field(name: Name(stored: try reader.bytes()), value: try reader.secret())
            }
            self = .record(try PlainRecord(restoring: name, fields: fields))
        case 3:
            self = .factors(
                try reader.list { NewEnrollment(enrollment: try Enrollment(from: &$0), publicKey: try $0.bytes()) })
        case 4: self = .document(try Name(stored: reader.bytes()).checkedForRestoring())
        case 5: self = .part(try reader.secret())
        case 6: self = .documentEnd(isWhole: try reader.flag())
        // No record takes as little as 100 bytes.
        case Self.sealedRecordsCode:
            self = .sealedRecords(try reader.rest(upTo: BackupFormat.batchBytes / 100, SealedRecord.init(from:)))
        case 8:
            self = .sealedDocument(
                DocumentID(bytes: try reader.bytes()), try reader.optional(VersionEnd.init(from:)),
                head: try reader.bytes(), start: try reader.bytes())
        case 9:
            self = .appItem(
                AppItemTable.Row(
                    id: try reader.i64(), parent: try reader.i64(), sealed: try reader.bytes(), checksum: 0))
        default: throw BackupFormat.damaged
        }
    }
}

extension VersionEnd {
    init(of entry: HistoryTable.Entry) { self.init(time: entry.time, ending: entry.ending) }

    fileprivate init(from reader: inout ByteReader) throws {
        let time = try reader.i64()
        guard let ending = HistoryTable.Ending(rawValue: try reader.u8()), ending != .lingering else {
            throw BackupFormat.damaged
        }
        self.init(time: time, ending: ending)
    }

    fileprivate func write(to writer: inout ByteWriter) {
        writer.i64(time)
        writer.u8(ending.rawValue)
    }
}

// Each value follows a flag, and a flag of 0 ends them, so that a record can be written as its rows are read.
extension SealedRecord {
    static func writeStart(
        id: Int64, versionEnd: VersionEnd?, head: UnsafeRawBufferPointer, to writer: inout ByteWriter
    ) {
        writer.i64(id)
        writer.flag(versionEnd != nil)
        versionEnd?.write(to: &writer)
        writer.u32(head.count)
        writer.append(head)
    }

    static func write(value: UnsafeRawBufferPointer, to writer: inout ByteWriter) {
        writer.flag(true)
        writer.u32(value.count)
        writer.append(value)
    }

    static func writeEnd(to writer: inout ByteWriter) { writer.flag(false) }

    func write(to writer: inout ByteWriter) {
        head.withUnsafeBytes { Self.writeStart(id: id, versionEnd: versionEnd, head: $0, to: &writer) }
        for value in values { value.withUnsafeBytes { Self.write(value: $0, to: &writer) } }
        Self.writeEnd(to: &writer)
    }

    fileprivate init(from reader: inout ByteReader) throws {
        let id = try reader.i64()
        let versionEnd = try reader.optional(VersionEnd.init(from:))
        let head = try reader.bytes()
        var values: [[UInt8]] = []
        while try reader.flag() {
            guard values.count < PartID.positions else { throw BackupFormat.damaged }
            values.append(try reader.bytes())
        }
        self.init(id: id, versionEnd: versionEnd, head: head, values: values)
    }
}

// Anyone can craft a backup and have the system agent restore it, so anything that no vault could hold is refused.
extension PlainRecord {
    init(restoring name: Name, fields: [Field]) throws {
        for field in fields { _ = try field.name.checkedForRestoring() }
        guard fields.count <= Limits.fieldsPerRecord, fields.allSatisfy({ $0.value.count <= Limits.fieldBytes }),
            fields.reduce(0, { $0 + $1.value.count }) <= Limits.recordBytes,
            case let name = try Name(ofRecord: name.bytes, check: { try Name(stored: $0).checkedForRestoring() }),
            let record = PlainRecord(storedName: name, distinct: fields)
        else { throw BackupFormat.damaged }
        self = record
    }
}

extension Name {
    /// It need not be in NFC, so that a newer Unicode can never keep a backup from opening.
    func checkedForRestoring() throws -> Name {
        guard 1...Limits.nameBytes ~= bytes.count, let text = String(validating: bytes, as: UTF8.self),
            !text.unicodeScalars.contains(where: \.isControl)
        else { throw BackupFormat.damaged }
        return self
    }
}

extension ByteReader {
    /// Items with no count before them, up to the end.
    fileprivate mutating func rest<Item>(upTo limit: Int, _ read: (inout ByteReader) throws -> Item) throws -> [Item] {
        var items: [Item] = []
        while remaining > 0 {
            guard items.count < limit else { throw BackupFormat.damaged }
            items.append(try read(&self))
        }
        return items
    }
}
