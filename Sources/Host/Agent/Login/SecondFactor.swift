import MortiseCore
import MortiseWire

/// The second factor that a tied account must pass, on a machine whose PAM login line demands one.
struct SecondFactor {
    /// How a managed account's sign-in is listed among its factors.
    private static let signIn = "sign-in"

    static let lockOut =
        "none of your factors could pass the login's second factor. You would be denied at every login, and by sudo, "
        + "until root runs `mortise login enable` or `mortise login disable`. Open a root shell first."

    let line: PAMLine
    private let account: Account
    private let userState: UserState

    /// Nil if the password is enough for this account.
    init?(of account: Account?, in agent: Agent) {
        guard let account, TieManager(agent: agent).isTied(account), let line = PAMStack().secondFactorLine else {
            return nil
        }
        self.line = line
        self.account = account
        userState = agent.userState(of: account)
    }

    /// The IDs of the factors with which the account could pass the line, leaving out those that are `lost`.
    func passingFactors(without lost: (FactorStatus) -> Bool = { _ in false }) -> [String] {
        guard let vault = try? userState.vault() else { return [] }
        let status = vault.status()
        let takesRecovery =
            line.options.contains("recovery") && (try? vault.ties.isRecoveryKeyTied(to: account)) == true
        let factors = status.factors.filter {
            $0.vouchesForLogin && [.ready, .waiting].contains($0.state) || takesRecovery && $0.kind == "recovery"
        }
        let takesSignIn = line.options.contains("sign_in") && status.managed?.vouchesForLogin == true
        return factors.filter { !lost($0) }.map(\.id) + (takesSignIn ? [Self.signIn] : [])
    }
}

extension Conversation {
    /// Gives a warning, and at a terminal goes on only if the person agrees.
    func confirm(_ warning: String) throws {
        say(warning)
        guard isInteractive else { return }
        let answer = try ask(Prompt("Type yes to go on", isSecret: false))
        guard answer.matches(Secret(copying: Array("yes".utf8))) else {
            throw MortiseError(.cancelled, "Nothing was changed.")
        }
    }
}
