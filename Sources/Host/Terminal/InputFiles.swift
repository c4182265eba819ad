import Glibc
import MortiseSystem
import MortiseWire

/// Opens a file that the user named. `-` is standard input.
package func openInput(_ path: String) throws -> Descriptor {
    do { return path == "-" ? .standardInput : try Descriptor(path: path) } catch {
        throw MortiseError(unreadable: error)
    }
}

/// Reads the bytes that have arrived. It stops waiting if the agent sends a message, as it does on a lock.
package func readInput(_ file: Descriptor, upTo count: Int, watching agent: Descriptor?) throws -> Secret {
    // The writer of a silent pipe may be waiting for its turn at the terminal.
    if Interruption.hasTerminal, !file.isTerminal,
        try waitForAny([(agent, POLLIN), (file, POLLIN)], until: Machine.uptime + .milliseconds(100)) == nil
    {
        Interruption.restoreTerminal()
    }
    guard try waitForAny([(agent, POLLIN), (file, POLLIN)]) == 1 else { throw MortiseError(.cancelled, "Cancelled.") }
    do { return try file.readSome(upTo: count) } catch { throw MortiseError(unreadable: error) }
}

extension MortiseError {
    package init(unreadable error: SystemError) {
        self.init(.badInput, "\(error)", advice: "Check that it names a file that you may read.")
    }
}
