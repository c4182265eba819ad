import Glibc
import MortiseFolders
import MortiseSystem
import MortiseWire

/// The command's part in encrypting, opening and decrypting one directory. The agent keeps the key.
struct FolderClient {
    private static let reassurance = "Copying the files. If that is interrupted, run the same command again to finish."

    let line: Invocation
    let client: Client
    let directory: Directory

    init(_ line: Invocation, for command: String) throws {
        guard line.has(.home) == (line[optional: 0] == nil) else {
            throw Help.misuse(of: command, "`\(command)` takes either a DIR or --home USER.")
        }
        guard line.has(.home) || !line.has(.wait) else { throw Help.misuse(of: command, "--wait goes with --home.") }
        self.line = line
        client = Client(line)
        guard let user = line[.home] else {
            directory = try Directory(at: line[0])
            return
        }
        let home = try Self.home(of: user, waiting: line.has(.wait), asking: client)
        directory = try Directory(at: resolvedPath(home.path) ?? home.path)
        guard directory.owner == home.owner else {
            throw MortiseError(
                .badInput, "The home \(home.path.quoted) does not belong to \(user).",
                advice: "Give them one of their own.")
        }
    }

    private static func home(of user: String, waiting: Bool, asking client: Client) throws -> HomeDirectory {
        func find() throws -> HomeDirectory {
            try HomeDirectory(encoded: client.call(Request(.findHome, [.user: user])))
        }
        guard waiting else { return try find() }
        console.note("Waiting until \(user) has logged out.")
        var home: HomeDirectory?
        while home == nil {
            do { home = try find() } catch let error as MortiseError where error.code == .refused && geteuid() == 0 {
                Machine.pause(milliseconds: 1000)
            }
        }
        // The agent may not know of the session, and a program can outlive it.
        for second in 1... {
            guard let path = home.flatMap({ resolvedPath($0.path) }), let holders = OpenFiles.holders(of: path, upTo: 1)
            else { break }
            if second.isMultiple(of: 30) { console.note("Still waiting: \(holders).") }
            Machine.pause(milliseconds: 1000)
        }
        return try find()
    }

    func encrypt(movingFiles: Bool) throws {
        if directory.policy.identifier != nil, let move = try? FolderMove(.encrypting, directory),
            let old = move.leftover()
        {
            let folder = try directory.encryptedLocation()
            try callWithProof(request(.holdFolder, folder))
            try holding(folder, until: .confirmed) { try move.remove(old) }
            return noteLingeringBlocks()
        }
        if directory.policy.identifier != nil, try FolderMove(.decrypting, directory).abandon() {
            return console.note("\(directory.path) stays encrypted. The copy that a decryption had begun is removed.")
        }
        try directory.checkCanBeEncrypted()
        guard try !directory.isEmpty else {
            let (key, folder) = try makeKey()
            return try holding(folder, until: .confirmed) { try directory.descriptor.encrypt(with: key) }
        }
        guard movingFiles else {
            throw MortiseError(
                .badInput, "\(directory.path.quoted) is not empty.",
                advice: "To encrypt the files in it too, add `--move`.")
        }
        // What the agent would refuse anyway is refused before the files are looked at.
        try client.call(request(.createFolder, directory.location(forKey: []), with: .dryRun))
        let move = try FolderMove(.encrypting, directory)
        let plan = try move.plan()
        let (key, folder) = try makeKey()
        try holding(folder, until: .confirmed) {
            console.confirm(Self.reassurance)
            try move.remove(
                move.swapInCopy(by: plan, encryptedWith: key, progress: Progress("Encrypting", of: plan.bytes).advance))
        }
        noteLingeringBlocks()
        guard plan.filesLinkedOutside > 0 else { return }
        console.note(
            "\(plan.filesLinkedOutside.counting("file has", plural: "files have")) another name outside the folder, which stays unencrypted."
        )
    }

    func decrypt() throws {
        let move = try FolderMove(.decrypting, directory)
        let leftover = move.leftover()
        let folder =
            try leftover?.encryptionPolicy().identifier.map(directory.location(forKey:))
            ?? directory.encryptedLocation()
        try callWithProof(request(.holdFolder, folder))
        do {
            let old = try leftover ?? copyOut(by: move)
            try move.remove(old) { try client.call(request(.releaseFolder, folder, with: .decrypted)) }
        } catch {
            _ = try? client.call(request(.releaseFolder, folder))
            throw error
        }
        console.note("\(directory.path) is an ordinary directory now. Its key stays in the vault.")
    }

    func unlock() throws {
        let request = request(.openFolder, try directory.encryptedLocation())
        let key: FolderKey
        do { key = try FolderKey(encoded: client.callUnlocked(request)) } catch let error as MortiseError
            where error.code == .unenrolled
        {
            throw MortiseError(
                .unenrolled, error.message, advice: "Run `mortise folder recover` on it, with the recovery key.")
        }
        // The agent may see the disk read-only. If it really is, `doctor` says that the seal is old.
        try? directory.descriptor.store(seal: key.seal)
        console.note("\(directory.path) is unlocked.")
    }

    /// Root asks on behalf of the directory's owner.
    func request(_ operation: Request.Operation, _ folder: FolderLocation, with flag: Request.Argument? = nil)
        -> Request
    {
        var request = Request(operation, [.owner: String(directory.owner)])
        request.add(.folder, folder.encoded)
        if let flag { request.set(flag, if: true) }
        return request
    }

    /// With `--wait` a typo gets another try, since `setup` runs this on a console that has no shell to repeat it in.
    @discardableResult
    private func callWithProof(_ request: Request) throws -> Secret {
        let answers = client.answers
        let asksAgain = line.has(.wait) && answers.areTyped(at: .existing)
        while true {
            let answeredBefore = answers.answeredCount
            do { return try client.call(request) } catch let error as MortiseError
                where asksAgain && [.wrongSecret, .wait].contains(error.code)
            {
                console.note(error.message)
            }
            // A delay, or a factor that asks nothing, would fail again at once. Hidden, in case a password is typed.
            if answers.answeredCount == answeredBefore {
                _ = try answers.answer(Prompt("Press Enter to try again", isSecret: true), at: .existing, watching: nil)
            }
        }
    }

    private func makeKey() throws -> (FolderKey, FolderLocation) {
        let key = try FolderKey(encoded: callWithProof(request(.createFolder, directory.location(forKey: []))))
        return (key, try directory.location(forKey: key.identifier))
    }

    private func copyOut(by move: FolderMove) throws -> Descriptor {
        let plan = try move.plan()
        console.confirm(Self.reassurance)
        return try move.swapInCopy(
            by: plan, encryptedWith: nil, progress: Progress("Decrypting", of: plan.bytes).advance)
    }

    /// Runs `work` while the agent holds the folder's key in the kernel for this process, and then ends that.
    private func holding(_ folder: FolderLocation, until outcome: Request.Argument, _ work: () throws -> Void) throws {
        do { try work() } catch {
            _ = try? client.call(request(.releaseFolder, folder))
            throw error
        }
        // The kernel counts an open directory as a file in use, and could not lock the folder.
        try directory.descriptor.redirect(to: "/")
        try client.call(request(.releaseFolder, folder, with: outcome))
        let opener = line[.home].map { "\($0)'s logins open it, and the last logout locks it" }
        console.note("\(directory.path) is encrypted. \(opener ?? "It is open whenever the vault is unlocked").")
    }

    private func noteLingeringBlocks() {
        console.note(
            "The old, unencrypted blocks may linger on the disk, and in its snapshots and backups, until they are overwritten."
        )
    }
}

extension Descriptor {
    /// Lets go of the file while others may still refer to this object.
    fileprivate func redirect(to path: String) throws {
        let other = try Descriptor(path: path)
        try systemCall("close \(name)") { dup2(other.number, number) }
        extendLifetime(other)
    }
}
