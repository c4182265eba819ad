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
