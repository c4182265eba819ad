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
    private let tenant: Tenant
    private let shadow: ShadowEntry?
    private let isBlind: Bool
    /// Whether a blind host's text may be more than digits: root has named the ways, or the baseline is a passcode.
    private let expectsText: Bool
    /// What the login has as the account's password. Nobody need have checked it.
    private var loginPassword: Secret?
    private var hasGivenLoginPassword = false
    /// The last answer, unless a factor has tried it or it was empty.
    private var untriedAnswer: Secret?
    private var isOver = false

    init(
        _ host: any Conversation, for request: Request, on connection: Connection, of tenant: Tenant,
        shadow: ShadowEntry?
    ) {
        self.host = host
        self.connection = connection
        self.tenant = tenant
        self.shadow = shadow
        isBlind = request.has(.blind)
        loginPassword = request.bytes(.password)
        expectsText = request.has(.way) || (try? tenant.vault().isForSingleSignOn()) != false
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
        // A wrong recovery key costs nothing.
        if mayBeTypo, !expectsText, kind != RecoveryKey().kind { throw Self.untried }
        return answer
    }

    /// Only a blind host's untried answer goes on to the next factor. A person typed theirs for this prompt.
    func shouldGoOn(after failure: MortiseError) -> Bool {
        if failure.code != .badInput { untriedAnswer = nil }
        return !isOver && (untriedAnswer == nil || isBlind)
    }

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
    private func accepts(_ answer: Secret) -> Bool? { tenant.hashing.withLock { _ in shadow?.accepts(answer) } }
}
