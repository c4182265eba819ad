import MortiseCore
import MortiseWire

// Checks of one of Mortise's lines that do not depend on its position.
extension PAMLine {
    private static let moduleFolders = [
        "/lib/*/security", "/usr/lib/*/security", "/lib*/security", "/usr/lib*/security",
    ]

    /// A copy of the list in the module's `Options`, which the agent cannot import. A name that ends in "=" takes a
    /// value.
    private static let commonOptions = ["socket=", "timeout=", "debug"]
    private static let ownOptions: [Role: [String]] = [
        .login: ["login", "with=", "allow_remote", "skip_remote", "recovery", "sign_in"], .follow: ["take_password"],
        .session: ["keyring"],
    ]

    /// Whether it names Mortise's module, or was meant to.
    var concernsMortise: Bool {
        !isInclusion && (module.isNear(Self.ownModule) || controlWord.fileName == Self.ownModule)
    }

    func faults() -> [Finding] {
        guard controlWord.fileName != Self.ownModule else {
            return [
                finding(
                    "The line has no control.",
                    fix: "Put `optional`, or for a login line `sufficient`, before the module.")
            ]
        }
        guard group != nil else {
            return [
                finding(
                    "PAM knows no type \(groupWord.quoted), so it refuses every login to this service.",
                    fix: "Begin the line with auth, account, session or password.")
            ]
        }
        guard let role else {
            return [finding("There is no module \(module.quoted).", fix: "Write \(Self.ownModule).")]
        }
        return [lineEndingFault, moduleFault, controlFault(as: role)].compactMap { $0 }
            + options.compactMap { fault(in: $0, as: role) }
    }

    var lineEndingFault: Finding? {
        switch flaw {
        case nil: nil
        case .carriageReturn:
            finding(
                "The line ends in a carriage return, which PAM takes for part of its last word.",
                fix: "Save the file with Unix line endings.")
        case .gap:
            finding(
                "A blank line or a comment stands within this continued line, and ends it from PAM 1.7 on.",
                fix: "Write it on one line.")
        }
    }

    private var moduleFault: Finding? {
        let places =
            target.hasPrefix("/") ? [target] : Self.moduleFolders.flatMap { paths(matching: "\($0)/\(target)") }
        guard !places.contains(where: { (try? Files.exists($0)) == true }) else { return nil }
        return finding(
            "The module \(target) is not installed.", fix: "Run `sudo make install`, or take the line out.")
    }

    private func controlFault(as role: Role) -> Finding? {
        let written = controlWord.contains("=") ? "`[\(controlWord)]`" : "`\(controlWord)`"
        let fixes: [Role: String] = [
            .login: "Make it `sufficient` for a tap to log in, or `required` for a second factor.",
            .account: "Make it `required`.",
        ]
        let fix = fixes[role] ?? "Make it `optional`."
        func fault(_ effect: String) -> Finding {
            finding("The \(role.rawValue) line is \(written), \(effect).", fix: fix)
        }
        guard let control else { return fault("which PAM cannot read, so it refuses every login to this service") }
        let failures = [control[.failure], control[.unavailable], control[.ignore], control[.missingModule]]
        switch role {
        case .account:
            return nil
        case .login where isSecondFactor:
            if !control[.failure].fails { return fault("so a wrong PIN gets past it") }
            if control[.success].fails { return fault("so a tap is a denial") }
            return control[.ignore] == .ignore ? nil : fault("so it also decides for users who have no tie")
        case .login:
            if control[.failure].fails { return fault("so a wrong PIN keeps a user out, but an absent key does not") }
            if failures.contains(where: { $0.fails || $0 == .ok || $0 == .done }) {
                return fault("so a wrong PIN or a fault in Mortise keeps out someone who knows the password")
            }
            if case .jump = control[.success] { break }
            if control[.success] != .done { return fault("so a tap logs nobody in") }
        case .follow, .session, .password:
            if control[.success] == .done { return fault("but it must never decide, nor skip the lines below it") }
            if control[.success].fails || failures.contains(where: { $0.fails || $0 == .ok || $0 == .done }) {
                return fault("so a fault in Mortise, or a missing module, would keep people out")
            }
        }
        return failures.allSatisfy { $0 == .ignore }
            ? nil : fault("so it skips other modules when it has proved nothing")
    }

    private func fault(in option: String, as role: Role) -> Finding? {
        let name = option.contains("=") ? option.prefix { $0 != "=" } + "=" : option
        let value = option.dropFirst(name.count)
        func fault(_ cause: String, _ fix: String) -> Finding {
            finding("The option \(option.quoted) \(cause).", fix: fix)
        }
        guard (Self.commonOptions + Self.ownOptions[role, default: []]).contains(name) else {
            if let owner = Self.ownOptions.first(where: { $0.value.contains(name) })?.key {
                let fix = owner == .login && role == .follow ? "Add the word `login`, or take it out." : "Take it out."
                return fault("is the \(owner.rawValue) line's, and does nothing on the \(role.rawValue) line", fix)
            }
            let meant = (Self.commonOptions + Self.ownOptions.values.joined()).sorted().first(where: name.isNear)
            return fault("is unknown, so the module skips it", meant.map { "Write `\($0)`." } ?? "Take it out.")
        }
        switch name {
        case "skip_remote" where options.contains("allow_remote"):
            return fault("overrules `allow_remote` for remote sessions", "Take one of them out.")
        case "socket=" where !value.hasPrefix("/"):
            return fault("is no absolute path", "Write the whole path, or take it out.")
        case "timeout=" where !(value.allSatisfy(\.isNumber) && 1...86_400 ~= Int(value) ?? 0):
            return fault("is out of range, so the module skips it", "Give whole seconds, from 1 to 86400.")
        case "with=" where value.isEmpty:
            return fault("names no way, so nothing is offered", "Name some, as in `with=fido2,pin`, or take it out.")
        default:
            return nil
        }
    }
}

extension String {
    /// Whether the edit distance to `other` is at most two.
    fileprivate func isNear(_ other: String) -> Bool {
        func isWithin(_ edits: Int, _ one: ArraySlice<UInt8>, _ other: ArraySlice<UInt8>) -> Bool {
            let same = zip(one, other).prefix { $0 == $1 }.count
            let one = one.dropFirst(same)
            let other = other.dropFirst(same)
            if one.isEmpty || other.isEmpty { return one.count + other.count <= edits }
            return edits > 0
                && [(1, 1), (1, 0), (0, 1)].contains { isWithin(edits - 1, one.dropFirst($0), other.dropFirst($1)) }
        }
        return isWithin(2, ArraySlice(lowercased().utf8), ArraySlice(other.utf8))
    }
}
