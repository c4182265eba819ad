import MortiseSystem
import MortiseWire

/// Answers prompts from a command's secret files or, where it has none, at the terminal.
final class Answers {
    private var files: [Stage: SecretFile] = [:]
    private lazy var terminal = Terminal()
    /// Whether the first answer for an existing factor serves later requests too, so that a key is typed only once.
    var repeatsAnswer = false
    private var firstAnswer: Secret?
    private(set) var answeredCount = 0

    /// Answers only at the terminal.
    init() {}

    init(_ line: Invocation) {
        files[.existing] = line[.secretFile].map(SecretFile.init)
        // Standard input can be read only once, so there the new secrets follow the existing ones.
        let isShared = line[.secretFile] == "-" && line[.newSecretFile] == "-"
        files[.new] = isShared ? files[.existing] : line[.newSecretFile].map(SecretFile.init)
    }

    /// Whether the answers for this stage are typed by a person.
    func areTyped(at stage: Stage) -> Bool { files[stage] == nil && terminal != nil }

    func canAnswer(at stage: Stage) -> Bool { files[stage] != nil || terminal != nil }

    /// Whether the desktop service should prompt, since nothing here can.
    var areOnScreen: Bool {
        (environment("DISPLAY") ?? environment("WAYLAND_DISPLAY")) != nil && environment("MORTISE_NO_PROMPT") == nil
            && files.isEmpty && terminal == nil
    }

    /// Locks the terminal for the prompts that follow. Returns whether this waited for another command's prompt.
    func awaitTerminal() throws -> Bool { try terminal?.awaitTurn() ?? false }

    /// Gives up once `asker` becomes readable or hangs up.
    func answer(_ prompt: Prompt, at stage: Stage, watching asker: Descriptor?) throws -> Secret {
        answeredCount += 1
        guard repeatsAnswer, stage == .existing else { return try read(prompt, at: stage, watching: asker) }
        let answer = try firstAnswer ?? read(prompt, at: stage, watching: asker)
        firstAnswer = answer
        return answer
    }

    private func read(_ prompt: Prompt, at stage: Stage, watching asker: Descriptor?) throws -> Secret {
        let option = (stage == .new ? Option.newSecretFile : .secretFile).name
        if let file = files[stage] {
            guard let answer = try file.nextLine(watching: asker) else {
                throw MortiseError(
                    .inputNeeded, "The file for \(option) has no line for \(prompt.text.quoted).",
                    advice: "Give one line for each prompt, strong factors first.")
            }
            return answer
        }
        guard let terminal else {
            throw MortiseError(
                .inputNeeded, "There is no terminal at which to ask for \(prompt.text.quoted).",
                advice: "Run this at a terminal, or give the answer with `\(option) FILE`.")
        }
        return try terminal.ask(prompt, watching: asker)
    }
}
