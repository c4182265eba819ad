import Glibc
import MortiseSystem
import MortiseWire

/// The process's one console. Unchecked because the command has one thread.
///
/// It looks for `--json` before the arguments are parsed, so that a usage error is reported in JSON too. That includes an
/// argument that is not UTF-8, which `commandLineWords` refuses.
nonisolated(unsafe) let console = Console(
    isJSON: CommandLine.arguments.dropFirst().prefix { $0 != "--" }.contains(Option.json.name))

/// All output: data to standard output, everything else to standard error, and with `--json` exactly one document.
final class Console {
    let isJSON: Bool
    /// Whether the person has been given a new recovery key, which the agent may then have committed.
    var hasHandedOver = false
    private var isDocumentOpen = false
    private var members: [(String, JSON)] = []
    private var hasDocument = false

    init(isJSON: Bool) { self.isJSON = isJSON }

    /// Tells the person something, on standard error.
    func note(_ text: String) { try? Descriptor.standardError.write(text.inert + "\n") }

    /// Reports success, but only at a terminal, where silence would leave the person in doubt.
    func confirm(_ text: String) { if Descriptor.standardError.isTerminal { note(text) } }

    /// Adds to the JSON document.
    func add(_ members: KeyValuePairs<String, JSON>) { self.members += members.map { ($0, $1) } }

    /// Prints a result in whichever form was asked for.
    func show(_ text: @autoclosure () -> String, json members: KeyValuePairs<String, JSON>) throws {
        if isJSON { add(members) } else { try Descriptor.standardOutput.write(text()) }
    }

    /// Prints stored data. A pipe gets the exact bytes; a terminal gets whole lines, with control characters escaped.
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

    /// Prints a key that the person must keep. With `--json` it opens the document, which `finish` closes.
    func printKey(_ key: Secret) throws {
        let previous = signal(SIGPIPE, SIG_IGN)
        defer { signal(SIGPIPE, previous) }
        try Descriptor.standardOutput.write(isJSON ? openDocument(with: key) : key.inert())
        isDocumentOpen = isJSON
        if !isJSON { try Descriptor.standardOutput.write("\n") }
    }

    func finish() throws {
        guard isJSON, !hasDocument else { return }
        Interruption.setLastOutput(nil)
        try Descriptor.standardOutput.write(
            isDocumentOpen ? closeDocument(with: members) : JSON.object(members).text + "\n")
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

    /// The key must be printed before the request's outcome is known, so the document is left open for the outcome.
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
