import Glibc
import MortiseCore
import MortiseFolders
import MortiseWire
import Synchronization

/// Keeps a current backup of a personal vault in its user's encrypted home, so that reinstalling the system loses nothing.
final class HomeBackup: Sendable {
    /// After a backup, the next waits this many times as long as it took, so that a large vault keeps no disk busy.
    private static let restFactor = 10

    private struct State {
        var isWanted = false
        var isRunning = false
        /// An uptime.
        var restsUntil = Duration.zero
    }

    private let state = Mutex(State())
    private let running = Mutex(())

    var isPending: Bool { state.withLock { $0.isWanted || $0.isRunning } }

    /// The time until the next backup is due. Nil if none is wanted.
    var wait: Duration? { state.withLock { $0.isWanted ? max(.zero, $0.restsUntil - Machine.uptime) : nil } }

    func schedule() { state.withLock { $0.isWanted = true } }

    /// Waits for a backup that is under way, and then runs `backUp` if another is wanted.
    func runIfPending(_ backUp: () throws -> Void) {
        running.withLock { _ in
            let start = Machine.uptime
            let isWanted = state.withLock { state in
                state.isRunning = exchange(&state.isWanted, with: false)
                return state.isRunning
            }
            guard isWanted else { return }
            do { try backUp() } catch { warn("The backup in a home was not written. \(MortiseError(error).message)") }
            let end = Machine.uptime
            state.withLock { state in
                state.isRunning = false
                state.restsUntil = end + (end - start) * Self.restFactor
            }
        }
    }

    /// How the file in `home` relates to the vault. Nil if there is none.
    static func relation(of vault: Vault, in home: Descriptor, as user: UserIdentity) throws -> BackupRelation? {
        let start: Secret
        do {
            start = try user.perform {
                try Descriptor(path: "\(home.stablePath)/\(homeBackupName)", flags: O_RDONLY | O_NOFOLLOW | O_NONBLOCK)
                    .read(upTo: BackupOrigin.length)
            }
        } catch let error as SystemError {
            return error.isMissing ? nil : .notABackup
        }
        return try vault.backups.relation(toBackupStartingWith: start)
    }

    /// As any backup does, it replaces a file only if the vault descends from that, and only with a whole one.
    static func write(_ vault: Vault, into home: Descriptor, as user: UserIdentity) throws {
        let relation = try relation(of: vault, in: home, as: user)
        guard relation != .current else { return }
        let path = "\(home.stablePath)/\(homeBackupName)"
        let draftPath = path + ".new"
        let draft = try user.perform {
            try Files.remove(draftPath)
            return try Descriptor(creating: draftPath)
        }
        defer { try? user.perform { try Files.remove(draftPath) } }
        // Written as the user, so that it counts against their quota and takes none of root's reserve.
        let summary = try vault.backUp { part in try user.perform { try draft.write(Secret(copying: part)) } }
        if let damage = summary.damage { throw damage }
        try draft.sync()
        try user.perform {
            if relation != nil, relation != .ancestor {
                var number = 1
                while try Files.exists("\(path).kept-\(number)") { number += 1 }
                try Files.rename(path, to: "\(path).kept-\(number)")
            }
            try Files.rename(draftPath, to: path)
        }
    }
}
