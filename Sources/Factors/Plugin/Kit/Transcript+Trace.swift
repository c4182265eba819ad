import MortiseEngine

extension Transcript {
    private static let stars = "********"
    private static let hiddenVerbs = ["secret", "new-secret"]
    private static let textVerbs = [
        "title", "say", "ask", "ask-secret", "ask-once", "ask-choice", "show-url", "show-qr",
    ]
    private static let plainVerbs = ["protocol", "strength", "presence", "state", "new-state", "done", "fail"]

    /// Each line as it was sent, with any text decoded after it. `secrets` are starred out wherever they show.
    func traced(hiding secrets: [Secret]) -> [String] {
        let lines = (trace ?? []).map { line, isFromHost in
            (isFromHost ? "  host:   " : "  plugin: ") + Self.shown(line, isFromHost: isFromHost, hiding: secrets)
        }
        let isPrivate = secrets.contains { $0.appears(in: errors) }
        let printed = isPrivate ? [Self.stars] : errors.masked.text.split(separator: "\n").map { String($0).sanitized }
        return lines + printed.map { "  stderr: " + $0 }
    }

    private static func shown(_ line: Line, isFromHost: Bool, hiding secrets: [Secret]) -> String {
        // A line that the host does not know may be the rest of a secret whose base64 was wrapped.
        guard isFromHost || (hiddenVerbs + textVerbs + plainVerbs).contains(line.verb) else {
            return "\(stars) (a line that the host does not know)"
        }
        let values = [line.encoded, line.value(0), line.value(1)].compactMap(\.self)
        let hasSecret = secrets.contains { secret in values.contains { secret.matches($0) || secret.appears(in: $0) } }
        guard !hiddenVerbs.contains(line.verb), !hasSecret else { return "\(line.verb) \(stars)" }
        let texts =
            textVerbs.contains(line.verb) ? line.texts : line.verb == "fail" ? line.value(1).map { [$0.text] } : nil
        return
            (([line.verb] + line.words).joined(separator: " ")
            + (texts.map { "  (\($0.joined(separator: " | ")))" } ?? ""))
            .sanitized
    }
}
