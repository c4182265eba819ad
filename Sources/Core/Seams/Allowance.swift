/// What a host that serves many users lets one vault take. A vault that has none may take all there is.
package protocol Allowance: Sendable {
    /// The most records, and the most documents. Listing and rotating hold every name in memory.
    var records: Int { get }

    /// Throws unless new data may grow the vault to `size` bytes. Nothing else is ever refused for its size.
    func checkGrowth(to size: Int, by growth: Int) throws

    /// Runs `body`, which stretches a secret at this cost, once there is room for that.
    ///
    /// Until then it calls `waiting` again and again, at times with words for the person. That gives up by throwing.
    func inTurn<Result>(
        memoryMiB: Int, passes: Int, waiting: (_ notice: String?) throws -> Void, _ body: () throws -> Result
    ) throws -> Result
}

extension Vault {
    /// Runs `body` once this vault may stretch a secret at `cost`, holding `guessing`.
    ///
    /// A guess is charged within `body`, so one that is given up while it waits costs nothing.
    func stretching<Result: Sendable>(at cost: Stretching?, asking: Mediator, _ body: () throws -> Result) throws
        -> Result
    {
        func waiting(notice: String?) throws {
            try asking.check()
            if let notice { asking.say(notice) }
        }
        return try guessing.withLock { _ in
            guard let allowance, let cost else { return try body() }
            return try allowance.inTurn(memoryMiB: cost.memoryMiB, passes: cost.passes, waiting: waiting, body)
        }
    }

    /// Runs `body`, which stores new data within a transaction, and throws if the vault may not hold that much.
    func growing(_ table: RecordTable, _ body: () throws -> Void) throws {
        guard let allowance else { return try body() }
        let (size, nextID) = (try table.database.size(), try table.nextID())
        try body()
        if case let grown = try table.database.size(), grown > size {
            try allowance.checkGrowth(to: grown + documents.usage(), by: grown - size)
        }
        // Counting is slow, and there are never more records than IDs.
        let highestID = try table.nextID() - 1
        guard highestID >= nextID, highestID > allowance.records, try table.count() ?? 0 > allowance.records else {
            return
        }
        throw MortiseError(
            overQuota: "The vault is at its quota of \(allowance.records.counting("record")).", "records")
    }
}

extension MortiseError {
    package init(overQuota cause: String, _ setting: String) {
        self.init(
            .failed, "\(cause) Nothing was stored.",
            remedy: .advice(
                "Remove what you no longer need, and purge its former versions. "
                    + "Or ask the administrator to raise quotas.\(setting)."))
    }
}
