extension SyncSession {
    func writeAndApply(_ changes: Secret) throws {
        try send(changes) { receipt in
            let isLong = changes.count > Limits.syncPageBytes
            _ = try ChangeApplier.run(
                in: account.contents, under: lease, isLong: isLong, editing: { $0.seen.add(receipt) }
            ) {
                applier in
                guard isLong else { return try applier.apply(changes) }
                try applier.inBulk { try applier.apply(changes) }
            }
        }
    }

    /// Has the authority make `changes`, and then calls `keep` to make the same ones here.
    func write(_ changes: Secret, then keep: () throws -> Void) throws {
        try send(changes) { receipt in
            try keep()
            try account.headers.edit { $0.membership?.seen.add(receipt) }
        }
    }

    /// Has the authority make `changes`, and then calls `keep` to bring the cache into line.
    private func send(_ changes: Secret, keep: (Receipt) throws -> Void) throws {
        let body = try ask(.write, WriteRequest(seen: membership.seen, changes: changes).write).body
        do { try keep(ByteReader.decode(body, Receipt.init(from:))) } catch {
            throw MortiseError(error).explained(before: "The authority has made the change, but this device has not.")
                .with(remedy: .sync)
        }
    }

    func sync(progress: (Int) -> Void) throws -> SyncSummary {
        try checkOwnWrites()
        var spool = try Spool(of: account.contents, under: lease, from: SyncPosition(base: membership.seen.head))
        // An authority of level 1 would refuse the report.
        let report = membership.grant.details == nil ? nil : try account.deviceReport()
        var isFirst = true
        while true {
            let (body, time) = try ask(.sync, renewing: exchange(&isFirst, with: false)) { writer in
                spool.position.write(to: &writer)
                if let report { writer.bytes(report.encoded) }
            }
            guard let page = try? ByteReader.decode(body, SyncPage.init(from:)),
                page.isLast || (page.next.after, page.next.partial, page.next.offset) > spool.position.order
            else { throw AuthorityClient.unexpected }
            progress(page.changes.count)
            guard page.isLast else {
                try spool.add(page)
                continue
            }
            let summary = try ChangeApplier.run(in: account.contents, under: lease, isLong: !spool.isEmpty) {
                membership in
                membership.seen = SeenRevisions(head: page.next.after)
                membership.lastSynchronized = time
                membership.isForgotten = false
            } _: { applier in
                try applier.inBulk {
                    try spool.forEachPage { try applier.apply($0.changes) }
                    try applier.apply(page.changes)
                }
            }
            spool.remove()
            try account.unlocker.reloadSessionKeys(under: lease)
            account.unlocker.makeEscrow(with: lease)
            if summary != SyncSummary() { account.report(.synchronized(summary)) }
            try followNewerKey()
            return summary
        }
    }
}

extension SyncPosition {
    fileprivate var order: (Int64, Int64, Int) { (after, partial, offset) }
}
