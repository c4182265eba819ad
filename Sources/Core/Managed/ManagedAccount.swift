/// A vault's dealings with its authority: signing in, checking in, and being revoked.
package struct ManagedAccount: VaultOperation {
    package let contents: VaultContents
    package let authority: (any Authority)?

    package init(of contents: VaultContents, through authority: (any Authority)?) {
        self.contents = contents
        self.authority = authority
    }

    package var engine: UnlockEngine { contents.engine }

    /// What a host needs to time its check-ins. Nil unless an open vault is managed. It waits for no disk.
    package var offlineWindow: (length: Duration, isStale: Bool)? {
        lockState.window.map { ($0.length, $0.staleness != nil) }
    }
}
