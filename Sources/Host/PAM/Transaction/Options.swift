/// The words after `pam_mortise.so` on one line.
struct Options {
    typealias Words = UnsafeBufferPointer<UnsafePointer<CChar>?>

    private(set) var isLogin = false
    private(set) var takesPassword = false
    private(set) var allowsRemote = false
    private(set) var skipsRemote = false
    private(set) var allowsRecovery = false
    private(set) var allowsSignIn = false
    private(set) var opensKeyring = false
    private(set) var isDebugging = false
    private(set) var socket: CText = "/run/mortise/agent.sock"
    private(set) var timeoutSeconds: Int?
    /// The value of `with=`: a list that is separated by commas.
    private(set) var ways: CText?

    init(_ words: Words, skipping skip: (CText) -> Void) {
        for case let word? in words where !take(CText(word)) { skip(CText(word)) }
    }

    private mutating func take(_ word: CText) -> Bool {
        switch word {
        case "login": isLogin = true
        case "take_password": takesPassword = true
        case "allow_remote": allowsRemote = true
        case "skip_remote": skipsRemote = true
        case "recovery": allowsRecovery = true
        case "keyring": opensKeyring = true
        case "debug": isDebugging = true
        case "sign_in": allowsSignIn = true
        default:
            if let path = word.after("socket=") {
                socket = path
            } else if let list = word.after("with=") {
                ways = list
            } else if let seconds = word.after("timeout=").flatMap(Self.seconds) {
                timeoutSeconds = seconds
            } else {
                return false
            }
        }
        return true
    }

    private static func seconds(_ text: CText) -> Int? {
        var seconds = 0
        for byte in text.bytes {
            guard UInt8(ascii: "0")...UInt8(ascii: "9") ~= byte else { return nil }
            seconds = seconds * 10 + Int(byte - UInt8(ascii: "0"))
            guard seconds <= Limits.timeoutSeconds else { return nil }
        }
        return seconds > 0 ? seconds : nil
    }
}
