import MortiseCore
import MortiseHTTP

/// The way to a user's authority, with what the agent knows of the machine.
struct AgentAuthority: HostedAuthority {
    private let named: NamedAuthority?
    private let folders: FolderKeeper

    init(named: NamedAuthority?, folders: FolderKeeper) {
        self.named = named
        self.folders = folders
    }

    var namedKey: AuthorityKey? { named?.key }

    var hasEncryptedHome: Bool { folders.home != nil }

    func line(to address: AuthorityAddress, timeout: Duration, isCancelled: @escaping () -> Bool) throws -> Line {
        try WebAuthority(named: named.map { ($0.key, $0.url) })
            .line(to: address, timeout: timeout, isCancelled: isCancelled)
    }
}
