import CMortiseLinux
import Glibc
import MortiseCore
import MortiseWire

/// The private folder in memory where `mortise edit` puts its file, and where an editor leaves its swap and backup files.
///
/// A process of its own makes and removes the folder, so that it goes even if the command is killed.
enum EditFolder {
    /// Sends the folder's path, and removes the folder once the command sends anything or hangs up.
    static func hold(for command: Channel) throws {
        let path: String
        do { path = try make() } catch { return try command.send(.failure(MortiseError(error))) }
        try? command.send(.data(Secret(copying: path.utf8)))
        _ = try? command.receive()
        try Files.removeFolder(path)
    }

    private static func make() throws -> String {
        let parents = [environment("XDG_RUNTIME_DIR"), "/dev/shm", "/tmp"].compactMap { $0 }
        guard
            let parent = parents.first(where: { $0.hasPrefix("/") && mortise_is_in_memory($0) && access($0, W_OK) == 0 }
            )
        else {
            throw MortiseError(
                .failed, "There is no tmpfs here, so the editor's file would be on a disk.",
                advice: "Set XDG_RUNTIME_DIR to a folder on a tmpfs, or use `mortise put`.")
        }
        let path = "\(parent)/mortise-edit-\([UInt8].random(count: 16).hex)"
        try systemCall("create the folder \(path)") { mkdir(path, 0o700) }
        return path
    }
}
