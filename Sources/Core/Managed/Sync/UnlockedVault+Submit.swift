/// Notes what a write would change, for the authority to agree to first.
final class Rehearsal {
    /// Rolls the rehearsal's transaction back.
    fileprivate static let over = MortiseError(.cancelled, "The rehearsal is over.")

    fileprivate var changes = ByteWriter()

    func note(_ change: Change) throws {
        change.write(to: &changes)
        guard changes.count <= Limits.writeBytes else {
            throw MortiseError(
                .badInput, "A managed vault stores up to \(Limits.writeBytes >> 20) MiB of records at a time.",
                remedy: .advice("Nothing was stored. Split the file, and import each part."))
        }
    }
}

// A managed vault is a cache, so nothing changes in it that its authority has not stored.
extension UnlockedVault {
    /// Runs `body` and undoes it, has the authority make the same changes to the records, and only then makes them here.
    ///
    /// `keep` makes them here, where that is not just to apply what the authority was sent.
    func submit(_ body: (Records) throws -> Void, keeping keep: (() throws -> Void)? = nil) throws {
        try onErrand { errand in
            let rehearsal = Rehearsal()
            try vault.withKeys(of: lease) { storage, keys in
                do {
                    try storage.store.commit(expecting: keys.generation.keyID, writing: nil) { table in
                        rehearsal.changes = ByteWriter()
                        var records = Records(table, keys: keys)
                        records.rehearsal = rehearsal
                        try body(records)
                        throw Rehearsal.over
                    }
                } catch let error as MortiseError where error == Rehearsal.over {}
            }
            guard rehearsal.changes.count > 0 else { return }
            guard let keep else { return try errand.writeAndApply(rehearsal.changes.written) }
            try errand.write(rehearsal.changes.written) { receipt in
                try keep()
                try vault.editHeader { $0.membership?.seen.add(receipt) }
            }
        }
    }
}

extension Errand {
    func writeAndApply(_ changes: Secret) throws {
        try write(changes) { receipt in
            _ = try Application.run(in: vault, under: lease, editing: { $0.seen.add(receipt) }) { application in
                guard changes.count > Limits.syncPageBytes else { return try application.apply(changes) }
                try application.inBulk { try application.apply(changes) }
            }
        }
    }

    /// Has the authority make `changes`, and then calls `keep` to bring the cache into line.
    func write(_ changes: Secret, keep: (Receipt) throws -> Void) throws {
        let body = try ask(.write, WriteRequest(seen: membership.seen, changes: changes).write).body
        do { try keep(ByteReader.decode(body, Receipt.init(from:))) } catch {
            let error = MortiseError(error)
            throw MortiseError(
                error.code, "The authority has made the change, but this device has not. \(error.message)",
                remedy: .sync)
        }
    }
}
