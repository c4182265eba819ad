import Glibc
import MortiseSystem
import MortiseWire

/// Where a new recovery key goes: to the file that `--recovery-file` names, or else to standard output.
///
/// The agent commits only after the key has been written out.
struct RecoveryKeyOutput {
    private static let typedBackSymbols = 8
    private static let typedBackTries = 3

    private let path: String?
    /// Whether a person is answering the prompts, where a script would use secret files.
    private let isAttended: Bool

    init(_ line: Invocation) {
        path = line[.recoveryFile].flatMap { $0 == "-" ? nil : $0 }
        isAttended = !line.has(.secretFile) && !line.has(.newSecretFile)
    }

    /// Whether the key would be thrown away without anyone having asked for that.
    var isDiscarded: Bool { path == nil && (try? Descriptor.standardOutput.status().isNullDevice) == true }

    /// Throws if the file cannot be created. Call it before the first prompt.
    func checkFile() throws {
        guard let path, !isNullDevice(path) else { return }
        var status = stat()
        guard lstat(path, &status) != 0 else { throw unusable(SystemError(code: EEXIST, action: "create \(path)")) }
        guard !path.isEmpty, access(Files.parent(of: path), W_OK | X_OK) == 0 else {
            throw unusable(SystemError(code: errno, action: "create \(path)"))
        }
    }

    /// Whether the key would go to an empty file. A shell's `>` empties its file even if the command then fails.
    var isOutputEmptied: Bool {
        guard path == nil, let output = try? Descriptor.standardOutput.status() else { return false }
        return output.isRegularFile && output.st_size == 0
    }

    func noteIfEmptied() {
        guard isOutputEmptied else { return }
        console.note(
            "If the output's file held your recovery key, the shell has just emptied it. "
                + "Make a new key with `mortise factor add recovery --recovery-file FILE`, and then a new backup.")
    }

    func write(_ key: Secret, named name: String, watching agent: Descriptor) throws {
        guard !isDiscarded else { throw MortiseError.recoveryKeyDiscarded }
        let isShown = path == nil && Descriptor.standardOutput.isTerminal && !console.isJSON
        if isShown { try? Descriptor.standardError.write("\n\(name.inert):\n\n    ") }
        do {
            if let path { try save(key, at: path) } else { try print(key) }
        } catch let error as SystemError {
            throw MortiseError(
                .failed, "\(error) Nothing was changed.", advice: "Send the output where the key can be kept.")
        }
        if isShown { console.note("") }
        console.note(
            "Keep this \(name.lowercased()) away from this machine. It opens the vault by itself, and is shown only once."
        )
        if isShown, isAttended, let terminal = Terminal() { try requireTypedBack(key, at: terminal, watching: agent) }
        console.hasHandedOver = true
    }

    private func print(_ key: Secret) throws {
        try Descriptor.standardOutput.makePrivateIfRegular()
        try console.printKey(key)
        try Descriptor.standardOutput.syncIfStored()
    }

    private func save(_ key: Secret, at path: String) throws {
        if !isNullDevice(path) {
            let file: Descriptor
            do { file = try Descriptor(creating: path) } catch { throw unusable(error) }
            do {
                try file.write(key)
                try file.write("\n")
                try file.sync()
                try Files.syncFolder(holding: path)
            } catch {
                unlink(path)
                throw error
            }
        }
        console.add(["recoveryFile": .string(path)])
        console.note("The recovery key is written to \(path).")
    }

    private func requireTypedBack(_ key: Secret, at terminal: Terminal, watching agent: Descriptor) throws {
        let prompt = Prompt("Write it down, then type its last two groups from your copy", isSecret: false)
        do {
            for _ in 1...Self.typedBackTries {
                let typed = Self.symbols(in: try terminal.ask(prompt, watching: agent))
                let isRight = typed.withExposedBytes { typed in
                    Self.symbols(in: key).withExposedBytes { $0.suffix(typed.count).elementsEqual(typed) }
                }
                if isRight, typed.count >= Self.typedBackSymbols { return }
                console.note("That is not how the key ends. Check your copy.")
            }
            throw MortiseError(
                .badInput, "The recovery key was not typed back, so nothing was changed.",
                advice: "Run the command again. With `--recovery-file FILE` it writes the key to a file.")
        } catch {
            console.note("The key above was not taken into use, and opens nothing.")
            throw error
        }
    }

    /// The letters and digits, read as leniently as the recovery factor reads them.
    private static func symbols(in text: Secret) -> Secret {
        let lookAlikes = Dictionary(uniqueKeysWithValues: zip("OILU".utf8, "011V".utf8))
        return ByteWriter.secret { writer in
            text.withExposedBytes { bytes in
                for byte in bytes where isalnum(Int32(byte)) != 0 {
                    let upper = UInt8(toupper(Int32(byte)))
                    writer.u8(lookAlikes[upper] ?? upper)
                }
            }
        }
    }

    private func isNullDevice(_ path: String) -> Bool { (try? Files.status(of: path))?.isNullDevice == true }

    private func unusable(_ error: SystemError) -> MortiseError {
        MortiseError(
            .badInput, "\(error) Nothing was changed.",
            advice: "Give --recovery-file the name of a new file, in a folder that you can write to.")
    }
}
