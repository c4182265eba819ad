import Glibc
import MortiseCore

extension Account {
    /// The account with this UID. A UID without an account gets the empty name, which no login has.
    init(uid: uid_t) throws {
        self = try Self.lookUp { getpwuid_r(uid, $0, $1, $2, $3) }?.account ?? Account(name: "", uid: uid)
    }

    init(named name: String) throws {
        // C would stop at a NUL, and find some other account.
        guard !name.utf8.contains(0), let account = try Self.lookUp({ getpwnam_r(name, $0, $1, $2, $3) })?.account
        else {
            throw MortiseError(.badInput, "There is no user named \(name.quoted).", advice: "Check the name.")
        }
        self = account
    }

    /// Whether an account still has both this name and this UID.
    var exists: Bool { get throws { try Account(uid: uid) == self || (try? Account(named: name)) == self } }

    /// The primary group, and then the supplementary groups.
    func groups() throws -> [gid_t] {
        guard let own = try Self.lookUp({ getpwuid_r(uid, $0, $1, $2, $3) })?.group else { return [] }
        var count = Int32(NGROUPS_MAX)
        var groups = [gid_t](repeating: 0, count: Int(count))
        try systemCall("list the user's groups") { getgrouplist(name, own, &groups, &count) }
        return [own] + groups.prefix(Int(count))
    }

    /// Nil if the account is gone.
    func home() throws -> String? { try Self.lookUp { getpwnam_r(name, $0, $1, $2, $3) }?.home }

    /// The name of the account's folders. It has both UID and name, so a later account that reuses one gets no vault.
    var slot: String {
        let safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-".utf8
        return "\(uid)-" + name.utf8.map { safe.contains($0) ? String(Unicode.Scalar($0)) : "%" + [$0].hex }.joined()
    }

    /// The account that a folder is named for, which need no longer exist.
    init?(slot: String) {
        let number = slot.prefix { $0 != "-" }
        guard let uid = uid_t(number) else { return nil }
        let pieces = slot.dropFirst(number.count + 1).split(separator: "%", omittingEmptySubsequences: false)
        let escaped = pieces.dropFirst().flatMap { [UInt8($0.prefix(2), radix: 16) ?? 0] + $0.dropFirst(2).utf8 }
        self.init(name: String(decoding: Array(pieces[0].utf8) + escaped, as: UTF8.self), uid: uid)
        guard self.slot == slot else { return nil }
    }

    private typealias Entry = UnsafeMutablePointer<passwd>

    private static func lookUp(
        _ call: (Entry, UnsafeMutablePointer<CChar>, Int, UnsafeMutablePointer<Entry?>) -> Int32
    ) throws -> (account: Account, group: gid_t, home: String)? {
        let room = 64 << 10
        let strings = UnsafeMutablePointer<CChar>.allocate(capacity: room)
        defer { strings.deallocate() }
        var entry = passwd()
        var found: Entry?
        let status = call(&entry, strings, room, &found)
        guard status == 0 || status == ENOENT else { throw SystemError(code: status, action: "look up the user") }
        guard found != nil else { return nil }
        let home = entry.pw_dir.map { String(cString: $0) } ?? ""
        return (Account(name: String(cString: entry.pw_name), uid: entry.pw_uid), entry.pw_gid, home)
    }
}
