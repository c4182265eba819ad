import MortiseCore

/// Serves `log`. The names of records and documents are decrypted only while the vault is unlocked.
struct LogReader: Handler {
    /// Starts a token that is the ID of an app's item.
    static let appTokenPrefix = "app "

    let context: RequestContext

    func send() throws {
        let vault = try? vault.unlocked()
        // A client that stalls must not keep names in memory past a lock.
        let watch = vault?.onLock { [connection] in connection.interrupt(with: .locked) }
        defer { extendLifetime(watch) }
        for line in try userState.log.lines() {
            let parts = line.text.split(separator: EventLog.tokenMark, omittingEmptySubsequences: false)
            let shown = parts.enumerated().map { position, part in
                position.isMultiple(of: 2) ? String(part) : name(for: part, in: vault)
            }
            try output.write("\(line.time) \(shown.joined().inert)\n")
        }
        try output.flush()
    }

    private func name(for token: Substring, in vault: UnlockedVault?) -> String {
        guard let vault else { return "(unlock to see the name)" }
        let appItem = token.hasPrefix(Self.appTokenPrefix) ? Int64(token.dropFirst(Self.appTokenPrefix.count)) : nil
        let name = try? appItem.map(AppSecrets(of: vault.contents).label) ?? vault.name(forLogToken: String(token))
        return name.map { "\"\($0)\"" } ?? "(name not known)"
    }
}
