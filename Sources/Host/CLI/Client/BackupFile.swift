import Glibc
import MortiseBase
import MortiseWire

/// Where a backup is written. A file that is there is replaced only by a whole, newer backup of the same vault.
final class BackupFile {
    private let destination: String
    /// False for a pipe or a device, which is written directly.
    private let isReplaced: Bool
    private var file: Descriptor?

    init(path: String, console: Console) throws {
        destination = resolvedPath(path) ?? path
        guard path != "-" else {
            guard !console.isJSON, !Descriptor.standardOutput.isTerminal else {
                throw MortiseError(
                    .badInput, "A backup is binary, and suits neither a terminal nor --json.",
                    remedy: .advice("Name a file, or send it down a pipe."))
            }
            (isReplaced, file) = (false, .standardOutput)
            return
        }
        isReplaced = try Files.status(of: destination).map { $0.st_mode & S_IFMT == S_IFREG } ?? true
    }

    deinit { Interruption.removeUnfinishedFile() }

    func write(_ bytes: Secret) throws {
        let file = try self.file ?? create(startingWith: bytes)
        self.file = file
        try file.write(bytes)
    }

    /// Puts it in place, and returns its path. One that lacks damaged records goes beside a backup that may have them.
    func finish(isPartial: Bool) throws -> String {
        try file?.syncIfStored()
        guard let file, isReplaced else { return destination }
        let path = try isPartial && Files.size(of: destination) ?? 0 > 0 ? destination + ".partial" : destination
        try Files.rename(file.name, to: path)
        Interruption.setUnfinishedFile(nil)
        return path
    }

    private func create(startingWith start: Secret) throws -> Descriptor {
        if isReplaced { try checkReplaceable(byBackupStartingWith: start) }
        do throws(SystemError) {
            guard isReplaced else { return try Descriptor(path: destination, flags: O_WRONLY) }
            let path = "\(Files.parent(of: destination))/.mortise-\(String(UInt64.random(in: 0...(.max)), radix: 36))"
            let number = try systemCall("write \(destination)") {
                open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
            }
            Interruption.setUnfinishedFile(path)
            return Descriptor(number, name: path)
        } catch {
            throw MortiseError(
                error.isDiskFull ? .failed : .badInput, "\(error)",
                remedy: .advice("Name a file in a folder that you can write to."))
        }
    }

    private func checkReplaceable(byBackupStartingWith start: Secret) throws {
        guard let existing = try Files.read(destination, upTo: BackupOrigin.length), existing.count > 0 else { return }
        let origin = owner(of: existing)
        if let origin, let own = owner(of: start), origin.vaultID == own.vaultID || origin.salt == own.salt { return }
        throw MortiseError(
            .badInput,
            "\(destination) is \(origin == nil ? "not a Mortise backup" : "another vault's backup"), so it was left as it is.",
            remedy: .advice("Name another file, or remove that one yourself."))
    }
}

/// The vault ID and the recovery key's salt, with which a backup starts.
private func owner(of start: Secret) -> (vaultID: [UInt8], salt: [UInt8])? {
    guard start.withExposedBytes({ $0.starts(with: BackupOrigin.signature) }) else { return nil }
    var reader = ByteReader(start.withExposedBytes { Secret(copying: $0.dropFirst(BackupOrigin.signature.count + 8)) })
    return try? (reader.bytes(), reader.bytes())
}
