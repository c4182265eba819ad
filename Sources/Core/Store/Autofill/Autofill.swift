/// Finds the saved logins for a web page. Hand it to the code that fills in forms, which can then read nothing else.
///
/// It holds no key itself, and decrypts only with the provider key. Once the vault is locked, every use throws `inputNeeded`.
public struct Autofill: Sendable {
    /// What was found for a page.
    public struct Matches: Sendable {
        /// The logins that match the page, the closest first. Each record appears once.
        public package(set) var logins: [SavedLogin] = []
        /// The names of records that were not offered to an HTTP page because their address has no scheme, which means HTTPS.
        public internal(set) var takenForHTTPS: [String] = []
        /// Whether an entry that might have matched is damaged. Undamaged logins are still returned.
        public internal(set) var hasDamage = false

        package init() {}
    }

    fileprivate let vault: UnlockedVault

    /// The logins for the page at `address`. The caller must make sure that the request really comes from that page.
    ///
    /// Throws `badInput` if the address has no scheme. An address that is not plainly HTTP or HTTPS matches nothing.
    public func logins(for address: String) throws -> Matches {
        let address = Secret(copying: address.utf8)
        return try Origin(requestedPage: address).map { try logins(for: $0, at: address) } ?? Matches()
    }

    /// Without the page's whole `address`, logins whose match rule looks at the path are left out.
    package func logins(for page: Origin, at address: Secret? = nil) throws -> Matches {
        try PublicSuffixList.require()
        return try vault.contents.read(under: vault.lease) { table, keys in
            try LoginIndex(table: table.logins, keys: keys.provider).find(for: page, at: address)
        }
    }
}

extension UnlockedVault {
    /// Looks up logins by web address: the records that have a `url` field.
    public var autofill: Autofill { Autofill(vault: self) }
}
