import Glibc
import MortiseSystem

/// Decides whether a data folder may use the personal state folder, with its agent, device keys and log.
///
/// The state folder belongs to one data folder. Any other gets a state folder of its own inside it, so that a command
/// under another XDG_DATA_HOME reaches neither the usual vault's agent nor its device key.
struct StateOwner: Sendable {
    enum Role {
        case owner
        /// The former owner has no vault: the vault was moved to this data folder, or there never was one.
        case newOwner
        case guest
    }

    let state: String
    let data: String
    /// The owner, unless another has been recorded.
    let defaultData: String?

    /// A symbolic link to the owner. It takes no disk block, so it can be made on a full disk.
    private var link: String { "\(state)/data" }

    var guestState: String {
        let parts = Self.components(of: data).filter { $0 != "." }.map { $0 == ".." ? "%2e%2e" : $0 }
        return ([state, "others"] + parts).joined(separator: "/")
    }

    var role: Role {
        if Self.exists("\(guestState)/device") { return .guest }
        let owner = isRecorded ? link : defaultData
        if let owner {
            if resolvedPath(owner) ?? owner == resolvedPath(data) ?? data { return .owner }
            if Self.hasVault(owner) { return .guest }
        }
        // Device keys without a vault may belong to a vault on a disk that is not mounted.
        return Self.hasVault(data) || !Self.exists("\(state)/device") ? .newOwner : .guest
    }

    /// Until the owner is recorded, it depends on the caller's HOME.
    var isRecorded: Bool {
        var status = stat()
        return lstat(link, &status) == 0
    }

    func record() throws {
        try Files.makeFolder(data)
        // The link is relative, so that a copy of the whole home folder points to its own data.
        let from = Self.components(of: resolvedPath(state) ?? state)
        let to = Self.components(of: resolvedPath(data) ?? data)
        let shared = zip(from, to).prefix { $0 == $1 }.count
        let target = ["."] + Array(repeating: "..", count: from.count - shared) + to.dropFirst(shared)
        let draft = link + ".new"
        try Files.remove(draft)
        try systemCall("write \(link)") { symlink(target.joined(separator: "/"), draft) }
        try Files.rename(draft, to: link)
    }

    private static func hasVault(_ data: String) -> Bool { exists("\(data)/vaults/personal/vault.db") }

    private static func exists(_ path: String) -> Bool { access(path, F_OK) == 0 }

    private static func components(of path: String) -> [String] {
        path.utf8.split(separator: UInt8(ascii: "/")).map { String(decoding: $0, as: UTF8.self) }
    }
}
