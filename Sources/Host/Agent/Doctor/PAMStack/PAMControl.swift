/// What libpam does with each result of a line's module, as pam.conf(5) defines it.
struct PAMControl {
    /// The results that matter to these checks. Each raw value is the result's name in a bracketed control.
    enum Result: String {
        case success, ignore
        case failure = "auth_err"
        case unavailable = "authinfo_unavail"
        case missingModule = "module_unknown"
    }

    enum Action: Equatable {
        case ignore, ok, done, bad, die, reset
        case jump(Int)

        var fails: Bool { self == .bad || self == .die }

        fileprivate init?(_ word: Substring) {
            let named: [Substring: Action] = [
                "ignore": .ignore, "ok": .ok, "done": .done, "bad": .bad, "die": .die, "reset": .reset,
            ]
            guard let action = named[word] ?? UInt16(word).flatMap({ $0 > 0 ? .jump(Int($0)) : nil }) else {
                return nil
            }
            self = action
        }
    }

    private static let keywords = [
        "required": "success=ok ignore=ignore default=bad",
        "requisite": "success=ok ignore=ignore default=die",
        "sufficient": "success=done default=ignore",
        "optional": "success=ok default=ignore",
    ]

    private var actions: [Substring: Action] = [:]

    init?(_ word: String) {
        let pairs = Self.keywords[word.lowercased()] ?? word
        guard pairs.contains("=") else { return nil }
        // Spaces may stand on either side of an equals sign.
        var words = pairs.split { $0 == "=" || $0.isWhitespace }[...]
        while let result = words.popFirst() {
            guard let action = words.popFirst().flatMap(Action.init) else { return nil }
            actions[result] = action
        }
    }

    subscript(result: Result) -> Action { actions[result.rawValue[...]] ?? actions["default"] ?? .bad }
}
