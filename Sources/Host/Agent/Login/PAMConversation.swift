import MortiseCore
import MortiseFactors
import MortiseWire
import Synchronization

/// The conversation of one login. It keeps the account's password, and typos of it, away from every other factor.
///
/// Many hosts answer every prompt with the password, or answer only one. An answer that no factor has tried therefore
/// ends the request as `badInput`, and the module leaves it for the lines below.
final class PAMConversation: LoginConversation {
    /// Has no message, since the answer may be the right password, and the login about to succeed.
    private static let untried = MortiseError(.badInput, "")

    private let host: any Conversation
    private let connection: Connection
    private let userState: UserState
    private let shadow: ShadowEntry?
    private let isBlind: Bool
    /// Whether root has said which factors a blind host's text is for, even if it is more than digits.
    private let hasNamedWays: Bool
    /// What the login has as the account's password. Nobody need have checked it.
    private var loginPassword: Secret?
    private var hasGivenLoginPassword = false
    /// The last answer, unless a factor has tried it or it was empty.
    private var untriedAnswer: Secret?
    private var isOver = false

    init(
        _ host: any Conversation, for request: Request, on connection: Connection, of userState: UserState,
        shadow: ShadowEntry?
    ) {
        self.host = host
        self.connection = connection
        self.userState = userState
        self.shadow = shadow
        // A directory account's password cannot be recognised, so only its shape can keep it from a factor.
        isBlind = request.has(.blind) || request.has(.piped) && shadow == nil
        hasNamedWays = request.has(.way) && shadow != nil
        loginPassword = request.bytes(.password)
    }

    var isInteractive: Bool { host.isInteractive }

    var isCancelled: Bool { host.isCancelled }

    func say(_ text: String) { host.say(text) }

    func handOver(_ secret: Secret, named name: String) throws { try host.handOver(secret, named: name) }

    func ask(_ prompt: Prompt) throws -> Secret {
        // What no factor asks is for a sign-in, at an authority that root has chosen.
        guard let kind = prompt.kind else { return try host.ask(prompt) }
        if kind == Password().kind { return try askForPassword() }
        let answer = try (prompt.isSecret ? untriedAnswer : nil) ?? host.ask(prompt)
        untriedAnswer = answer.count > 0 && prompt.isSecret ? answer : nil
        guard 1...Limits.typedSecretBytes ~= answer.count else { return answer }
        if loginPassword?.matches(answer) == true || accepts(answer) == true { throw end() }
        // A host that gave the password one text and this prompt another has shown that it is not blind.
        let mayBeTypo = isBlind && loginPassword == nil && prompt.isSecret && !answer.isAllDigits
        var isBaseline: Bool {
            kind == Passcode().kind && (try? userState.vault().passwords.isForSingleSignOn()) != false
        }
        // A wrong recovery key costs nothing.
        if mayBeTypo, !hasNamedWays, kind != RecoveryKey().kind, !isBaseline { throw Self.untried }
        return answer
    }

    /// Only a blind host's untried answer goes on to the next factor. A person typed theirs for this prompt.
    func shouldGoOn(after failure: MortiseError) -> Bool {
        if failure.code != .badInput { untriedAnswer = nil }
        return !isOver && (untriedAnswer == nil || isBlind)
    }

    /// Whether a module above has taken this as the account's password, so that it cannot be a second factor too.
    func hasTaken(_ password: Secret?) -> Bool { password.map { loginPassword?.matches($0) == true } == true }

    /// Lets the vault's own password be asked for at once, as after a sign-in with it.
    func skipLoginPassword() { hasGivenLoginPassword = true }

    /// The login's password first, and the vault's own if that has missed.
    private func askForPassword() throws -> Secret {
        guard !hasGivenLoginPassword else {
            let own = try host.ask(Prompt("Vault password"))
            guard loginPassword?.matches(own) != true else {
                isOver = true
                throw MortiseError(.wrongSecret, "The vault's password is not this account's. Run `mortise passwd`.")
            }
            return own
        }
        hasGivenLoginPassword = true
        // An untried answer is the password too, if the host has no other to give.
        let password = try loginPassword ?? untriedAnswer ?? connection.ask(.passwordPrompt)
        loginPassword = password
        // So a typo costs no try, and a password that root has replaced logs nobody in.
        guard password.count > 0, accepts(password) != false else { throw end() }
        return password
    }

    private func end() -> MortiseError {
        isOver = true
        return Self.untried
    }

    /// `unix_chkpwd` tells any program of the user's as much. A hash takes memory, so each user gets one at a time.
    private func accepts(_ answer: Secret) -> Bool? { userState.hashing.withLock { _ in shadow?.accepts(answer) } }
}
