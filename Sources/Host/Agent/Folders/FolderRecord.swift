import MortiseCore
import MortiseWire

/// What the agent knows of one encrypted folder while its vault is locked. It holds no secret.
struct FolderRecord: Equatable, Sendable {
    enum Stage: String {
        /// Its key is made, but the directory may not be encrypted yet.
        case unfinished
        case inUse = "in use"
        /// It was decrypted. Its key is still given to the kernel, for any file that was moved out of it.
        case decrypted
        /// No vault has its key. It is forgotten once it is locked.
        case abandoned
    }

    private static let layout: Structure.Layout = (title: "list of folders", version: 1)
    private static let keyPrefix = ownRecordPrefix + "folder/"

    var location: FolderLocation
    var stage: Stage
    var isHome = false
    /// The ``RecoverySeal`` that the directory should carry. Empty in a managed vault.
    var seal: [UInt8] = []

    static func keyName(for identifier: [UInt8]) throws -> Name { try Name(ofKey: keyPrefix + identifier.hex) }

    var keyName: Name? { try? Self.keyName(for: location.identifier) }

    var isListed: Bool { stage == .inUse || stage == .abandoned }
}

extension FolderRecord: Report {
    init(from reader: inout ByteReader) throws {
        var fields = try Structure(Self.layout, from: &reader)
        location = try fields.take("location", FolderLocation.init(from:))
        stage = try fields.take("stage") { try $0.choice() }
        isHome = try fields.take("home") { try $0.flag() }
        seal = try fields.take("seal") { try $0.bytes() }
        _ = try fields.unknownFields()
        guard !location.identifier.isEmpty else { throw ByteReader.malformed }
    }

    func write(to writer: inout ByteWriter) {
        var fields = Structure()
        fields.add("location", location.write)
        fields.add("stage") { $0.text(stage.rawValue) }
        fields.add("home") { $0.flag(isHome) }
        fields.add("seal") { $0.bytes(seal) }
        fields.write(as: Self.layout, to: &writer)
    }
}

/// The file that lists one vault's folders. Losing it loses nothing: the next unlock makes it again from the keys.
struct FolderList {
    let path: String

    func read() -> [FolderRecord] {
        (try? Files.read(path, upTo: Limits.folderListBytes).map([FolderRecord].init(encoded:))) ?? []
    }

    func write(_ records: [FolderRecord]) throws {
        guard !records.isEmpty else { return try Files.remove(path) }
        try Files.makeFolder(Files.parent(of: path))
        // The draft's name is no account's, since those start with a number.
        let draft = "\(Files.parent(of: path))/draft-\(path.split(separator: "/").last ?? "")"
        try Files.replace(draft, with: records.encoded)
        try Files.rename(draft, to: path)
    }
}

extension StoredKey {
    /// Where the folder is that this key encrypts, if it does.
    var folder: FolderLocation? {
        guard let location = try? use.map({ try FolderLocation(encoded: Secret(copying: $0.location)) }),
            !location.identifier.isEmpty, name == (try? FolderRecord.keyName(for: location.identifier))
        else { return nil }
        return location
    }
}

extension StoredKey.Dependent {
    init(_ folder: FolderLocation) { self.init(title: folder.path, location: ByteWriter.bytes(folder.write)) }
}
