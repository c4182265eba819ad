import MortiseBase
import MortiseWire

extension Command {
    static let backup = Command(
        synopsis: "backup [FILE]", summary: "Write or verify an encrypted backup, which the recovery key opens",
        options: [.into, .keep, .verify, .with, .secretFile],
        details: """
            It works while the vault is locked, and holds the records, the documents, their history and the policy. - is
            standard output. FILE is replaced only if it is an earlier backup of this vault, and only once the new one is
            complete. A backup that may hold something which the vault lacks is kept beside the new one. If the vault is
            damaged, the rest goes to FILE.partial, nothing is replaced or removed, and the exit status is 8.

            --into writes a dated backup if anything has changed, and keeps the newest \(BackupFolder.usualCount). To have
            that done daily, into ~/mortise-backups, run `\(enableBackupTimer)`.
            """,
        examples: [
            "mortise backup /media/stick/vault.backup", "mortise backup --into /media/stick/mortise --keep 30",
            "mortise backup --verify /media/stick/vault.backup",
        ]
    ) { line in
        let isVerifying = line.has(.verify)
        switch (line[optional: 0], line[.into]) {
        case (let path?, nil) where isVerifying && !line.has(.keep):
            try verifyBackup(at: path, for: line)
        case (let path?, nil) where !line.has(.keep) && !Option.proof.contains(where: line.has):
            try BackupFile(path: path, agent: BackupClient(client: Client(line))).write()
        case (nil, let path?) where !isVerifying && !Option.proof.contains(where: line.has):
            let count = try line.count(.keep).flatMap { Int($0) } ?? BackupFolder.usualCount
            try BackupFolder(path: path, agent: BackupClient(client: Client(line))).update(keeping: count)
        default:
            throw Help.misuse(
                of: "backup",
                "`backup` takes FILE, or --into DIR [--keep N], or --verify FILE [--with WAY] [--secret-file FILE].")
        }
    }

    private static func verifyBackup(at path: String, for line: Invocation) throws {
        guard path != "-" || line[.secretFile] != "-" else {
            throw MortiseError(.badInput, "Standard input cannot hold both the backup and the recovery key.")
        }
        let result = try Client(line).call(Request(.verifyBackup), input: .file(openInput(path)), progress: "Verifying")
        let summary = try BackupSummary(encoded: result)
        console.add(summary.counts)
        if let damage = summary.damage {
            throw MortiseError(.damaged, "\(damage.message) The rest is \(summary.contents).", remedy: damage.remedy)
        }
        try console.show("The backup is whole, and opens with this key. It has \(summary.contents).\n", json: [:])
    }
}
