import Synchronization

/// Says whether the vault may unlock with nobody there. An unlock opens it, and a lock that a person asked for closes it.
///
/// It is open while a file of the journal exists. So it outlasts a restart, and closing it needs no room on the disk.
final class UnattendedGate: Sendable {
    private let journal: Journal
    /// Holds even if the file cannot be removed.
    private let isClosed = Atomic(false)

    init(journal: Journal) { self.journal = journal }

    var isOpen: Bool { !isClosed.load(ordering: .acquiring) && journal.allowsUnattended }

    /// Opens it if the policy has such ways, unless a lock revokes `lease` meanwhile.
    func didUnlock(_ lease: Lease, under policy: Policy?) {
        isClosed.store(false, ordering: .releasing)
        if policy?.unattendedWays.isEmpty == false { journal.allowUnattended() }
        if lease.isRevoked { close {} }
    }

    /// For a policy that has gained its first such way, after a proof. A proof is no unlock.
    func openUnlessJustLocked(for lease: Lease) {
        guard !isClosed.load(ordering: .acquiring) else { return }
        journal.allowUnattended()
        if lease.isRevoked { close {} }
    }

    /// Closes it before `lock` as well as after, so that neither sort of unlock can slip in between.
    func close(around lock: () -> Void) {
        isClosed.store(true, ordering: .releasing)
        lock()
        isClosed.store(true, ordering: .releasing)
        journal.forbidUnattended()
    }
}
