import Glibc
import MortiseSystem
import MortiseWire

/// A new backup under a hidden temporary name. It is removed unless it is moved to its final name.
final class BackupDraft {
    private static let prefix = ".mortise-"
    private static let abandonedAfterSeconds = 86400

    private let folder: String
    private var file: Descriptor?
    private var size = 0

    init(in folder: String) { self.folder = folder }

    deinit { Interruption.removeUnfinishedFile() }

    /// Removes the drafts that a kill or a power cut has left.
    static func removeAbandoned(in folder: String) throws {
        for name in try Files.names(in: folder) where name.hasPrefix(prefix) {
            let path = "\(folder)/\(name)"
            guard let status = try? Files.status(of: path), status.isRegularFile,
                status.st_mtim.tv_sec < time(nil) - abandonedAfterSeconds,
                (try? BackupClient.start(ofFileAt: path))?.starts(with: BackupOrigin.signature) == true
            else { continue }
            try Files.remove(path)
        }
    }

    func write(_ bytes: Secret) throws {
        try opened().write(bytes)
        // Start writing to the disk early, so that the final sync is short. A failure shows in that sync.
        if (size + bytes.count) >> 21 > size >> 21 { try? opened().startSavingWholeMiB() }
        size += bytes.count
    }

    func sync() throws { try opened().sync() }

    func move(to path: String) throws {
        try Files.rename(opened().name, to: path)
        Interruption.setUnfinishedFile(nil)
    }

    /// The file is created only once the agent has sent something to put in it.
    private func opened() throws -> Descriptor {
        if let file { return file }
        let path = "\(folder)/\(Self.prefix)\(String(UInt64.random(in: 0...(.max)), radix: 36))"
        let number: Int32
        do {
            number = try systemCall("write to \(folder)") { open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600) }
        } catch {
            throw MortiseError(unwritableBackup: error)
        }
        Interruption.setUnfinishedFile(path)
        let created = Descriptor(number, name: path)
        file = created
        return created
    }
}

extension MortiseError {
    init(unwritableBackup error: SystemError) {
        self.init(
            error.isDiskFull ? .failed : .badInput, "\(error)",
            advice: "Name a place that you can write to. If it is on another disk, check that that is mounted.")
    }
}
