import Glibc
import MortiseCore

/// Logs what one request has written, removed or been given, and for which program.
struct ChangeLog {
    /// A phrase such as "removed the record \(name: name)", whose names are encrypted before they are logged.
    struct Phrase: ExpressibleByStringInterpolation, StringInterpolationProtocol {
        typealias StringInterpolation = Phrase

        /// Plain text and names, alternating.
        fileprivate var parts = [""]
        /// Whether its names are encrypted already.
        fileprivate var hasTokens = false

        init(literalCapacity _: Int, interpolationCount _: Int) {}

        init(stringLiteral text: String) { parts = [text] }

        init(stringInterpolation: Phrase) { self = stringInterpolation }

        mutating func appendLiteral(_ text: String) { parts[parts.count - 1] += text }

        mutating func appendInterpolation(plain text: String) { appendLiteral(text) }

        mutating func appendInterpolation(name: String) { parts += [name, ""] }

        mutating func appendInterpolation(token: String?) {
            parts += [token ?? "", ""]
            hasTokens = true
        }
    }

    let userState: UserState
    let process: pid_t

    /// The names are encrypted with the keys of `opened`, or else the unlocked vault's. With neither they are left out.
    func add(_ phrase: Phrase, in opened: UnlockedVault? = nil) {
        let vault = phrase.hasTokens ? nil : opened ?? (try? userState.openedVault?.unlocked())
        var parts = phrase.parts.enumerated().map { position, part in
            position.isMultiple(of: 2) || phrase.hasTokens ? part : (try? vault?.logToken(for: part)) ?? ""
        }
        parts[0] = "\(callingProgram) \(parts[0])"
        userState.log.add(change: parts)
    }

    /// The program that ran `mortise`, or that connected directly, and its parent. A process can choose its own name,
    /// so this proves nothing.
    var callingProgram: String {
        guard var program = ProcessStatus(of: process) else { return "an unknown program" }
        if program.name == "mortise", let parent = program.parent { program = parent }
        let origin = program.parent.map { ", under \($0.name.quoted)" } ?? ""
        return "\(program.name.quoted) (pid \(program.pid)\(origin))"
    }
}
