import MortiseCore
import MortiseWire

/// The two ends of `mortise adopt`. The client carries the bytes from one agent to the other.
struct MoveHandler: Handler {
    let context: RequestContext

    /// Sends the ticket in a frame of its own, then the vault. Erases the vault once the client confirms its arrival.
    func surrender() throws {
        // It ends the session, even if it then fails.
        defer { userState.folders.settleSoon() }
        try vault.mover.surrender(proof: proof) {
            try connection.send(.data($0))
        } to: {
            try output.write(Secret(copying: $0))
        } confirm: {
            try output.flush()
            guard try connection.ask(.pull).count > 0 else {
                throw MortiseError(.cancelled, "The vault did not arrive.")
            }
        }
    }

    func adopt() throws {
        try authority.checkNotRevoked()
        try settings.checkNewDeviceKey()
        try vault.mover.adopt(
            ticket: request.bytes(.password) ?? Secret(copying: []), on: protection,
            leavingHardware: request.has(.softwareKey), asking: new, reading: Upload(from: connection).read)
    }
}
