/// What is handed to whoever fills in forms. It can ask for the logins of a page, and for nothing else.
///
/// It holds no key itself. Once the vault is locked, every use throws `inputNeeded`.
package struct Provider: Sendable {
    private let find: @Sendable (Origin, Secret?) throws -> Matches

    package init(of unlocked: UnlockedVault) {
        find = { page, address in
            try unlocked.contents.read(under: unlocked.lease) { table, keys in
                try Logins(table: table.logins, keys: keys.provider).find(for: page, at: address)
            }
        }
    }

    /// The logins for a page, exact hosts first. The caller must make sure that it is this page which asks.
    ///
    /// Without the page's whole `address`, a login whose rule looks at the path is left out.
    package func logins(for page: Origin, at address: Secret? = nil) throws -> Matches {
        try PublicSuffixList.require()
        return try find(page, address)
    }
}
