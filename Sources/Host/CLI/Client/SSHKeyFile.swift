import Glibc
import MortiseSystem
import MortiseWire

/// A private key's file, which `ssh-keygen` has read and freed of its passphrase, in memory.
struct SSHKeyFile {
    let privateKey: Secret
    /// As a line of `authorized_keys`.
    let publicKey: Secret

    var publicWords: [String] { Self.words(in: publicKey) }

    init(at path: String, answers: Answers) throws {
        let saved: Secret
        do { saved = try openInput(path).read(upTo: Limits.sshKeyBytes + 1) } catch let error as SystemError {
            throw MortiseError(unreadable: error)
        }
        // OpenSSH takes neither another system's line endings nor a last line without one, as pasting leaves them.
        let lines = ByteWriter.secret { writer in
            saved.savedText.withExposedBytes { text in
                for line in text.split(omittingEmptySubsequences: false, whereSeparator: { $0 == .lineFeed }) {
                    writer.append(
                        Secret(
                            copying: line.drop(while: \.isWhitespace).reversed().drop(while: \.isWhitespace).reversed())
                    )
                    writer.u8(.lineFeed)
                }
            }
        }
        let trimmed = lines.withExposedBytes { Secret(copying: $0.drop(while: \.isWhitespace)) }
        guard saved.count <= Limits.sshKeyBytes, trimmed.withExposedBytes({ $0.starts(with: "-----BEGIN ".utf8) })
        else {
            throw Self.notAKey(path)
        }
        let file = try Descriptor(inMemoryHolding: trimmed)
        let removal = ["-q", "-p", "-N", ""]
        var result = try Self.keygen(removal + ["-P", ""], on: file)
        if result.status != 0, Self.words(in: result.output).contains("passphrase") {
            defer { withExtendedLifetime(answers) { Interruption.restoreTerminal() } }
            let passphrase = try answers.answer(Prompt("Passphrase of \(path.inert)"), at: .existing, watching: nil)
            result = try Self.keygen(removal, on: file, answering: passphrase)
            guard result.status == 0 else {
                throw MortiseError(.wrongSecret, "That is not the passphrase of \(path.quoted).", remedy: .retry)
            }
        }
        let derived = try Self.keygen(["-y"], on: file)
        guard result.status == 0, derived.status == 0 else { throw Self.notAKey(path) }
        publicKey = derived.output
        privateKey = try file.reopenedForReading().read(upTo: 2 * Limits.sshKeyBytes)
    }

    static func words(in text: Secret) -> [String] {
        text.withExposedBytes { $0.split(whereSeparator: \.isWhitespace).map { String(decoding: $0, as: UTF8.self) } }
    }

    /// With no terminal, `ssh-keygen` reads a passphrase from its standard input.
    private static func keygen(
        _ words: [String], on file: Descriptor, answering passphrase: Secret = Secret(copying: [])
    )
        throws -> (output: Secret, status: Int32)
    {
        var child = ChildProcess(
            words: ["ssh-keygen"] + words + ["-f", "/proc/self/fd/\(file.number)"], inherited: file)
        child.variables = [("SSH_ASKPASS_REQUIRE", Secret(copying: "never".utf8))]
        child.input = try Descriptor(inMemoryHolding: passphrase)
        child.capturesErrors = true
        child.hasTerminal = false
        do { return try child.output(upTo: Limits.sshKeyBytes) } catch {
            throw MortiseError(.unavailable, "\(error)", advice: "Install the package openssh-client.")
        }
    }

    private static func notAKey(_ path: String) -> MortiseError {
        MortiseError(
            .badInput, "\(path.quoted) is not a private key that OpenSSH can read.",
            advice: "Name the file without .pub. Convert one of PuTTY's with `puttygen -O private-openssh`.")
    }
}
