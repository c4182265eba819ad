import MortiseCore
import MortiseWire

/// The vaults on the system agent's disk, whether or not their accounts still exist.
struct Roster {
    let layout: Layout

    /// The names of the vaults' folders.
    var slots: [String] { (try? Files.names(in: layout.vaults)) ?? [] }

    private func owners(of isKept: (_ folder: String) -> Bool) -> [Account] {
        slots.compactMap(Account.init(slot:)).filter { isKept("\(layout.vaults)/\($0.slot)") }
            .sorted { ($0.name, $0.uid) < ($1.name, $1.uid) }
    }

    func entries() throws -> [RosterEntry] {
        try owners(of: Vault.exists).map { owner in
            RosterEntry(
                slot: owner.slot, name: owner.name, uid: Int(owner.uid),
                hasAccount: try Account(uid: owner.uid) == owner || (try? Account(named: owner.name)) == owner)
        }
    }

    /// Whose vault root means by a name: the account's if it has one, and otherwise a deleted account's.
    ///
    /// The name of a vault's folder always means just that vault.
    func owner(called name: String) throws -> Account {
        let (owners, account) = (
            owners { Vault.exists(at: $0) || Vault.isRevoked(at: $0) }, Result { try Account(named: name) }
        )
        if let account = try? account.get(), owners.contains(account) { return account }
        let former = owners.filter { $0.slot == name || $0.name == name }
        guard former.count < 2 else {
            throw MortiseError(
                .badInput, "Several deleted accounts were named \(name.quoted).",
                remedy: .advice("Name one of their vaults instead: \(former.map(\.slot).joined(separator: ", "))."))
        }
        return try former.first ?? account.get()
    }
}
