import MortiseCore
import MortiseWire

/// One line of a PAM file, which names a module or a file to include.
struct PAMLine {
    enum Group: String, CaseIterable {
        case auth, account, session, password
    }

    /// What a line of Mortise's is for.
    enum Role: String {
        case login, follow, account, session, password
    }

    /// Something that makes libpam read a line differently from how it looks.
    enum SyntaxFault {
        /// libpam treats a carriage return as part of the last word.
        case carriageReturn
        /// From version 1.7 a blank line or a comment ends a continued line. Earlier versions skip it.
        case gap
    }

    static let ownModule = "pam_mortise.so"

    let file: String
    let number: Int
    /// Nil if libpam does not know `groupWord`.
    let group: Group?
    let groupWord: String
    /// A keyword, or the text between the brackets.
    let controlWord: String
    /// Nil if libpam cannot parse `controlWord`.
    let control: PAMControl?
    /// A module, or with `include` and `substack` a file.
    let target: String
    let options: [String]
    let flaw: SyntaxFault?

    init(_ words: [String], file: String, number: Int, flaw: SyntaxFault?) {
        self.file = file
        self.number = number
        self.flaw = flaw
        groupWord = words.first ?? ""
        let words = groupWord == "@include" ? ["", "include"] + words.dropFirst() : words
        group = Group(rawValue: groupWord.dropFirst(groupWord.hasPrefix("-") ? 1 : 0).lowercased())
        controlWord = words.dropFirst().first ?? ""
        control = PAMControl(controlWord)
        target = words.dropFirst(2).first ?? ""
        options = Array(words.dropFirst(3))
    }

    var location: String { "\(file):\(number)" }

    var isSubstack: Bool { controlWord.lowercased() == "substack" }

    var isInclusion: Bool { isSubstack || controlWord.lowercased() == "include" }

    var module: String { isInclusion ? "" : target.fileName }

    /// "pam_unix.so (/etc/pam.d/common-auth:17)"
    var mention: String { "\(role == .follow ? "the follow line" : target.fileName) (\(location))" }

    /// Nil for another module's line.
    var role: Role? {
        guard module == Self.ownModule, let group else { return nil }
        switch group {
        case .auth: return options.contains("login") ? .login : .follow
        case .account: return .account
        case .session: return .session
        case .password: return .password
        }
    }

    /// Whether it is a login line whose failure denies the login, as with `required`.
    var isSecondFactor: Bool { role == .login && control?[.unavailable].fails == true }

    /// Whether it asks for the account's password, and leaves it for the modules below.
    var takesPassword: Bool {
        if role == .follow { return options.contains("take_password") }
        let takers = ["unix", "sss", "ldap", "krb5", "winbind", "systemd_home", "userdb", "extrausers", "pwdfile"]
        return takers.contains { module == "pam_\($0).so" } && !options.contains { $0.hasSuffix("_cert_auth") }
    }

    /// Whether the line is an access check, which denies some users whatever their credentials.
    var isGate: Bool {
        let gates = ["nologin", "securetty", "wheel", "shells", "access"]
        let isCheck =
            gates.contains { module == "pam_\($0).so" } || module == "pam_faillock.so" && options.contains("preauth")
        return isCheck && control?[.failure].fails == true
    }

    /// The results that the line's module can return.
    var results: [PAMControl.Result] {
        if module == "pam_permit.so" { return [.success] }
        if module == "pam_deny.so" { return [.failure] }
        return role == .follow ? [.ignore] : [.success, .failure, .ignore]
    }

    /// A finding that starts with this line's file and number.
    func finding(_ message: String, fix: String, as level: Finding.Level = .problem) -> Finding {
        Finding(level, "\(location): \(message)".inert, hint: fix.inert)
    }
}

extension String {
    var fileName: String { split(separator: "/").last.map(String.init) ?? "" }
}
