extension UnlockedVault {
    /// Fetches what has changed at the authority, and applies all of it or none. It counts as a check-in.
    ///
    /// A sync that is cut short goes on where it stopped. One that nobody asked for does not keep the vault from
    /// falling idle. `progress` is given the size of each page.
    @discardableResult
    package func sync(
        isUnattended: Bool = false, isCancelled: @escaping () -> Bool = { false }, progress: (Int) -> Void = { _ in }
    ) throws -> SyncSummary {
        _ = try vault.membership()
        let own = Lease(revocation: .locked, countsAsUse: !isUnattended)
        let watch = lease.watch { [lease] in own.revoke(because: lease.revocation) }
        defer {
            own.revoke()
            extendLifetime(watch)
        }
        return try vault.errands.withLock { _ in
            own.hold(try lease.keys())
            return try Errand(for: vault, under: own, isCancelled: isCancelled).sync(progress: progress)
        }
    }
}

extension Errand {
    fileprivate func sync(progress: (Int) -> Void) throws -> SyncSummary {
        try checkOwnWrites()
        var spool = try Spool(of: vault, under: lease, from: SyncPosition(base: membership.seen.head))
        var isFirst = true
        while true {
            let (body, time) = try ask(.sync, renewing: exchange(&isFirst, with: false), spool.position.write)
            guard let page = try? ByteReader.decode(body, SyncPage.init(from:)),
                page.isLast || (page.next.after, page.next.partial, page.next.offset) > spool.position.order
            else { throw Courier.unexpected }
            progress(page.changes.count)
            guard page.isLast else {
                try spool.add(page)
                continue
            }
            let summary = try Application.run(in: vault, under: lease) { membership in
                (membership.seen, membership.lastSynchronized) = (Seen(head: page.next.after), time)
                membership.isForgotten = false
            } _: { application in
                try application.inBulk {
                    try spool.forEachPage { try application.apply($0.changes) }
                    try application.apply(page.changes)
                }
            }
            spool.remove()
            vault.makeEscrow(with: lease)
            if summary != SyncSummary() { vault.report(.synchronized(summary)) }
            return summary
        }
    }
}

extension SyncPosition {
    fileprivate var order: (Int64, Int64, Int) { (after, partial, offset) }
}
