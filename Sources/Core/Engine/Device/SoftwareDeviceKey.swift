/// A device key kept in files.
///
/// It stops a copy of the vault's folder alone, such as one in a backup or a synchronised folder. It does not stop
/// someone who copies this folder too, so keep the two apart.
public struct SoftwareDeviceKey: DeviceKey {
    private let folder: String

    /// Keeps keys and anchors in `folder`, which is made when it is first needed. Several vaults may share one.
    public init(folder: String) { self.folder = folder }

    /// Software.
    public var protection: DeviceProtection { .software }

    /// Writes a random key.
    public func create(_ binding: [UInt8]) throws {
        try Files.makeFolder(folder)
        Files.syncFolders(above: folder)
        try Files.replace(path(of: binding, ending: "key"), with: .random(count: keyBytes))
    }

    /// Derives the header's key, and reads the anchor's file.
    public func open(_ binding: [UInt8]) throws -> (headerKey: Secret, anchor: [UInt8]?) {
        let headerKey = Purpose.headerKey.derive(try key(of: binding))
        let anchor = try Files.read(path(of: binding, ending: "anchor"), upTo: keyBytes + 1)
        return (headerKey, anchor?.withExposedBytes { Array($0) })
    }

    /// Keeps no state, since files cannot enforce a limit on tries.
    public func enroll(_ stretched: Secret, tries: Int?, under binding: [UInt8]) -> [UInt8] { [] }

    /// Mixes the key into a guess.
    public func bind(_ stretched: Secret, state: [UInt8], under binding: [UInt8]) throws -> Secret {
        Purpose.deviceBinding.derive(try key(of: binding), stretched)
    }

    /// Replaces the anchor's file.
    public func setAnchor(_ digest: [UInt8], of binding: [UInt8]) throws {
        try Files.replace(path(of: binding, ending: "anchor"), with: Secret(copying: digest))
    }

    /// Removes the key, then the anchor, then what a crash left of either.
    public func destroy(_ binding: [UInt8]) throws {
        for ending in ["key", "key.new", "anchor", "anchor.new"] { try Files.remove(path(of: binding, ending: ending)) }
        // An earlier try may have removed them, and ended before its sync.
        try? Files.syncFolder(holding: path(of: binding, ending: "key"))
    }

    private func path(of binding: [UInt8], ending: String) -> String { "\(folder)/\(binding.hex).\(ending)" }

    private func key(of binding: [UInt8]) throws -> Secret {
        guard let key = try Files.read(path(of: binding, ending: "key"), upTo: keyBytes + 1) else {
            throw DeviceKeyError.missingKey
        }
        guard key.count == keyBytes else {
            throw MortiseError.damagedDeviceKey
        }
        return key
    }
}
