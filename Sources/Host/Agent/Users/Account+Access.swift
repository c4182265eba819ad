import CMortiseSpawn
import Glibc
import MortiseCore

extension Account {
    /// Whether the account itself may read and write a device, as logind allows the user at the machine's screen to.
    ///
    /// The kernel decides, for a process of that account, so that groups and access control lists both count.
    func mayOpen(_ path: String) -> Bool {
        guard let groups = try? groups(), let group = groups.first,
            let nothing = try? Descriptor(path: "/dev/null", flags: O_RDWR)
        else { return false }
        let words: [String] = ["/usr/bin/test", "-r", path, "-a", "-w", path]
        let arguments: [UnsafeMutablePointer<CChar>?] = words.map { strdup($0) } + [nil]
        defer { for argument in arguments { free(argument) } }
        let child = groups.withUnsafeBufferPointer { groups in
            var identity = mortise_identity(uid: uid, gid: group, group_count: groups.count, groups: groups.baseAddress)
            return mortise_spawn(arguments, [nil], [nothing.number, nothing.number, nothing.number], &identity)
        }
        extendLifetime(nothing)
        var status: Int32 = -1
        return child > 0 && (try? systemCall("wait") { waitpid(child, &status, 0) }) != nil && status == 0
    }
}
