/// Lets a vault check one guess, or stretch one secret, at a time.
///
/// So right guesses at one moment earn no delay, and many requests at once cannot take all the memory. Where a thread
/// needs this turn and the header's, it takes this one first.
package struct GuessQueue: Sendable {
    let turn: Turn<Void>
    package let allowance: (any Allowance)?

    /// Runs `body` while no guess is between its charge and its verdict.
    package func betweenGuesses<Result>(_ body: () throws -> Result) throws -> Result {
        try turn.take { _ in try body() }
    }

    /// The same, once this vault may stretch a secret at `cost`.
    ///
    /// A guess is charged within `body`, so one that is given up while it waits costs nothing.
    package func inTurn<Result>(at cost: KDFParameters?, asking: GuardedConversation, _ body: () throws -> Result)
        throws -> Result
    {
        func waiting(notice: String?) throws {
            try asking.check()
            if let notice { asking.say(notice) }
        }
        return try betweenGuesses {
            guard let allowance, let cost else { return try body() }
            return try allowance.inTurn(memoryMiB: cost.memoryMiB, passes: cost.passes, waiting: waiting, body)
        }
    }
}
