/// A backup is a preamble with the recovery wrapper, followed by numbered, encrypted frames. The last is an end frame.
///
/// Format 2's frames hold the vault's ciphertext as it is stored, so writing one needs none of the vault's keys. Format
/// 1's frames held records and documents with only the frames' own encryption.
enum BackupFormat {
    static let version = 2

    /// A frame of rows ends once it has this many bytes. A part of a document is this size too, in whole chunks.
    static let batchBytes = 16 * Cobblestone.sealedChunkBytes

    /// Large enough for a batch that ends with the largest possible record.
    private static let frameBytes =
        batchBytes + Limits.recordBytes + (Limits.fieldsPerRecord + 2) * (Limits.nameBytes + 128)

    static let damaged = MortiseError(
        .damaged, "The backup is damaged or cut short.", remedy: .advice("Use another copy of it."))

    struct Writer {
        /// What the backup starts with.
        let preamble: [UInt8]
        private let key: BackupKey
        private let generation: Generation
        private var frames: Int64 = 0

        init(rescue: RecoveryWrapper, protection: DeviceProtection, state: ContentState?, root: BackupRoot) throws {
            let identity = BackupIdentity(of: rescue, state: state)
            let block = ByteWriter.bytes { writer in
                identity.write(to: &writer)
                writer.bytes(.random(count: identifierBytes))
                writer.flag(root.isKeyed)
                writer.text(protection.rawValue)
                writer.bytes(rescue.encoded)
            }
            preamble = BackupFormat.preamble(version: BackupFormat.version, block: block)
            key = try root.key(forPreamble: preamble)
            generation = rescue.generation
        }

        mutating func seal(_ frame: BackupFrame) -> [UInt8] { seal(encoded: frame.encoded) }

        mutating func seal(encoded frame: Secret) -> [UInt8] {
            let sealed = key.sealPadded(frame, in: context(ofFrame: frames, in: generation))
            frames += 1
            return ByteWriter.bytes { $0.u32(sealed.count) } + sealed
        }
    }

    struct Reader {
        let version: Int
        let rescue: RecoveryWrapper
        /// Where the vault's device key was kept. Format 1 has this in its first frame instead.
        private(set) var protection: DeviceProtection?
        private var isKeyed = true
        private let preamble: [UInt8]
        private let read: (Int) throws -> [UInt8]
        private var frames: Int64 = 0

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
            preamble = BackupFormat.preamble(version: version, block: block)
            var encodedRescue = block
            if version > 1 {
                let fields = try? ByteReader.decode(Secret(copying: block)) { reader in
                    // The identity and the salt, which a reader does not need.
                    _ = try BackupIdentity(from: &reader)
                    _ = try reader.bytes()
                    return (
                        isKeyed: try reader.flag(), protection: try reader.choice() as DeviceProtection,
                        rescue: try reader.bytes()
                    )
                }
                guard let fields else { throw damaged }
                isKeyed = fields.isKeyed
                protection = fields.protection
                encodedRescue = fields.rescue
            }
            guard version > 0, let rescue = try? RecoveryWrapper(encodedRescue) else { throw damaged }
            self.version = version
            self.rescue = rescue
        }

        func key(under account: AccountKey) throws -> BackupKey {
            guard version == 1 else { return try key(under: BackupRoot(account)) }
            guard let key = account.open(rescue.payload, in: rescue.generation.context(.backupKey)) else {
                throw damaged
            }
            return try BackupKey(key)
        }

        func key(under root: BackupRoot) throws -> BackupKey {
            try (isKeyed ? root : .unkeyed).key(forPreamble: preamble)
        }

        mutating func next(with key: BackupKey) throws -> BackupFrame {
            let sealed = try Self.block(upTo: frameBytes, from: read)
            guard let plaintext = key.openPadded(sealed, in: context(ofFrame: frames, in: rescue.generation)) else {
                throw damaged
            }
            frames += 1
            let frame = try ByteReader.decode(plaintext, BackupFrame.init(from:))
            // Anyone can forge an unkeyed backup's frames, so format 2 refuses the frame types that carry plaintext.
            guard frame.belongs(inFormat: version) else { throw damaged }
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

    private static func preamble(version: Int, block: [UInt8]) -> [UInt8] {
        ByteWriter.bytes { writer in
            writer.append(BackupOrigin.signature)
            writer.u32(version)
            writer.bytes(block)
        }
    }

    static func context(ofFrame number: Int64, in generation: Generation) -> Context {
        generation.context(.backupFrame, object: ByteWriter.bytes { $0.i64(number) })
    }
}
