import Glibc
import MortiseSystem
import MortiseWire

/// `backup FILE`. A file that is there is replaced only by a whole backup of a vault that descends from it.
struct BackupFile {
    let path: String
    let agent: BackupClient

    func write() throws {
        let summary = try openStream().map(send(to:)) ?? replace(resolvedPath(path) ?? path)
        console.note(
            "The backup is written, with \(summary.contents). It opens with the present recovery key, or a spare way of the policy."
        )
        console.add(summary.counts)
    }

    /// Opens the destination if it is a pipe or a device, which is written directly. Nil for a regular file.
    private func openStream() throws -> Descriptor? {
        guard path != "-" else {
            guard console.isJSON || Descriptor.standardOutput.isTerminal else { return .standardOutput }
            throw MortiseError(
                .badInput, "A backup is binary, and suits neither a terminal nor --json.",
                advice: "Name a file, or send it down a pipe.")
        }
        guard let status = try Files.status(of: path), !status.isRegularFile else { return nil }
        guard status.st_mode & S_IFMT != S_IFDIR else {
            throw MortiseError(
                .badInput, "\(path) is a folder.", advice: "Name a file, or use `mortise backup --into DIR`.")
        }
        do { return try Descriptor(path: path, flags: O_WRONLY) } catch { throw MortiseError(unwritableBackup: error) }
    }

    private func send(to stream: Descriptor) throws -> BackupSummary {
        let (summary, start) = try agent.backUp { try stream.write($0) }
        try stream.syncIfStored()
        try summary.checkWhole(at: stream.name)
        if try !stream.status().isNullDevice { agent.record(backupStartingWith: start) }
        return summary
    }

    private func replace(_ destination: String) throws -> BackupSummary {
        // Checked first: the vault only moves forward, so the new backup descends from whatever the vault does now.
        let replaceable = try BackupClient.start(ofFileAt: destination).flatMap { try isReplaceable($0) ? $0 : nil }
        let draft = BackupDraft(in: Files.parent(of: destination))
        let (summary, start) = try agent.backUp(to: draft.write)
        try draft.sync()
        let target = summary.damage == nil ? destination : destination + ".partial"
        // The target is read again, since another command may have written it meanwhile.
        if let found = try BackupClient.start(ofFileAt: target), found != replaceable || summary.damage != nil {
            try setAside(target)
        }
        try draft.move(to: target)
        try summary.checkWhole(at: target)
        agent.record(backupStartingWith: start)
        return summary
    }

    /// Throws for a file that is no backup of this vault at all.
    private func isReplaceable(_ start: [UInt8]) throws -> Bool {
        switch try agent.relation(toBackupStartingWith: start) {
        case .current, .ancestor: return true
        case .diverged: return false
        case let other:
            let what = other == .otherVault ? "another vault's backup" : "not a Mortise backup"
            throw MortiseError(
                .badInput, "\(path) is \(what), so it was left as it is.",
                advice: "Name another file, or remove that one yourself.")
        }
    }

    private func setAside(_ file: String) throws {
        var number = 1
        while try Files.exists("\(file).kept-\(number)") { number += 1 }
        let kept = "\(file).kept-\(number)"
        try Files.rename(file, to: kept)
        console.note("The backup that was there may hold something that this vault lacks, so it is kept as \(kept).")
        console.add(["kept": .string(kept)])
    }
}
