import Glibc
import MortiseEngine

/// The user that a plugin runs as, and the environment that it gets.
struct PluginOwner: Sendable {
    private static let defaults = ["PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"]

    /// Nil to run as the current user.
    let user: (uid: uid_t, gid: gid_t, groups: [gid_t])?
    let environment: [String: String]

    var name: String { environment["USER"] ?? "" }

    /// The present user, with this process's values of the few variables that a plugin gets.
    init() {
        var environment = Self.variables(of: Self.account { getpwuid_r(geteuid(), $0, $1, $2, $3) })
        for name in ["PATH", "HOME", "LANG", "XDG_RUNTIME_DIR"] {
            if let value = getenv(name) { environment[name] = String(cString: value) }
        }
        user = nil
        self.environment = environment
    }

    /// Another user, which only root can switch to. Nothing of root's environment is passed on.
    init(named name: String, uid: uid_t) throws(FactorError) {
        guard let account = Self.account({ getpwnam_r(name, $0, $1, $2, $3) }), account.uid == uid else {
            throw FactorError(.broken, "A plugin runs as the vault's owner, and the system has no such account.")
        }
        var count = Int32(NGROUPS_MAX)
        var groups = [gid_t](repeating: 0, count: Int(count))
        guard getgrouplist(name, account.gid, &groups, &count) >= 0 else {
            throw FactorError(failedCall: "list the user's groups")
        }
        user = (uid, account.gid, Array(groups.prefix(Int(count))))
        environment = Self.variables(of: account)
    }

    private typealias Account = (name: String, home: String, uid: uid_t, gid: gid_t)
    private typealias Entry = UnsafeMutablePointer<passwd>

    private static func variables(of account: Account?) -> [String: String] {
        guard let account else { return defaults }
        let own = ["USER": account.name, "HOME": account.home, "XDG_RUNTIME_DIR": "/run/user/\(account.uid)"]
        return defaults.merging(own) { $1 }
    }

    private static func account(
        _ lookUp: (Entry, UnsafeMutablePointer<CChar>, Int, UnsafeMutablePointer<Entry?>) -> Int32
    ) -> Account? {
        withUnsafeTemporaryAllocation(of: CChar.self, capacity: 64 << 10) { strings in
            var entry = passwd()
            var found: Entry?
            guard let start = strings.baseAddress, lookUp(&entry, start, strings.count, &found) == 0, found != nil
            else { return nil }
            return (String(cString: entry.pw_name), String(cString: entry.pw_dir), entry.pw_uid, entry.pw_gid)
        }
    }
}
