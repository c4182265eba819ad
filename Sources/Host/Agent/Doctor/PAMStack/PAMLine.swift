import MortiseCore
import MortiseWire

/// One line of a PAM file that names a module, or other lines to take in.
struct PAMLine {
    enum Group: String, CaseIterable {
        case auth, account, session, password
    }

    /// What a line of Mortise's is for.
    enum Role: String {
        case login, follow, account, session, password
    }

    static let ownModule = "pam_mortise.so"

    let file: String
    let number: Int
    /// Nil if libpam knows no such word.
    let group: Group?
    let groupWord: String
    /// A keyword, or what stood in brackets.
    let controlWord: String
    /// Nil if libpam cannot read it.
    let control: PAMControl?
    /// A module, or with `include` and `substack` a file.
    let target: String
    let options: [String]
    /// libpam takes a carriage return for part of the last word.
    let endsInCarriageReturn: Bool

    init(_ words: [String], file: String, number: Int, endsInCarriageReturn: Bool) {
        (self.file, self.number, self.endsInCarriageReturn) = (file, number, endsInCarriageReturn)
        groupWord = words.first ?? ""
        let words = groupWord == "@include" ? ["", "include"] + words.dropFirst() : words
        group = Group(rawValue: groupWord.dropFirst(groupWord.hasPrefix("-") ? 1 : 0).lowercased())
        controlWord = words.dropFirst().first ?? ""
        control = PAMControl(controlWord)
        target = words.dropFirst(2).first ?? ""
        options = Array(words.dropFirst(3))
    }

    var place: String { "\(file):\(number)" }

    var isSubstack: Bool { controlWord.lowercased() == "substack" }

    var isInclusion: Bool { isSubstack || controlWord.lowercased() == "include" }

    var module: String { isInclusion ? "" : target.fileName }

    /// "pam_unix.so (/etc/pam.d/common-auth:17)"
    var mention: String { "\(role == .follow ? "the follow line" : target.fileName) (\(place))" }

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

    /// Whether it is there to turn people away whatever they know or hold.
    var isGate: Bool {
        let gates = ["nologin", "securetty", "wheel", "shells", "access"]
        let isCheck =
            gates.contains { module == "pam_\($0).so" } || module == "pam_faillock.so" && options.contains("preauth")
        return isCheck && control?[.failure].fails == true
    }

    /// What its module can return.
    var results: [PAMControl.Result] {
        if module == "pam_permit.so" { return [.success] }
        if module == "pam_deny.so" { return [.failure] }
        return role == .follow ? [.ignore] : [.success, .failure, .ignore]
    }

    /// A finding that starts with this line's place.
    func finding(_ message: String, mend: String, as level: Finding.Level = .problem) -> Finding {
        Finding(level, "\(place): \(message)".inert, hint: mend.inert)
    }
}

extension String {
    var fileName: String { split(separator: "/").last.map(String.init) ?? "" }
}
