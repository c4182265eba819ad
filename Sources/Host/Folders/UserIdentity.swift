import CMortiseFolders
import Glibc
import MortiseSystem

/// A user in whose name root can reach files and hold keys in the kernel, with no more rights than they have.
package struct UserIdentity {
    private let uid: uid_t
    /// The primary group first.
    private let groups: [gid_t]

    /// With no `groups`, as for a deleted account, it has only the kernel's group for nobody.
    package init(uid: uid_t, groups: [gid_t]) {
        self.uid = uid
        self.groups = groups.isEmpty ? [65534] : groups
    }

    /// Runs `body` as that user, on this thread alone.
    package func perform<Result>(_ body: () throws -> Result) throws -> Result {
        guard uid != geteuid() else { return try body() }
        var own = [gid_t](repeating: 0, count: Int(max(0, getgroups(0, nil))))
        try systemCall("list the agent's groups") { getgroups(Int32(own.count), &own) }
        defer {
            // A thread that went on as the user would make the vault's files theirs.
            precondition(mortise_access_files_as(geteuid(), getegid(), own.count, own) == 0, "Root can resume")
        }
        try systemCall("act as the user") { mortise_access_files_as(uid, groups[0], groups.count, groups) }
        return try body()
    }
}
