import MortiseEngine

/// A line in which a plugin turns to the person.
enum PluginMessage {
    case notice(String)
    case link(String)
    case qrCode(String)
    case prompt(Prompt)
    /// The prompt has the options as they are shown, and `options` as they were sent.
    case choice(Prompt, options: [String])

    /// How a line breaks the protocol. It completes the sentence "It …".
    struct Fault: Error {
        let text: String
    }

    /// Nil for any other line.
    init?(_ line: Line) throws(Fault) {
        switch line.verb {
        case "say": self = .notice(try Self.text(of: line, as: "message"))
        case "ask": self = .prompt(Prompt(try Self.text(of: line, as: "prompt"), isSecret: false))
        case "ask-secret": self = .prompt(Prompt(try Self.text(of: line, as: "prompt")))
        case "ask-once": self = .prompt(Prompt(oneTime: try Self.text(of: line, as: "prompt")))
        case "show-url": self = .link(try Self.wholeText(of: line, upTo: PluginLimits.shownCharacters))
        case "show-qr": self = .qrCode(try Self.wholeText(of: line, upTo: PluginLimits.qrCodeBytes))
        case "ask-choice":
            guard let texts = line.texts, let question = texts.first, 2...PluginLimits.choices + 1 ~= texts.count else {
                throw Fault(
                    text: "sent a choice that is not a question and 1 to \(PluginLimits.choices) options in base64")
            }
            let options = Array(texts.dropFirst())
            let shown = options.map { $0.sanitized(upTo: PluginLimits.choiceCharacters) }
            self = .choice(Prompt(question.sanitized, choices: shown), options: options)
        default: return nil
        }
    }

    private static func text(of line: Line, as role: String) throws(Fault) -> String {
        guard let text = line.value()?.text.sanitized else { throw Fault(text: "sent a \(role) that is not base64") }
        return text
    }

    /// A link or a code that was cut or changed would lead somewhere else, so it is refused instead.
    private static func wholeText(of line: Line, upTo limit: Int) throws(Fault) -> String {
        guard line.isText, let text = line.texts?.first, 1...limit ~= text.utf8.count, text.sanitized == text else {
            throw Fault(text: "sent a `\(line.verb)` that is not one line of text, of 1 to \(limit) bytes, in base64")
        }
        return text
    }
}

extension String {
    /// A plugin's text as one line of limited length, without terminal control characters.
    var sanitized: String { sanitized(upTo: PluginLimits.shownCharacters) }

    func sanitized(upTo limit: Int) -> String {
        let scalars = unicodeScalars.prefix(limit).map { scalar -> Unicode.Scalar in
            switch scalar.properties.generalCategory {
            case .control, .lineSeparator, .paragraphSeparator: scalar.properties.isWhitespace ? " " : "\u{fffd}"
            default: scalar.properties.isBidiControl ? "\u{fffd}" : scalar
            }
        }
        let text = String(UnicodeScalarView(scalars.reversed().drop { $0 == " " }.reversed()))
        return unicodeScalars.dropFirst(limit).isEmpty ? text : text + "…"
    }
}
