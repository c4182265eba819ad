import MortiseSystem
import MortiseWire

/// Answers prompts from a command's secret files, and where it has none at the terminal.
final class Answers {
    private var files: [Stage: SecretFile] = [:]
    private lazy var terminal = Terminal()

    /// With no files.
    init() {}

    init(_ line: Invocation) {
        files[.existing] = line[.secretFile].map(SecretFile.init)
        // Standard input can be read only once, so there the new secrets follow the existing ones.
        let isShared = line[.secretFile] == "-" && line[.newSecretFile] == "-"
        files[.new] = isShared ? files[.existing] : line[.newSecretFile].map(SecretFile.init)
    }

    /// Whether a person gives those of this stage.
    func areTyped(at stage: Stage) -> Bool { files[stage] == nil && terminal != nil }

    /// Takes the terminal for the prompts that follow. Returns whether another command was asking there first.
    func awaitTerminal() throws -> Bool { try terminal?.awaitTurn() ?? false }

    /// It gives up once `asker` speaks or goes away.
    func answer(_ prompt: Prompt, at stage: Stage, watching asker: Descriptor) throws -> Secret {
        let option = (stage == .new ? Option.newSecretFile : .secretFile).rawValue
        if let file = files[stage] {
            guard let answer = try file.nextLine(watching: asker) else {
                throw MortiseError(
                    .inputNeeded, "The file for \(option) has no line for \(prompt.text.quoted).",
                    remedy: .advice("Give one line for each prompt, strong factors first."))
            }
            return answer
        }
        guard let terminal else {
            throw MortiseError(
                .inputNeeded, "There is no terminal at which to ask for \(prompt.text.quoted).",
                remedy: .advice("Run this at a terminal, or give the answer with `\(option) FILE`."))
        }
        return try terminal.ask(prompt, watching: asker)
    }
}
