/// The keys that encrypt record and document names in a host's log.
///
/// A log is not rewritten by a rotation, so the old keys are kept. Each rotation adds one for the names that follow.
struct LogKeys {
    private typealias Key = TransientKey<Role.Log>

    /// Logs are limited in size, so older keys would have nothing left to decrypt.
    private static let kept = 64

    private let vaultID: [UInt8]
    /// The newest first.
    private var keys: [Key]

    /// There are none in a vault that has not been unlocked since format 1.
    init(in notes: NotesTable, keys vaultKeys: VaultKeys) throws {
        vaultID = vaultKeys.generation.vaultID
        let stored = try notes.value(.logKeys).flatMap {
            vaultKeys.account.open($0, in: vaultKeys.generation.context(.logKeys))
        }
        keys = try stored.map { try ByteReader.decode($0) { try $0.list { try Key($0.secret()) } } } ?? []
    }

    var isEmpty: Bool { keys.isEmpty }

    /// Stores these keys and a new one.
    func renew(in notes: NotesTable, under vaultKeys: VaultKeys) throws {
        let plaintext = ByteWriter.secret { $0.list([Key()] + keys.prefix(Self.kept - 1)) { $0.secret($1.secret) } }
        try notes.set(.logKeys, to: vaultKeys.account.seal(plaintext, in: vaultKeys.generation.context(.logKeys)))
    }

    func seal(_ name: String) -> [UInt8]? { keys.first?.sealPadded(Secret(copying: name.utf8), in: context) }

    func open(_ sealed: [UInt8]) -> String? {
        keys.lazy.compactMap { $0.openPadded(sealed, in: context) }.first?
            .withExposedBytes { String(decoding: $0, as: UTF8.self) }
    }

    private var context: Context { Context(purpose: .loggedName, vaultID: vaultID, keyID: []) }
}

extension UnlockedVault {
    /// An encrypted form of a name for a log, in hexadecimal. It differs each time.
    package func logToken(for name: String) throws -> String {
        guard let sealed = try reading({ try $0.logKeys.seal(name) }) else { throw Database.diskFull }
        return sealed.hex
    }

    /// Nil for a token that is not this vault's.
    package func name(forLogToken token: String) throws -> String? {
        try reading { records in try [UInt8](hex: token).flatMap { try records.logKeys.open($0) } }
    }
}
