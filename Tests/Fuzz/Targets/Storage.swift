import MortiseFolders
import MortiseWire

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortiseFactors
@testable import MortiseStore

extension Target {
    /// What a disk that someone else has had can hold.
    static let storage = Target(
        name: "storage", parsers: [recoverySeal, luksHeader, luksToken, mountLine, headerFile, namedKey, folderList])
}

private let location = FolderLocation(
    identifier: Array(1...16), fileSystem: Array(17...32), pathInFileSystem: "/alice", path: "/home/alice")

private let folderList = report([FolderRecord(location: location, stage: .inUse, isHome: true, seal: [1])])

/// The extended attribute of an encrypted folder.
private let recoverySeal = Parser {
    let specimen = try Specimen.shared
    let publicKey = try accepted(specimen.enrollments.first).publicKey
    return [try RecoverySeal(of: .fixed(9), for: specimen.recovery, publicKey: publicKey).encoded]
} check: { input in
    let key = try refusing(with: .damaged, .unavailable, .wrongSecret) {
        try RecoverySeal(input).open(with: Registry([RecoveryKey()]), asking: Specimen.shared.recoveryTypist.mediated)
    }
    try require(key.matches(.fixed(9)), "a seal gives only the key that was sealed")
}

private let luksHeader = Parser {
    let metadata = """
        {"keyslots": {"0": {"kdf": {"type": "argon2id"}}, "1": {"kdf": {"iterations": 1000}}, "2": {"kdf": {"iterations": 1000}}},
         "tokens": {"0": {"type": "mortise", "keyslots": ["1"], "mortise-key": "0a"}, "1": {"type": "other", "keyslots": []}},
         "digests": {"0": {"keyslots": ["0", "1", "2"], "segments": ["0"]}}}
        """
    return [metadata.bytes]
} check: { input in
    let header = try refusing(with: .badInput) { try LUKSHeader(json: input.secret) }
    try require(header.freeKeyslot.map(header.takenKeyslots.contains) != true, "a keyslot in use is never overwritten")
    try require(
        Set(header.strayKeyslots).isDisjoint(with: header.tokens.flatMap(\.keyslots)), "a token's keyslot is no stray")
}

private let luksToken = Parser {
    [#"{"type": "mortise", "mortise-uid": "1000", "mortise-socket": "/run/user/1000/mortise/agent.sock"}"#.bytes]
} check: { input in
    let text = input.map(CChar.init(bitPattern:)) + [0]
    guard let token = Token(text) else { throw Refused() }
    try require(token.uidText.bytes.allSatisfy("0123456789".utf8.contains), "a UID is shown as digits alone")
    let socket = token.socket.map { Array($0.bytes) } ?? "/agent.sock".bytes
    try require(socket.first == UInt8(ascii: "/"), "a socket's path is absolute")
    try require(socket.suffix(11) == "/agent.sock".bytes[...], "root connects only to what is named as an agent's")
}

private let mountLine = Parser {
    [#"61 29 8:17 /a\134b /media/my\040stick rw shared:1 - ext4 /dev/sdb1 rw"#.bytes]
} check: { input in
    let mount = try accepted(Mount(line: input))
    let inside = try accepted(mount.pathInFileSystem(of: mount.point + "/file"))
    try require(
        mount.path(ofPathInFileSystem: inside)?.relative(to: mount.point) == ["file"], "a path leads back to itself")
}

private let headerFile = Parser {
    let specimen = try Specimen.shared
    return [try SealedHeader(specimen.personalHeader(), sealedUnder: specimen.headerKey).bytes]
} check: { input in
    let header = try refusing(with: .damaged, .unavailable) { try SealedHeader(bytes: input) }
    try require(try SealedHeader(bytes: header.bytes) == header, "a header file reads back")
}

/// The fields of a key's record, which a backup or an authority supplies.
private let namedKey = Parser {
    let name = try FolderRecord.keyName(for: location.identifier)
    let fields = StoredKey(named: name, secret: .fixed(1), lifetime: .session, use: .init(location)).fields
    let encoded = ByteWriter.bytes { writer in
        writer.list(fields.sorted { $0.key < $1.key }) { writer, field in
            writer.bytes(field.key.bytes)
            writer.secret(field.value)
        }
    }
    return [encoded]
} check: { input in
    let name = try FolderRecord.keyName(for: location.identifier)
    let key = try refusing(with: .damaged) {
        let fields = try ByteReader.decode(input.secret) {
            try $0.list { (Name(stored: try $0.bytes()), try $0.secret()) }
        }
        return try StoredKey(named: name, fields: Dictionary(fields) { first, _ in first })
    }
    try require(key.secret.count == keyBytes, "a key has its full length")
    try require(key.folder?.identifier ?? location.identifier == location.identifier, "a key names only its own folder")
}
