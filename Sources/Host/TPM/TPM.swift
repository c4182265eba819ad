import CMortiseTSS
import Glibc
import MortiseEngine
import Synchronization

/// One agent's way to a TPM, which all its vaults share. It holds nothing of the chip's between two requests.
package final class TPM: Sendable {
    /// Where it is to be found.
    package enum Place: Sendable {
        /// The kernel's resource manager, whenever there is one.
        case usual
        case tcti(String)
        case nowhere
    }

    /// Holds the journal.
    let folder: String
    private let place: Place
    /// Held for each conversation.
    private let talking = Mutex(())
    /// A connection whose last command has had no answer. Until it has, nobody need wait for another.
    private let unanswered = Mutex<(link: Link, since: Duration)?>(nil)
    /// How full the chip was when it last had room for another index. It is held throughout an examination.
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

    /// There while a process has handles in a chip that would not flush them if that process died.
    private var marker: String { "\(folder)/talking" }

    /// Frees what a crash left in the chip, or what was given up while it was away. Best effort.
    package func tidy() {
        if (try? Files.exists(marker)) == true {
            try? converse { chip in
                _ = try chip.findStorageKey()
                try chip.claim()
            }
        }
        guard (try? Journal.exists(in: folder)) == true, let journal = try? Journal(in: folder) else { return }
        tidy(journal)
    }

    func tidy(_ journal: Journal) {
        for key in journal.ledgers.filter(\.owesErasure).map(\.storageKey) {
            do {
                try converse { chip in
                    try chip.confirm(key)
                    try ChipResources(chip: chip, journal: journal, key: key).anchorErasures()
                }
            } catch DeviceKeyError.lost {
                try? journal.edit(key) { $0.owesErasure = false }
            } catch {}
        }
        for ledger in journal.ledgers where ledger.entries.contains(where: { !$0.isWanted }) {
            try? converse { try ChipResources(chip: $0, journal: journal, key: ledger.storageKey).removeUnwanted() }
        }
    }

    /// Has one conversation, and turns whatever goes wrong into an error for people.
    ///
    /// `body` is run again if the chip is out of handles.
    func converse<Result>(_ body: (Chip) throws -> Result) throws -> Result {
        let address = address
        do {
            guard let address else { throw Fault.notConfigured }
            try awaitLateAnswer(for: .seconds(1))
            for attempt in 1... {
                // At first the handles may be those of a program that is about to finish.
                do { return try converseOnce(at: address, flushingFirst: attempt > 2, body) } catch let code
                    as ResponseCode where code.isOutOfHandles && attempt < 6
                {
                    Machine.pause(milliseconds: 100 * UInt32(attempt))
                }
            }
            throw Fault.busy
        } catch let code as ResponseCode {
            throw Fault(code).explained(at: address?.text ?? "")
        } catch let fault as Fault {
            throw fault.explained(at: address?.text ?? "")
        }
    }

    private func converseOnce<Result>(at address: Address, flushingFirst: Bool, _ body: (Chip) throws -> Result) throws
        -> Result
    {
        guard let tss = mortise_load_tss() else { throw Fault.noLibrary }
        var outcome: Swift.Result<Result, any Error> = .failure(Fault.busy)
        try talking.withLock { _ in
            try awaitLateAnswer(for: .zero)
            let link = try Link(to: address, with: tss)
            var (turn, isMarked): (Turn?, Bool) = (nil, false)
            let chip = try Chip(over: link, with: tss) { [marker] chip in
                guard !address.isManaged else { return }
                turn = try Turn(at: chip.pinnedName)
                if try flushingFirst || Files.exists(marker) { try chip.flushLeftovers() }
                // It is not synced: a power cut empties the chip too.
                isMarked = (try? Descriptor(path: marker, flags: O_WRONLY | O_CREAT | O_NOFOLLOW)) != nil
            }
            outcome = Swift.Result { try body(chip) }
            if chip.end(), isMarked { unlink(marker) }
            if chip.isAwaited { unanswered.withLock { $0 = (link, Machine.uptime) } }
            extendLifetime(turn)
        }
        return try outcome.get()
    }

    private func awaitLateAnswer(for time: Duration) throws {
        guard let (link, since) = unanswered.withLock({ $0 }) else { return }
        // A connection can be dead for good, though the chip is back.
        guard Machine.uptime - since > Limits.Wait.tpm * 6 || link.answers(within: time) else { throw Fault.silent }
        unanswered.withLock { if $0?.link === link { $0 = nil } }
    }
}
