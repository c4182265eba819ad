/// Lets a vault check one guess, or stretch one secret, at a time.
///
/// This way, several right guesses at once earn no delay, and many requests cannot take all the memory. A thread that
/// needs both this turn and the header's takes this one first.
package struct GuessQueue: Sendable {
    let turn: Turn<Void>
    package let resourceLimits: (any ResourceLimits)?

    /// Runs `body` while no guess has been counted but not yet checked.
    package func betweenGuesses<Result>(_ body: () throws -> Result) throws -> Result {
        try turn.take { _ in try body() }
    }

    /// Like ``betweenGuesses(_:)``, but also waits until the host has the memory for Argon2id at `cost`.
    ///
    /// A guess is counted within `body`, so one that is cancelled while it waits costs no try.
    package func inTurn<Result>(at cost: KDFParameters?, asking: GuardedConversation, _ body: () throws -> Result)
        throws -> Result
    {
        func waiting(notice: String?) throws {
            try asking.check()
            if let notice { asking.say(notice) }
        }
        return try betweenGuesses {
            guard let resourceLimits, let cost else { return try body() }
            return try resourceLimits.inTurn(memoryMiB: cost.memoryMiB, passes: cost.passes, waiting: waiting, body)
        }
    }
}
