/// The limits that a host with many users sets on one vault. A vault without them is unlimited.
package protocol ResourceLimits: Sendable {
    /// The most records, and the most documents. Listing and rotating hold every name in memory.
    var records: Int { get }

    /// Throws unless new data may grow the vault to `size` bytes. Nothing else is ever refused for its size.
    func checkGrowth(to size: Int, by growth: Int) throws

    /// Runs `body`, which stretches a secret at this cost, once there is room for that.
    ///
    /// While it waits it calls `waiting` repeatedly, sometimes with a notice for the person. `waiting` cancels by
    /// throwing.
    func inTurn<Result>(
        memoryMiB: Int, passes: Int, waiting: (_ notice: String?) throws -> Void, _ body: () throws -> Result
    ) throws -> Result
}
