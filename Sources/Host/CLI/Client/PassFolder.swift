import Glibc
import MortiseSystem
import MortiseWire

/// The folder of a `pass` or gopass store. It decrypts one entry at a time, as the agent pulls an import's input.
///
/// The user's own gpg decrypts into a pipe. The command runs gpg, since the agent is not in the user's session.
final class PassFolder {
    private static let suffix = ".gpg"
    /// What pass, gopass and git keep in a store beside its entries.
    private static let ownFolders = [".git", ".extensions", ".public-keys", ".gpg-keys"]

    private let root: String
    /// The entries' names, in the order in which they are imported.
    private var names: [String] = []
    /// Files and hidden folders that are not entries.
    private(set) var leftOut: [String] = []
    private var decrypted = 0
    private var unsent = Secret(copying: [])

    init(at path: String) throws {
        root = path
        do {
            try checkIsStore()
            try collect(in: "", below: [])
        } catch let error as SystemError {
            throw MortiseError(unreadable: error)
        }
        guard !names.isEmpty else {
            throw MortiseError(unimportable: "The store has no entries.", "Check that it is the right folder.")
        }
    }

    /// The next part of the import's input, which is empty at the end.
    func nextPart() throws -> Secret {
        if unsent.count == 0, decrypted < names.count {
            let name = names[decrypted]
            let contents = try decrypt(name)
            decrypted += 1
            unsent = ByteWriter.secret { writer in
                writer.text(name)
                writer.secret(contents)
            }
        }
        return unsent.removeChunk()
    }

    /// A store names its keys in `.gpg-id`. For a part of a store, that file is in a folder above.
    private func checkIsStore() throws {
        var folder = root
        while try !Files.exists(folder + "/.gpg-id") {
            if try Files.exists(folder + "/.age-recipients") {
                throw MortiseError(
                    unimportable: "The folder is a store that is encrypted with age, and only gpg's are read.",
                    "Convert it first, with `gopass convert --crypto gpgcli`.")
            }
            guard try Files.status(of: folder)?.identity != Files.status(of: folder + "/..")?.identity else {
                throw MortiseError(
                    unimportable: "The folder is not a pass or gopass store: it has no file .gpg-id.",
                    "Name the store, such as ~/.password-store, or an exported file.")
            }
            folder += "/.."
        }
    }

    /// Follows symbolic links, as pass does, but not into a folder that it is already in.
    private func collect(in folder: String, below ancestors: [[UInt]]) throws {
        guard let identity = try Files.status(of: "\(root)/\(folder)")?.identity, !ancestors.contains(identity) else {
            return
        }
        for name in try Files.names(in: "\(root)/\(folder)").sorted() where !Self.ownFolders.contains(name) {
            let path = folder + name
            let kind = try Files.status(of: "\(root)/\(path)").map { $0.st_mode & S_IFMT }
            if kind == S_IFDIR, !name.hasPrefix(".") {
                try collect(in: path + "/", below: ancestors + [identity])
            } else if kind == S_IFREG, name.hasSuffix(Self.suffix), name != Self.suffix {
                names.append(String(path.dropLast(Self.suffix.count)))
            } else if kind == S_IFDIR || !name.hasPrefix(".") {
                leftOut.append(path)
            }
        }
    }

    private func decrypt(_ name: String) throws -> Secret {
        let options = environment("PASSWORD_STORE_GPG_OPTS")?.split(whereSeparator: \.isWhitespace).map(String.init)
        // With --output, no setting in gpg.conf can send the plaintext to a file.
        var gpg = ChildProcess(
            words: ["gpg"] + (options ?? []) + ["--quiet", "--batch", "--no-use-embedded-filename", "--output", "-"]
                + ["--decrypt", "--", "\(root)/\(name)\(Self.suffix)"])
        // Without GPG_TTY, gpg cannot ask for a passphrase at this terminal.
        if environment("GPG_TTY") == nil, let terminal = ttyname(STDIN_FILENO) ?? ttyname(STDERR_FILENO) {
            gpg.variables = [("GPG_TTY", Secret(copying: String(cString: terminal).utf8))]
        }
        let contents: Secret
        let status: Int32
        do { (contents, status) = try gpg.output(upTo: Limits.fieldBytes + 1) } catch {
            throw MortiseError(.unavailable, "\(error) Nothing was imported.", advice: "Check that gnupg is installed.")
        }
        guard contents.count <= Limits.fieldBytes else {
            throw MortiseError(
                unimportable: "The entry \(name.quoted) is larger than \(Limits.fieldBytes >> 20) MiB.",
                "Move it out of the store, and keep it with `mortise doc put`.")
        }
        guard status == 0 else {
            throw MortiseError(
                unimportable: "gpg could not decrypt the entry \(name.quoted).",
                "Check that `pass show` can. If a part of the store is not for your key, import the other folders.")
        }
        return contents
    }
}

extension stat {
    fileprivate var identity: [UInt] { [st_dev, st_ino] }
}
