import CMortiseFolders
import Glibc
import MortiseSystem

/// How large a tree is, and whether this user can make a true copy of it.
struct TreeSurvey {
    /// The same for two surveys only if nothing in the tree changed between them.
    private(set) var fingerprint = 0
    private(set) var entries = 0
    /// What it takes on the disk. A hole takes nothing, and a file with several names counts once.
    private(set) var bytes = 0
    /// For each file that has several names, how many of them were not found in the tree.
    private var otherNames: [ino_t: Int] = [:]
    private let device: dev_t
    private let isEncrypted: Bool
    private let groups: [gid_t]

    /// How many files also have a name outside the tree.
    var filesLinkedOutside: Int { otherNames.values.count { $0 > 0 } }

    init(of directory: Descriptor, isEncrypted: Bool) throws {
        let top = try Entry(itself: directory)
        var groups = [gid_t](repeating: 0, count: Int(max(0, getgroups(0, nil))))
        try systemCall("list your groups") { getgroups(Int32(groups.count), &groups) }
        self.groups = groups + [getegid()]
        self.isEncrypted = isEncrypted
        device = top.status.st_dev
        try visit(top, depth: 0)
    }

    private mutating func visit(_ entry: Entry, depth: Int) throws {
        try check(entry, depth: depth)
        let status = entry.status
        var hasher = Hasher()
        entry.name.withUnsafeBytes { hasher.combine(bytes: $0) }
        for number in [
            Int(truncatingIfNeeded: status.st_ino), status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec,
        ] {
            hasher.combine(number)
        }
        fingerprint &+= hasher.finalize()
        entries += 1
        if otherNames[status.st_ino] == nil { bytes += status.st_blocks * 512 }
        if entry.isDirectory {
            for child in try Entry.all(in: entry.open()) { try visit(child, depth: depth + 1) }
        } else if status.st_nlink > 1 {
            otherNames[status.st_ino, default: Int(status.st_nlink)] -= 1
        }
    }

    private func check(_ entry: Entry, depth: Int) throws {
        func refuse(_ cause: String, _ advice: String) -> MortiseError {
            MortiseError(.badInput, "\(entry.path.quoted) \(cause). Nothing was changed.", advice: advice)
        }
        let status = entry.status
        guard status.st_dev == device else { throw refuse("is another file system", "Unmount it first.") }
        guard depth <= Limits.folderDepth else {
            throw refuse(
                "lies more than \(Limits.folderDepth) directories deep", "Move it higher up, or pack it with tar.")
        }
        guard geteuid() == 0 || status.st_uid == geteuid() && groups.contains(status.st_gid) else {
            throw refuse(
                "has an owner or a group that you cannot give its copy", "Make it yours, or move it out first.")
        }
        let needed = entry.isDirectory ? S_IRUSR | S_IXUSR : entry.type == S_IFREG ? S_IRUSR : 0
        guard geteuid() == 0 || status.st_mode & needed == needed else {
            throw refuse("cannot be read", "Allow yourself to, with chmod, or move it out first.")
        }
        // While that is locked, its names and links would be copied as ciphertext.
        guard isEncrypted || mortise_is_encrypted(entry.parent.number, entry.name) != 1 else {
            throw refuse("is encrypted already", "Decrypt it, or move it out, first.")
        }
    }
}
