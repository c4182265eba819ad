/// A backup: the recovery wrapper, then the policy, records and documents in numbered, sealed frames, then an end frame.
enum BackupFormat {
    static let version = 1

    enum Frame {
        /// With what kept the device key, so that a vault does not leave a TPM unasked.
        case policy(Policy, DeviceProtection)
        /// Only in a vault that is on its way to another agent.
        case factors([NewEnrollment])
        case record(PlainRecord)
        /// Its parts follow, and then its end.
        case document(Name)
        case part(Secret)
        /// A document that is not whole turned out to be damaged, and is to be left out.
        case documentEnd(isWhole: Bool)
        case end
    }

    /// Frames are large enough for a record at every limit.
    private static let frameBytes = Limits.recordBytes + (Limits.fieldsPerRecord + 2) * (Limits.nameBytes + 8)

    static let damaged = MortiseError(
        .damaged, "The backup is damaged or cut short. Nothing was restored.",
        remedy: .advice("Use another copy of it."))

    struct Writer {
        let key = BackupKey()
        private let generation: Generation
        private var frames: Int64 = 0
        /// Counts what has been sealed whole.
        private(set) var summary = BackupSummary()
        /// What the backup starts with.
        let preamble: [UInt8]

        init(header: Header, keys: VaultKeys) throws {
            generation = keys.generation
            let rescue = try Rescue(
                of: header, payload: keys.account.seal(key.secret, in: generation.context(.backupKey)))
            preamble = ByteWriter.bytes { writer in
                writer.append(BackupOrigin.signature)
                writer.u32(BackupFormat.version)
                writer.bytes(rescue.encoded)
            }
        }

        mutating func seal(_ frame: Frame) -> [UInt8] {
            let sealed = key.sealPadded(encode(frame), in: context(ofFrame: frames, in: generation))
            frames += 1
            if case .record = frame { summary.records += 1 }
            if case .documentEnd(isWhole: true) = frame { summary.documents += 1 }
            return ByteWriter.bytes { $0.bytes(sealed) }
        }
    }

    struct Reader {
        private let read: (Int) throws -> [UInt8]
        private var frames: Int64 = 0
        let rescue: Rescue

        init(read: @escaping (Int) throws -> [UInt8]) throws {
            self.read = read
            guard try Self.take(BackupOrigin.signature.count, from: read) == BackupOrigin.signature else {
                throw MortiseError(
                    .badInput, "The file is not a Mortise backup.", remedy: .advice("Name a file that a backup wrote."))
            }
            let version = try Self.number(from: read)
            guard version <= BackupFormat.version else {
                throw MortiseError(newerFormat: version, of: "backup", readingUpTo: BackupFormat.version)
            }
            let block = try Self.block(upTo: Limits.rescueBytes, from: read)
            guard version == BackupFormat.version, let rescue = try? Rescue(block) else { throw damaged }
            self.rescue = rescue
        }

        func key(under account: AccountKey) throws -> BackupKey {
            guard let key = account.open(rescue.payload, in: rescue.generation.context(.backupKey)) else {
                throw damaged
            }
            return try BackupKey(key)
        }

        mutating func next(with key: BackupKey) throws -> Frame {
            let sealed = try Self.block(upTo: frameBytes, from: read)
            guard let plaintext = key.openPadded(sealed, in: context(ofFrame: frames, in: rescue.generation)) else {
                throw damaged
            }
            frames += 1
            let frame = try ByteReader.decode(plaintext, decode)
            if case .end = frame, try !read(1).isEmpty { throw damaged }
            return frame
        }

        private static func block(upTo limit: Int, from read: (Int) throws -> [UInt8]) throws -> [UInt8] {
            let count = try number(from: read)
            guard count <= limit else { throw damaged }
            let block = try take(count, from: read)
            guard block.count == count else { throw damaged }
            return block
        }

        private static func number(from read: (Int) throws -> [UInt8]) throws -> Int {
            let bytes = try take(4, from: read)
            guard bytes.count == 4 else { throw damaged }
            return try ByteReader.decode(Secret(copying: bytes)) { try $0.u32() }
        }

        /// `count` bytes, or fewer only at the end.
        private static func take(_ count: Int, from read: (Int) throws -> [UInt8]) throws -> [UInt8] {
            var bytes: [UInt8] = []
            while bytes.count < count, case let part = try read(count - bytes.count), !part.isEmpty { bytes += part }
            return bytes
        }
    }

    private static func context(ofFrame number: Int64, in generation: Generation) -> Context {
        generation.context(.backupFrame, object: ByteWriter.bytes { $0.i64(number) })
    }

    private static func encode(_ frame: Frame) -> Secret {
        ByteWriter.secret { writer in
            switch frame {
            case .end:
                writer.u8(0)
            case .policy(let policy, let protection):
                writer.u8(1)
                writer.text(policy.json)
                writer.text(protection.rawValue)
            case .record(let record):
                writer.u8(2)
                writer.text(record.name)
                writer.list(record.fields) { writer, field in
                    writer.text(field.name)
                    writer.secret(field.value)
                }
            case .document(let name):
                writer.u8(4)
                writer.bytes(name.bytes)
            case .part(let bytes):
                writer.u8(5)
                writer.secret(bytes)
            case .documentEnd(let isWhole):
                writer.u8(6)
                writer.flag(isWhole)
            case .factors(let factors):
                writer.u8(3)
                writer.list(factors) { writer, factor in
                    factor.enrollment.write(to: &writer)
                    writer.bytes(factor.publicKey)
                }
            }
        }
    }

    private static func decode(from reader: inout ByteReader) throws -> Frame {
        switch try reader.u8() {
        case 0: return .end
        case 1: return .policy(try Policy(storedPersonal: reader.bytes()), try reader.choice())
        case 2: return .record(try record(from: &reader))
        case 3:
            return .factors(
                try reader.list { NewEnrollment(enrollment: try Enrollment(from: &$0), publicKey: try $0.bytes()) })
        case 4: return .document(try Name(reader.text(), as: "document's name"))
        case 5: return .part(try reader.secret())
        case 6: return .documentEnd(isWhole: try reader.flag())
        default: throw damaged
        }
    }

    /// Refuses a record that no vault could hold: anyone can seal a backup, and have the system agent restore it.
    private static func record(from reader: inout ByteReader) throws -> PlainRecord {
        let (name, count) = (try Self.name(from: &reader), try reader.u32())
        guard count <= Limits.fieldsPerRecord else { throw damaged }
        let fields = try (0..<count).map { _ in Field(name: try Self.name(from: &reader), value: try reader.secret()) }
        guard fields.allSatisfy({ $0.value.count <= Limits.fieldBytes }),
            let record = PlainRecord(storedName: name, distinct: fields)
        else { throw damaged }
        return record
    }

    /// It need not be in NFC, so that a newer Unicode can never keep a backup from opening.
    private static func name(from reader: inout ByteReader) throws -> Name {
        let text = try reader.text()
        guard 1...Limits.nameBytes ~= text.utf8.count, !text.unicodeScalars.contains(where: \.isControl) else {
            throw damaged
        }
        return Name(stored: Array(text.utf8))
    }
}
