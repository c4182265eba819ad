import CMortiseLinux
import Glibc
import MortiseCore
import MortiseWire
import Synchronization

/// One user's open ``View``s, and the journal of the folders that their temporary files are in.
///
/// The agent creates, owns and removes those folders. So when it runs as root, no user can plant a symbolic link in
/// them, and it never acts on a path that a client gave.
final class Views: Sendable {
    /// A view's share of the memory quota, and its folder if it has one. Both are released with this object.
    final class Reservation {
        private let views: Views
        private let name = "mortise-\([UInt8].random(count: 16).hex)"
        private var hasFolder = false

        init(among views: Views, size: Int) throws {
            self.views = views
            try views.enter(name, size: size)
        }

        deinit {
            if hasFolder { try? views.removeFolder(name) }
            views.leave(name)
        }

        func makeFolder() throws -> (path: String, isOnDisk: Bool) {
            let inMemory = views.parents.first { mortise_is_in_memory($0) && access($0, W_OK) == 0 }
            let path = "\(inMemory ?? "/tmp")/\(name)"
            // The journal is written first, so that a sweep can find every folder.
            let entry = "\(views.journal)/\(name)"
            try Files.makeFolder(views.journal)
            try systemCall("write \(entry)") { symlink(path, entry) }
            hasFolder = true
            try Files.syncFolder(holding: entry)
            try systemCall("create the folder \(path)") { mkdir(path, 0o700) }
            // The user must traverse the folder to reach their file, but need not list it.
            if views.owner != geteuid() { try systemCall("open up \(path)") { chmod(path, 0o711) } }
            return (path, inMemory == nil)
        }
    }

    /// The bytes that all users' views take together.
    private static let total = Mutex(0)
    private static let totalLimit = (Quotas.physicalMemoryMiB << 20) / Limits.viewShareOfAll
    private static let advice = "Close other viewers, or send the document down a pipe with `mortise doc get`."

    let owner: uid_t
    private let journal: String
    /// Where a folder may go, the best first.
    private let parents: [String]
    /// The user's quota in the system agent. Nil in a personal agent.
    private let quotaMiB: Int?
    private let sizes = Mutex<[String: Int]>([:])

    init(slot: String, owner: uid_t, settings: Settings) {
        self.owner = owner
        journal = Self.journal(of: slot, in: settings.layout)
        let own = settings.isSystem ? nil : environment("XDG_RUNTIME_DIR").flatMap { $0.hasPrefix("/") ? $0 : nil }
        parents = [own, "/dev/shm", "/tmp"].compactMap { $0 }
        quotaMiB = settings.quotaManager?.quotas.viewMiB
    }

    static func hasLeftovers(of slot: String, in layout: Layout) -> Bool {
        (try? Files.names(in: journal(of: slot, in: layout)))?.isEmpty == false
    }

    /// Empties and removes the files that a killed agent has left. It runs before the vault is first opened.
    func sweep() {
        // A folder that cannot be removed stays in the journal for next time, and must not block the vault.
        for name in (try? Files.names(in: journal)) ?? [] { try? removeFolder(name) }
    }

    /// Waits until the views that a lock has just ended are emptied. A viewer can delay the emptying of its own file,
    /// so the wait is bounded, and only a request for this same user may call this.
    func awaitEmptying() {
        let ended = sizes.withLock { Array($0.keys) }
        let deadline = Machine.uptime + .seconds(5)
        while sizes.withLock({ sizes in ended.contains { sizes[$0] != nil } }), Machine.uptime < deadline {
            Machine.pause(milliseconds: 1)
        }
    }

    private static func journal(of slot: String, in layout: Layout) -> String { "\(layout.state)/views/\(slot)" }

    private func enter(_ name: String, size: Int) throws {
        try sizes.withLock { sizes in
            let own = sizes.values.reduce(size, +)
            if let quotaMiB, own > quotaMiB << 20 {
                throw MortiseError(
                    .failed,
                    "Viewers' copies lie in memory, and yours would take more than their quota of \(quotaMiB) MiB.",
                    advice: "\(Self.advice) Or ask the administrator to raise quotas.viewMiB.")
            }
            try Self.total.withLock { total in
                // Other users' large views must not keep anyone from opening a small one.
                guard own <= Limits.smallViewBytes || total + size <= Self.totalLimit else {
                    let room = max(0, Self.totalLimit - total)
                    throw MortiseError(
                        .failed, "A viewer's copy lies in memory, and there is room for only \(room >> 20) MiB.",
                        advice: Self.advice)
                }
                total += size
            }
            sizes[name] = size
        }
    }

    private func leave(_ name: String) {
        let size = sizes.withLock { $0.removeValue(forKey: name) } ?? 0
        Self.total.withLock { $0 -= size }
    }

    private func removeFolder(_ name: String) throws {
        let entry = "\(journal)/\(name)"
        var target = [UInt8](repeating: 0, count: Int(PATH_MAX))
        let length = try systemCall("read \(entry)") { readlink(entry, &target, target.count) }
        let path = String(decoding: target[..<length], as: UTF8.self)
        // After a reboot anyone can create a folder of this name, so check that the agent still owns it.
        var folder = stat()
        if path.hasSuffix("/\(name)"), lstat(path, &folder) == 0, folder.st_mode & S_IFMT == S_IFDIR,
            folder.st_uid == geteuid()
        {
            // Removing a file would leave its contents readable by any process that has it open.
            for file in try Files.names(in: path) { Self.empty("\(path)/\(file)") }
            try Files.removeFolder(path)
        }
        try Files.remove(entry)
    }

    private static func empty(_ path: String) {
        var file = stat()
        guard lstat(path, &file) == 0, file.st_mode & S_IFMT == S_IFREG else { return }
        chmod(path, 0o600)
        try? Descriptor(path: path, flags: O_WRONLY | O_NOFOLLOW | O_NONBLOCK).empty()
    }
}
