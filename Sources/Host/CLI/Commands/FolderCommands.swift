import MortiseFolders
import MortiseSystem
import MortiseWire

extension Command {
    static let folders = [folderCreate, folderList, folderUnlock, folderRecover, folderDecrypt]

    static let folderCreate = Command(
        synopsis: "folder create [DIR]", summary: "Encrypt a directory, which then opens and locks with the vault",
        options: [.move, .home, .wait] + Option.proof,
        details: """
            It needs a proof, and ext4 or f2fs. The folder stays open through a screen lock. With --move the files are
            copied, so the disk needs room for them; if that is interrupted, nothing is lost, and the same command ends it.

            With --home, root encrypts a whole home, files and all, and its user gives the proof. Their logins then open
            it, and their last logout locks it. That takes the system agent and the PAM module.
            """,
        examples: [
            "mortise folder create ~/Private", "mortise folder create ~/Taxes --move",
            "sudo mortise folder create --home alice",
        ]
    ) { line in
        try FolderClient(line, for: "folder create").encrypt(movingFiles: line.has(.move) || line.has(.home))
    }

    static let folderList = Command(
        synopsis: "folder ls", summary: "List the encrypted folders, with what the kernel says of each",
        details: "A folder is unlocked, locked, busy (files that were open can still be read) or absent.",
        examples: ["mortise folder ls"]
    ) { line in
        let folders = try [FolderStatus](encoded: Client(line).collect(Request(.listFolders), offeringUnlock: false))
        let items = folders.map { JSON(["path": .string($0.path), "state": .string($0.state.rawValue)]) }
        try console.show(Table.text(folders.map { [$0.state.rawValue, $0.path] }), json: ["folders": .array(items)])
        for folder in folders {
            for direction in FolderMove.Direction.allCases
            where (try? Files.exists(FolderMove.sparePath(for: direction, folder.path))) == true {
                let command = direction == .encrypting ? "create --move" : "decrypt"
                console.note(
                    "A move of \(folder.path.quoted) has not ended, and files lie unencrypted beside it. "
                        + "If it was interrupted, run `mortise folder \(command)` on it again.")
            }
        }
    }

    static let folderUnlock = Command(
        synopsis: "folder unlock DIR", summary: "Open a folder that was mounted or moved since the vault was unlocked",
        examples: ["mortise folder unlock /media/stick/Private"]
    ) { try FolderClient($0, for: "folder unlock").unlock() }

    static let folderRecover = Command(
        synopsis: "folder recover DIR", summary: "Open a folder with the recovery key, even with no vault",
        options: [.secretFile, .keyFile, .newSecretFile, .policy, .softwareKey],
        details: """
            An unlocked vault takes the folder in. A home holds a backup of the vault: where there is no vault, this offers
            to restore it, and with --new-secret-file does so unasked.
            """,
        examples: [
            "mortise folder recover ~", "mortise folder recover /mnt/old/Private --secret-file recovery-key.txt",
        ]
    ) { try FolderClient($0, for: "folder recover").recover() }

    static let folderDecrypt = Command(
        synopsis: "folder decrypt [DIR]", summary: "Make an encrypted folder an ordinary directory again",
        options: [.home, .wait] + Option.proof,
        details: """
            It needs a proof, and room for a copy of the files. The key stays in the vault, since whatever was taken out of
            the folder with `mv` is still encrypted with it.
            """,
        examples: ["mortise folder decrypt ~/Private", "sudo mortise folder decrypt --home alice"]
    ) { try FolderClient($0, for: "folder decrypt").decrypt() }

    /// Throws if `lock` has left any folder readable.
    static func checkLocked(_ open: [FolderStatus]) throws {
        guard !open.isEmpty else { return }
        let causes = open.map { folder in
            guard folder.state == .busy else {
                return "\(folder.path.quoted) is still open: another user has added its key."
            }
            let holders = OpenFiles.holders(of: folder.path) ?? "a mount, or another user's process, holds it"
            return "\(folder.path.quoted) is busy: \(holders)."
        }
        throw MortiseError(
            .failed, "The vault is locked, but not every folder. " + causes.joined(separator: " "),
            advice: "Close those. The folder then locks by itself, and `mortise lock` does it at once.")
    }
}
