import Glibc
import MortiseCore
import MortiseWire

/// A request whose caller has been authorized.
struct RequestContext {
    let agent: Agent
    let connection: Connection
    let request: Request
    /// Whose vault the request is for. Nil in a personal agent.
    let account: Account?
    let output: Download
    /// Takes the prompts in place of the client.
    var dialog: ScreenDialog?

    init(agent: Agent, connection: Connection, request: Request) throws {
        self.agent = agent
        self.connection = connection
        self.request = request
        let permissions = Permissions(isSystem: agent.settings.isSystem, layout: agent.settings.layout)
        account = try permissions.authorize(request, from: connection.uid)
        output = Download(to: connection)
    }

    /// The client's process, or the one for which it says that it asks.
    var askingProcess: pid_t { (try? request.number(.process)).flatMap { pid_t(exactly: $0) } ?? connection.pid }
}

/// Serves some of the agent's operations, for one request.
protocol Handler {
    var context: RequestContext { get }
}

extension Handler {
    var agent: Agent { context.agent }
    var settings: Settings { context.agent.settings }
    var connection: Connection { context.connection }
    var request: Request { context.request }
    var output: Download { context.output }
    var userState: UserState { agent.userState(of: context.account) }
    var vault: Vault { get throws { try userState.vault() } }
    var changes: ChangeLog { ChangeLog(userState: userState, process: context.askingProcess) }
    var proof: Proof { get throws { Proof(with: try request.text(.way), asking: existing) } }

    var authority: AuthorityHandler { AuthorityHandler(context: context, signer: existing, enroller: new) }

    /// What holds a new device key. A TPM that is configured but fails is an error, never a reason to fall back to
    /// software.
    var protection: DeviceProtection { settings.tpm.isConfigured && !request.has(.softwareKey) ? .tpm : .software }

    /// What to tell an account that has no vault, if it may have had one under another name or UID.
    var adviceOnFormerVault: MortiseError? {
        context.account.flatMap(VaultDirectory(layout: settings.layout).adviceOnFormerVault)
    }

    /// Prompts for factors that the vault has.
    var existing: RemoteConversation {
        RemoteConversation(
            connection: connection, stage: .existing, isInteractive: request.has(.interactive), dialog: context.dialog)
    }

    /// Prompts for factors that are being enrolled.
    var new: RemoteConversation {
        RemoteConversation(
            connection: connection, stage: .new, isInteractive: request.has(.interactiveNew), dialog: context.dialog)
    }
}
