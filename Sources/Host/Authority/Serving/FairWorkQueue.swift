/// A work queue that no single client, an address or an account, can fill.
///
/// Each client first passes a queue of its own. However many requests it sends, another client waits behind only a few.
final class FairWorkQueue: Sendable {
    private let ownSize: WorkQueue.Size
    private let shared: WorkQueue
    private let clients = Guarded<[[UInt8]: (workQueue: WorkQueue, present: Int)]>([:])

    init(_ size: WorkQueue.Size, narrowedTo widest: Int = .max, eachAtMost share: Int = .max) {
        ownSize = (min(size.width, widest, share), size.queue)
        shared = WorkQueue((min(size.width, widest), size.queue))
    }

    func pass<Result>(for client: [UInt8], _ work: () throws -> Result) throws -> Result {
        let own = clients.withLock { clients in
            let (workQueue, present) = clients[client] ?? (WorkQueue(ownSize), 0)
            clients[client] = (workQueue, present + 1)
            return workQueue
        }
        defer {
            clients.withLock { clients in
                clients[client]?.present -= 1
                if clients[client]?.present == 0 { clients[client] = nil }
            }
        }
        return try own.pass { try shared.pass(work) }
    }
}
