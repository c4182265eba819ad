import MortiseCore
import MortiseFactors
import MortiseWire
import Synchronization

/// The prompts of one login. It keeps the account's password, and typos of it, away from every other factor.
///
/// Many PAM hosts are blind: they answer every prompt with the password, or answer only one. So an answer that no
/// factor has tried ends the request as `badInput`, and the module leaves that answer for the PAM lines below.
final class PAMConversation: LoginConversation {
    /// This error has no message, since the answer may be the right password, and the login about to succeed.
    private static let untried = MortiseError(.badInput, "")
    private static let repeatInterval = Duration.seconds(25)

    /// Whether to repeat the last notice during a long wait, which the module would otherwise take for a hung agent.
    ///
    /// Set only for a sign-in, since nothing else waits that long, and a request to touch a key must not be repeated.
    var isRepeating = false
    private var lastNotice: (text: String, time: Duration)?
    private let host: RemoteConversation
    private let userState: UserState
    private let shadow: ShadowEntry?
    private let isBlind: Bool
    /// Whether root has named the factors that get a blind host's answer, even an answer that is not all digits.
    private let hasNamedWays: Bool
    /// The text that the login takes to be the account's password. It may not have been verified.
    private var loginPassword: Secret?
    private var hasGivenLoginPassword = false
    /// The last answer, unless a factor has tried it or it was empty.
    private var untriedAnswer: Secret?
    /// That answer once its way has failed. It goes to the next way's first prompt, and never to a second in the same way.
    private var carriedAnswer: Secret?
    private var isOver = false

    init(_ host: RemoteConversation, for request: Request, of userState: UserState, shadow: ShadowEntry?) {
        self.host = host
        self.userState = userState
        self.shadow = shadow
        // A directory account's password cannot be verified here, so only its shape can keep it from a factor.
        isBlind = request.has(.blind) || request.has(.piped) && shadow == nil
        hasNamedWays = request.has(.way) && shadow != nil
        loginPassword = request.bytes(.password)
    }

    var isInteractive: Bool { host.isInteractive }

    /// Code that waits polls this several times a second, so it also drives the repeats.
    var isCancelled: Bool {
        if isRepeating, let lastNotice, Machine.uptime > lastNotice.time + Self.repeatInterval { say(lastNotice.text) }
        return host.isCancelled
    }

    func say(_ text: String) {
        lastNotice = (text, Machine.uptime)
        host.say(text)
    }

    func show(qrCode text: String) {
        lastNotice = (text, Machine.uptime)
        // A host that answers blindly is a greeter, which has no fixed-width font.
        if isBlind { host.say(text) } else { host.show(qrCode: text) }
    }

    func handOver(_ secret: Secret, named name: String) throws {
        throw MortiseError(
            .refused, "The policy calls for a \(name), which cannot be shown at a login. Ask the administrator.")
    }

    func ask(_ prompt: Prompt) throws -> Secret {
        // A prompt from no factor belongs to a sign-in, at an authority that root has chosen.
        guard let kind = prompt.kind else { return try askHost(prompt) }
        if kind == Password().kind { return try askForPassword() }
        let answer = try (prompt.isSecret ? carriedAnswer.take() : nil) ?? askHost(prompt)
        untriedAnswer = answer.count > 0 && prompt.isSecret ? answer : nil
        guard 1...Limits.typedSecretBytes ~= answer.count else { return answer }
        if loginPassword?.matches(answer) == true || accepts(answer) == true { throw end() }
        // A host that gave different answers to the password prompt and to this one is not blind.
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
        carriedAnswer = untriedAnswer
        return !isOver && (untriedAnswer == nil || isBlind)
    }

    /// Whether an earlier module took this as the account's password, in which case it cannot be the second factor too.
    func hasTaken(_ password: Secret?) -> Bool { password.map { loginPassword?.matches($0) == true } == true }

    /// Lets the vault's own password be asked for at once, as after a sign-in with it.
    func skipLoginPassword() { hasGivenLoginPassword = true }

    /// Gives the login's password first, and asks for the vault's own password if that was wrong.
    private func askForPassword() throws -> Secret {
        guard !hasGivenLoginPassword else {
            let own = try askHost(Prompt("Vault password"))
            guard loginPassword?.matches(own) != true else {
                isOver = true
                throw MortiseError(.wrongSecret, "The vault's password is not this account's. Run `mortise passwd`.")
            }
            return own
        }
        hasGivenLoginPassword = true
        // A host that has only one answer to give means it as the password too.
        let password = try loginPassword ?? carriedAnswer ?? host.connection.ask(.passwordPrompt)
        loginPassword = password
        // Checked against the account first, so that a typo costs no try and a password that root replaced fails.
        guard password.count > 0, accepts(password) != false else { throw end() }
        return password
    }

    private func askHost(_ prompt: Prompt) throws -> Secret {
        lastNotice = nil
        return try host.ask(prompt)
    }

    private func end() -> MortiseError {
        isOver = true
        return Self.untried
    }

    /// This reveals no more than `unix_chkpwd` does. Hashing takes memory, so each user runs one hash at a time.
    private func accepts(_ answer: Secret) -> Bool? { userState.hashing.withLock { _ in shadow?.accepts(answer) } }
}
