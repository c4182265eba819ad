import MortiseBase

/// Either end of a transfer through a ``Window``. Its slots are filled in turn, and each is handed back once it is used.
package struct SharedMemoryTransfer {
    private let window: Window
    private let send: (Message) throws -> Void
    private let receive: () throws -> Message

    package init(_ window: Window, send: @escaping (Message) throws -> Void, receive: @escaping () throws -> Message) {
        self.window = window
        self.send = send
        self.receive = receive
    }

    /// Sends what `fill` puts into one slot after another, until it puts nothing.
    ///
    /// `foresee` is shown each slot, with the number of its turn, `lead` turns early, and may have it filled meanwhile.
    package func produce(
        lead: Int = 0, foresee: (_ turn: Int, UnsafeMutableRawBufferPointer) -> Void = { _, _ in },
        _ fill: (UnsafeMutableRawBufferPointer) throws -> Int
    ) throws {
        var foreseen = 0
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
            while lead > 0, foreseen <= filled + lead {
                window.note(Window.slotBytes, inSlot: foreseen)
                foresee(foreseen, window.slot(foreseen))
                foreseen += 1
            }
            let count: Int
            do { count = try fill(window.slot(filled)) } catch {
                window.note(Window.slotBytes, inSlot: filled)
                // What came before the damage is sound, and may be all that is left of the document.
                if (error as? MortiseError)?.code == .damaged { try awaitSlots(leaving: 0) }
                throw error
            }
            guard count > 0 else { break }
            window.note(count, inSlot: filled)
            try send(.filled(count))
            filled += 1
        }
        try awaitSlots(leaving: 0)
        try send(.filled(0))
    }

    /// Gives `take` each slot as it comes. It returns only if the other side has said that there is no more.
    package func consume(_ take: (UnsafeRawBufferPointer) throws -> Void) throws {
        for turn in 0... {
            guard case .filled(let count) = try receive(), count <= Window.slotBytes else { throw Self.outOfTurn }
            if count == 0 { return }
            window.note(count, inSlot: turn)
            try take(UnsafeRawBufferPointer(rebasing: window.slot(turn)[..<count]))
            try send(.emptied)
        }
    }

    private static let outOfTurn = MortiseError(.badInput, "The transfer did not follow the agent's protocol.")
}
