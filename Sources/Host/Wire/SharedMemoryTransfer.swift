import MortiseBase

/// Either end of a transfer through a ``Window``. The slots are filled in rotation, and each is returned after use.
package struct SharedMemoryTransfer {
    private let window: Window
    private let send: (Message) throws -> Void
    private let receive: () throws -> Message

    package init(_ window: Window, send: @escaping (Message) throws -> Void, receive: @escaping () throws -> Message) {
        self.window = window
        self.send = send
        self.receive = receive
    }

    /// Sends what `fill` writes into one slot after another, until it returns zero.
    ///
    /// `prefetch` gets each slot and its sequence number `lead` slots early, and may have another thread fill it.
    package func produce(
        lead: Int = 0, prefetch: (_ turn: Int, UnsafeMutableRawBufferPointer) -> Void = { _, _ in },
        _ fill: (UnsafeMutableRawBufferPointer) throws -> Int
    ) throws {
        var prefetched = 0
        var filled = 0
        var emptied = 0
        func awaitSlots(leaving outstanding: Int) throws {
            while filled - emptied > outstanding {
                guard case .emptied = try receive() else { throw Self.outOfTurn }
                emptied += 1
            }
        }
        while true {
            try awaitSlots(leaving: Window.slots - 1 - lead)
            while lead > 0, prefetched <= filled + lead {
                window.markUsed(Window.slotBytes, inSlot: prefetched)
                prefetch(prefetched, window.slot(prefetched))
                prefetched += 1
            }
            let count: Int
            do { count = try fill(window.slot(filled)) } catch {
                window.markUsed(Window.slotBytes, inSlot: filled)
                // Deliver the bytes before the damage. They are intact, and may be all that is left of the document.
                if (error as? MortiseError)?.code == .damaged { try awaitSlots(leaving: 0) }
                throw error
            }
            guard count > 0 else { break }
            window.markUsed(count, inSlot: filled)
            try send(.filled(count))
            filled += 1
        }
        try awaitSlots(leaving: 0)
        try send(.filled(0))
    }

    /// Passes each filled slot to `take`. It returns only once the sender has marked the end.
    package func consume(_ take: (UnsafeRawBufferPointer) throws -> Void) throws {
        for turn in 0... {
            guard case .filled(let count) = try receive(), count <= Window.slotBytes else { throw Self.outOfTurn }
            if count == 0 { return }
            window.markUsed(count, inSlot: turn)
            try take(UnsafeRawBufferPointer(rebasing: window.slot(turn)[..<count]))
            try send(.emptied)
        }
    }

    private static let outOfTurn = MortiseError(.badInput, "The transfer did not follow the agent's protocol.")
}
