import Glibc
import MortiseSystem
import MortiseWire

extension FolderClient {
    func recover() throws {
        var request = request(.recoverFolder, try directory.encryptedLocation())
        request.add(.seal, Secret(copying: directory.descriptor.seal))
        if let path = line[.keyFile] { request.add(.key, try Self.readKey(at: path)) }
        client.answers.repeatsAnswer = true
        let outcome = try FolderRecovery(encoded: client.call(request))
        console.note("\(directory.path) is unlocked.")

        let backup = "\(directory.path)/\(homeBackupName)"
        let hasBackup = try Files.exists(backup)
        console.add(["backup": JSON(hasBackup ? backup : nil), "takenIn": .bool(outcome == .takenIn)])
        switch outcome {
        case .takenIn:
            console.note("It opens with this vault from now on, and with this vault's recovery key.")
            guard hasBackup else { return }
            console.note("It holds a backup, \(backup). One of another vault is kept, with .kept-N added to its name.")
        case .holdsVault:
            console.note(
                "It stays open until the machine restarts. A personal agent's files lie in it, so it cannot open with that "
                    + "agent's vault. Have root run `systemctl enable --now mortised`, and then run this again.")
        case .opened:
            let isOwn = directory.owner == geteuid()
            if hasBackup, isOwn, try client.status().state == .unenrolled, try wantsRestore() {
                return try restore(backup)
            }
            console.note("It stays open until `mortise lock`. For a vault to open it, unlock that and run this again.")
            guard hasBackup else { return }
            console.note("It holds a backup of its vault, which its owner restores with `mortise restore \(backup)`.")
        }
    }

    private func wantsRestore() throws -> Bool {
        guard !line.has(.newSecretFile) else { return true }
        guard let terminal = Terminal() else { return false }
        defer { Interruption.restoreTerminal() }
        let prompt = Prompt("It holds a backup of your vault. Restore that now? [Y/n]", isSecret: false)
        return try terminal.ask(prompt, watching: nil).withExposedBytes { $0.first?.lowercased ?? UInt8(ascii: "y") }
            == UInt8(ascii: "y")
    }

    private func restore(_ backup: String) throws {
        try Command.restoreVault(from: backup, by: client, for: line)
        console.note("For a login to open this home, the vault's password must be the login's.")
    }

    /// Takes the 32 bytes, or their digits as a terminal shows them.
    private static func readKey(at path: String) throws -> Secret {
        let contents = try openInput(path).read(upTo: 256)
        if contents.count == 32 { return contents }
        let digits = contents.savedText.withExposedBytes { Secret(copying: $0.lazy.filter { !$0.isWhitespace }) }
        let key = Secret(capacity: 32) { key in
            digits.withExposedBytes { digits in
                guard digits.count == 64 else { return 0 }
                for index in key.indices {
                    guard let high = Character(Unicode.Scalar(digits[2 * index])).hexDigitValue,
                        let low = Character(Unicode.Scalar(digits[2 * index + 1])).hexDigitValue
                    else { return 0 }
                    key[index] = UInt8(high << 4 | low)
                }
                return key.count
            }
        }
        guard key.count == 32 else {
            throw MortiseError(
                .badInput, "\(path) holds neither 32 bytes nor 64 hexadecimal digits.",
                advice: "Give what `mortise-authority named-key get` printed. A recovery key goes to --secret-file.")
        }
        return key
    }
}
