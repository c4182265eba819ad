import MortiseCore
import MortiseWire

/// The vaults on the system agent's disk, whether or not their accounts still exist.
struct VaultDirectory {
    let layout: Layout

    /// The names of the vaults' folders.
    var slots: [String] { (try? Files.names(in: layout.vaults)) ?? [] }

    /// The accounts that have a vault, or had when they were deleted.
    var owners: [Account] { owners(of: Vault.exists) }

    /// ``owners``, and the accounts that have only a revoked vault's tombstone.
    var ownersAndRevoked: [Account] { owners { Vault.exists(at: $0) || Vault.journal(at: $0).isRevoked } }

    private func owners(of isKept: (_ folder: String) -> Bool) -> [Account] {
        slots.compactMap(Account.init(slot:)).filter { isKept("\(layout.vaults)/\($0.slot)") }
            .sorted { ($0.name, $0.uid) < ($1.name, $1.uid) }
    }

    func entries() throws -> [VaultDirectoryEntry] {
        try owners.map { owner in
            VaultDirectoryEntry(
                slot: owner.slot, name: owner.name, uid: Int(owner.uid),
                hasAccount: try owner.exists)
        }
    }

    /// What to tell an account that has no vault, if it may have had one under another name or UID.
    func adviceOnFormerVault(of account: Account) -> MortiseError? {
        let former = owners.first { ($0.uid == account.uid || $0.name == account.name) && (try? $0.exists) == false }
        return former.map {
            MortiseError(
                .unenrolled,
                "A vault is kept for \($0.name.quoted) with UID \($0.uid), which this account may have been before.",
                advice:
                    "If it is yours, have root run `mortise vaults assign \($0.slot) \(account.name)`. If not, run `mortise init`."
            )
        }
    }

    /// The account whose vault root means by `name`: the existing account if it has a vault, or else a deleted one.
    ///
    /// The name of a vault's folder always means just that vault.
    func owner(called name: String, orTied tied: [Account] = []) throws -> Account {
        let owners = Set(ownersAndRevoked + tied)
        let account = Result { try Account(named: name) }
        if let account = try? account.get(), owners.contains(account) { return account }
        let former = owners.filter { $0.slot == name || $0.name == name }
        guard former.count < 2 else {
            throw MortiseError(
                .badInput, "Several deleted accounts were named \(name.quoted).",
                advice: "Name one of their vaults instead: \(former.map(\.slot).sorted().joined(separator: ", ")).")
        }
        return try former.first ?? account.get()
    }
}
