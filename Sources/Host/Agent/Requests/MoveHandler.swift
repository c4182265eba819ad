import MortiseCore
import MortiseWire

/// The two ends of `mortise adopt`. The client carries the bytes from one agent to the other.
struct MoveHandler {
    let vault: Vault
    let connection: Connection

    /// Sends the ticket in a frame of its own, then the vault. Erases that once the client says that it has arrived.
    func surrender(proof: Proof, to output: Download) throws {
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

    func adopt(_ request: Request, under settings: Settings, asking: any Conversation) throws {
        try settings.checkNewDeviceKey()
        var upload = Upload(from: connection)
        try vault.mover.adopt(
            ticket: request.bytes(.password) ?? Secret(copying: []), on: settings.protection(for: request),
            leavingHardware: request.has(.softwareKey), asking: asking
        ) { try upload.read(upTo: $0) }
    }
}
