import CMortiseTSS
import Glibc
import MortiseEngine
import Synchronization

/// An agent's access to a TPM, shared by all its vaults. It keeps nothing loaded in the chip between requests.
package final class TPM: Sendable {
    /// Where to find the TPM.
    package enum Place: Sendable {
        /// The kernel's resource manager, whenever there is one.
        case usual
        case tcti(String)
        case nowhere
    }

    /// The folder of the ledger file.
    let folder: String
    private let place: Place
    /// Held during each series of commands.
    private let chipMutex = Mutex(())
    /// A connection whose last command timed out. Until it is answered, new requests fail without the full wait.
    private let unanswered = Mutex<(connection: Connection, since: Duration)?>(nil)
    /// The chip's counts of indices and keys when it last had room for another index. Locked during a health check.
    let lastRoom = Mutex<[UInt32?]>([])

    package init(at place: Place, folder: String) {
        self.place = place
        self.folder = folder
    }

    /// Whether one is meant to be used, whether or not it works.
    package var isConfigured: Bool { address != nil }

    var address: Address? {
        switch place {
        case .usual: access(Address.usual, F_OK) == 0 ? Address(text: Address.usual) : nil
        case .tcti(let text): Address(text: text)
        case .nowhere: nil
        }
    }

    /// This file exists while a process has handles loaded in a chip that would not flush them if the process died.
    private var marker: String { "\(folder)/talking" }

    /// Frees what a crash left in the chip, and what was released while the chip was unreachable. Failures are ignored.
    package func tidy() {
        if (try? Files.exists(marker)) == true {
            try? withChip { chip in
                _ = try chip.findStorageKey()
                try chip.prepareToLoad()
            }
        }
        guard (try? LedgerFile.exists(in: folder)) == true, let ledgerFile = try? LedgerFile(in: folder) else { return }
        tidy(ledgerFile)
    }

    func tidy(_ ledgerFile: LedgerFile) {
        for key in ledgerFile.ledgers.filter(\.needsAnchorUpdate).map(\.storageKey) {
            do {
                try withChip { chip in
                    try chip.confirm(key)
                    try ChipResources(chip: chip, ledgerFile: ledgerFile, key: key).removeDestroyedVaults()
                }
            } catch DeviceKeyError.lost {
                try? ledgerFile.edit(key) { $0.needsAnchorUpdate = false }
            } catch {}
        }
        for ledger in ledgerFile.ledgers where ledger.entries.contains(where: { !$0.isWanted }) {
            try? withChip {
                try ChipResources(chip: $0, ledgerFile: ledgerFile, key: ledger.storageKey).removeUnwanted()
            }
        }
    }

    /// Connects to the chip, runs `body`, and turns any failure into an error for the user.
    ///
    /// `body` is run again if the chip is out of handles.
    func withChip<Result>(_ body: (Chip) throws -> Result) throws -> Result {
        let address = address
        do {
            guard let address else { throw TPMError.notConfigured }
            try awaitLateAnswer(for: .seconds(1))
            for attempt in 1... {
                do {
                    // Nothing is flushed in the first attempts, since the handles' owner may be about to finish.
                    return try withChipOnce(at: address, flushingFirst: attempt > 2, body)
                } catch let code as ResponseCode where code.isOutOfHandles && attempt < 6 {
                    Machine.pause(milliseconds: 100 * UInt32(attempt))
                }
            }
            throw TPMError.busy
        } catch let code as ResponseCode {
            throw TPMError(code).explained(at: address?.text ?? "")
        } catch let error as TPMError {
            throw error.explained(at: address?.text ?? "")
        }
    }

    private func withChipOnce<Result>(at address: Address, flushingFirst: Bool, _ body: (Chip) throws -> Result) throws
        -> Result
    {
        guard let tss = mortise_load_tss() else { throw TPMError.noLibrary }
        var outcome: Swift.Result<Result, any Error> = .failure(TPMError.busy)
        try chipMutex.withLock { _ in
            try awaitLateAnswer(for: .zero)
            let connection = try Connection(to: address, with: tss)
            var chipLock: ChipLock?
            var isMarked = false
            let chip = try Chip(over: connection, with: tss) { [marker] chip in
                guard !address.isManaged else { return }
                chipLock = try ChipLock(at: chip.pinnedName)
                if try flushingFirst || Files.exists(marker) { try chip.flushLeftovers() }
                // The marker needs no sync, since a power cut also unloads the chip's handles.
                isMarked = (try? Descriptor(path: marker, flags: O_WRONLY | O_CREAT | O_NOFOLLOW)) != nil
            }
            outcome = Swift.Result { try body(chip) }
            if chip.end(), isMarked { unlink(marker) }
            if chip.hasTimedOut { unanswered.withLock { $0 = (connection, Machine.uptime) } }
            extendLifetime(chipLock)
        }
        return try outcome.get()
    }

    private func awaitLateAnswer(for time: Duration) throws {
        guard let (connection, since) = unanswered.withLock({ $0 }) else { return }
        // An old connection is given up, since it can stay dead after the chip has come back.
        let isAbandoned = Machine.uptime - since > Limits.Wait.tpm * 6
        guard isAbandoned || connection.descriptor.isReadable(within: time) else { throw TPMError.timedOut }
        unanswered.withLock { if $0?.connection === connection { $0 = nil } }
    }
}
