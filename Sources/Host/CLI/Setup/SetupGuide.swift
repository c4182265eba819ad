import Glibc
import MortiseSystem
import MortiseWire

/// Takes a person through steps: it shows each one's commands, asks, and runs them.
final class SetupGuide {
    private static let width = 78

    private let client: Client
    /// Nil for a dry run.
    private let terminal: Terminal?
    private var survey: Survey
    /// The titles of the steps whose commands failed.
    private var failures: [String] = []
    /// Debian's installer leaves the first user out of sudo's group if root was given a password.
    private lazy var maySudo = (try? ChildProcess(words: ["sh", "-c", "sudo --validate 2>/dev/null"]).run()) == 0

    init(client: Client, terminal: Terminal?) throws {
        self.client = client
        self.terminal = terminal
        survey = try Survey.take(asking: client)
    }

    var hasLoginLines: Bool { survey.hasLoginLines }

    func showSurvey() throws { try show("Found\n" + Table.text(survey.summary, indent: 2)) }

    /// Throws at the end if a step failed, and at once if a required one was not done.
    func walk(through steps: [SetupStep]) throws {
        for step in steps where try !take(step) && step.isRequired {
            throw MortiseError(
                .failed, "The later steps need an unlocked vault.",
                advice: "Run `mortise setup` again when you have one.")
        }
        guard failures.isEmpty else {
            throw MortiseError(
                .failed, "These steps were not finished: \(failures.joined(separator: ", ")).",
                advice: "Mend what they reported, and run this again. It skips what is done.")
        }
    }

    /// Returns whether the step is done.
    private func take(_ step: SetupStep) throws -> Bool {
        var hasFailed = false
        while true {
            switch step.verdict(survey) {
            case .irrelevant: return true
            case .done(let state):
                try show(step, "done", state)
                return true
            case .unavailable(let reason):
                try show(step, "skipped", reason)
                return false
            case .offer(let offer):
                try show(step, nil, offer.explanation)
                try show(offer.commands.map { "    \($0.text.inert)\n" }.joined())
                guard let terminal else {
                    if offer.isRecommended { survey = offer.expected } else { try show("  The default is no.\n") }
                    return true
                }
                guard try terminal.asks(hasFailed ? "  Try again?" : "  Go ahead?", usually: offer.isRecommended) else {
                    if hasFailed { failures.append(step.title) }
                    return false
                }
                hasFailed = try !offer.commands.allSatisfy(succeeds)
                survey = try Survey.take(asking: client)
                let verdict = step.verdict(survey)
                // pam-auth-update succeeds even where it declines to change files that were edited by hand.
                if case .offer(let again) = verdict, again.commands == offer.commands { hasFailed = true }
                guard hasFailed else {
                    if case .done(let state) = verdict { try show(step, "done", state) }
                    return true
                }
            }
        }
    }

    private func succeeds(_ command: ShellCommand) throws -> Bool {
        let usesSu = command.needsRoot && geteuid() != 0 && !maySudo
        try show("\n" + (usesSu ? "# " + command.text.dropFirst("sudo ".count) : "$ " + command.text).inert + "\n")
        var words = command.words
        if usesSu {
            console.note("You may not use sudo, so su asks for root's password.")
            words = ["su", "--login", "--pty", "--command", ShellCommand.quoting(words)]
        } else if command.needsRoot, geteuid() != 0 {
            words.insert("sudo", at: 0)
        }
        let status = try terminal?.keepingSettings { try ChildProcess(words: words).run() }
        guard status != 128 + SIGINT else { throw Interruption.error }
        return status == 0
    }

    private func show(_ step: SetupStep, _ state: String?, _ text: String) throws {
        var lines: [String] = []
        for word in text.inert.split(separator: " ") {
            if let last = lines.last, last.count + word.count < Self.width {
                lines[lines.count - 1] += " \(word)"
            } else {
                lines.append("  \(word)")
            }
        }
        try show("\n\(step.title)\(state.map { ": \($0)" } ?? "")\n" + lines.map { $0 + "\n" }.joined())
    }

    private func show(_ text: String) throws { try Descriptor.standardOutput.write(text) }
}
