import Glibc
import MortiseBase
import MortiseWire

/// All output: data to standard output, everything else to standard error, and with `--json` exactly one document.
final class Console {
    let isJSON: Bool
    private(set) var hasHandedOver = false
    private var members: [(String, JSON)] = []
    private var hasDocument = false

    init(isJSON: Bool) { self.isJSON = isJSON }

    /// Tells the person something, on standard error.
    func note(_ text: String) { try? Descriptor.standardError.write(text.inert + "\n") }

    /// Adds to the JSON document.
    func add(_ members: KeyValuePairs<String, JSON>) { self.members += members.map { ($0, $1) } }

    /// Prints a result in whichever form was asked for.
    func show(_ text: @autoclosure () -> String, json members: KeyValuePairs<String, JSON>) throws {
        if isJSON { add(members) } else { try Descriptor.standardOutput.write(text()) }
    }

    /// Prints users' data: exactly into a pipe, and to a terminal as whole lines that cannot steer it.
    func show(_ data: Secret) throws {
        guard Descriptor.standardOutput.isTerminal else { return try Descriptor.standardOutput.write(data) }
        try Descriptor.standardOutput.write(data.inert(keeping: ["\n", "\t"]))
        if data.withExposedBytes({ $0.last ?? 10 != 10 }) { try Descriptor.standardOutput.write("\n") }
    }

    /// Prints a result that is a JSON document already.
    func showDocument(_ part: Secret) throws {
        hasDocument = true
        try Descriptor.standardOutput.write(part)
    }

    /// Writes out a key that the person must keep. The agent commits only after this has succeeded.
    func handOver(_ secret: Secret, named name: String) throws {
        let output = Descriptor.standardOutput
        let isShown = output.isTerminal && !isJSON
        let previous = signal(SIGPIPE, SIG_IGN)
        defer { signal(SIGPIPE, previous) }
        if isShown { try? Descriptor.standardError.write("\n\(name.inert):\n\n    ") }
        do {
            try output.write(isJSON ? openDocument(with: secret) : secret.inert())
            hasHandedOver = true
            if !isJSON { try output.write("\n") }
            try output.syncIfStored()
        } catch {
            throw MortiseError(
                .failed, "\(error) Nothing was changed.", remedy: .advice("Send the output where the key can be kept."))
        }
        if isShown { note("") }
        note(
            "Keep this \(name.lowercased()) away from this machine. It opens the vault by itself, and is shown only once."
        )
    }

    func finish() throws {
        guard isJSON, !hasDocument else { return }
        Interruption.setLastOutput(nil)
        try Descriptor.standardOutput.write(
            hasHandedOver ? closeDocument(with: members) : JSON.object(members).text + "\n")
    }

    func fail(_ error: MortiseError) {
        if isJSON {
            add(["error": error.json])
            if !hasDocument, (try? finish()) != nil { return }
        }
        note("mortise: \(error.message)")
        note(error.hint)
        if hasHandedOver {
            note("Keep any earlier key too, until `mortise unlock --with recovery` shows which one works.")
        }
    }

    /// The key cannot wait for the outcome, so the document is left open for it.
    private func openDocument(with key: Secret) -> Secret {
        Interruption.setLastOutput(closeDocument(with: [("error", Interruption.error.json)]))
        return ByteWriter.secret { writer in
            writer.append("{\"recoveryKey\": ")
            JSON.secret(key).write(to: &writer)
        }
    }

    private func closeDocument(with members: [(String, JSON)]) -> String {
        members.map { ", \(JSON.string($0).text): \($1.text)" }.joined() + "}\n"
    }
}
