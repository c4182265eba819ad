/// A lane that no one party, an address or an account, can fill.
///
/// Each party first goes through a lane of its own. However many requests it has, another's waits behind only a few.
final class FairWorkQueue: Sendable {
    private let ownSize: WorkQueue.Size
    private let shared: WorkQueue
    private let parties = Guarded<[[UInt8]: (workQueue: WorkQueue, present: Int)]>([:])

    init(_ size: WorkQueue.Size, narrowedTo widest: Int = .max, eachAtMost share: Int = .max) {
        ownSize = (min(size.width, widest, share), size.queue)
        shared = WorkQueue((min(size.width, widest), size.queue))
    }

    func pass<Result>(for party: [UInt8], _ work: () throws -> Result) throws -> Result {
        let own = parties.withLock { parties in
            let (workQueue, present) = parties[party] ?? (WorkQueue(ownSize), 0)
            parties[party] = (workQueue, present + 1)
            return workQueue
        }
        defer {
            parties.withLock { parties in
                parties[party]?.present -= 1
                if parties[party]?.present == 0 { parties[party] = nil }
            }
        }
        return try own.pass { try shared.pass(work) }
    }
}
