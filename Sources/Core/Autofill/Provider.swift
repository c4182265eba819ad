/// What is handed to whoever fills in forms. It can ask for the logins of a page, and for nothing else.
///
/// It holds no key itself. Once the vault is locked, every use throws `inputNeeded`.
package struct Provider: Sendable {
    private let find: @Sendable (Origin) throws -> (logins: [Login], damaged: Int)

    package init(of unlocked: UnlockedVault) {
        find = { page in
            try unlocked.vault.withKeys(of: unlocked.lease) { storage, keys in
                try Logins(table: storage.store.records.logins, keys: keys.provider).find(for: page)
            }
        }
    }

    /// The logins for a page, exact hosts first. That it is this page which asks is for the caller to make sure of.
    ///
    /// Damage keeps no sound login back. It is returned beside them.
    package func logins(for page: Origin) throws -> (logins: [Login], damage: MortiseError?) {
        try PublicSuffixList.require()
        let (logins, damaged) = try find(page)
        let damage = MortiseError(
            .damaged, "Autofill's copy of a login for this site is damaged, and was left out.",
            remedy: .advice("Run `mortise rotate`, which makes it anew from its record."))
        return (logins, damaged > 0 ? damage : nil)
    }
}
