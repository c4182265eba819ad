import CLinux
import Glibc
import MortiseBase

/// Memory that the agent shares with one client, through which a document passes in place of the socket.
///
/// The client reads and writes its own files. So the agent, which may be root, never acts on a descriptor that could
/// block it for ever or lend its powers to the client; and the two work side by side.
package final class Window {
    static let slots = 4
    static let slotBytes = 256 << 10
    package static let bytes = slots * slotBytes

    package let file: Descriptor
    private let memory: UnsafeMutableRawBufferPointer
    /// How far into it anything was put. Touching the rest would cost more than a short transfer does.
    fileprivate var used = 0

    /// Makes one whose size nobody can change, so that no access to it can fault.
    package convenience init() throws {
        let number = try systemCall("make shared memory") { mortise_fixed_memory_file(Self.bytes) }
        try self.init(mapping: Descriptor(number, name: "shared memory"))
    }

    package init(mapping file: Descriptor) throws {
        guard let start = mmap(nil, Self.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.number, 0), start != MAP_FAILED
        else { throw SystemError(code: errno, action: "map shared memory") }
        (self.file, memory) = (file, UnsafeMutableRawBufferPointer(start: start, count: Self.bytes))
    }

    deinit { munmap(memory.baseAddress, memory.count) }

    /// Only for when the other side will output no more of it, or that would output zeros.
    package func wipe() { explicit_bzero(memory.start, used) }

    fileprivate func slot(_ turn: Int) -> UnsafeMutableRawBufferPointer {
        UnsafeMutableRawBufferPointer(
            rebasing: memory.dropFirst(turn % Self.slots * Self.slotBytes).prefix(Self.slotBytes))
    }

    fileprivate func note(_ count: Int, inSlot turn: Int) {
        used = max(used, turn % Self.slots * Self.slotBytes + count)
    }
}

/// Either end of a transfer through a ``Window``. Its slots are filled in turn, and each is handed back once it is used.
package struct Conveyor {
    private let window: Window
    private let send: (Message) throws -> Void
    private let receive: () throws -> Message

    package init(_ window: Window, send: @escaping (Message) throws -> Void, receive: @escaping () throws -> Message) {
        (self.window, self.send, self.receive) = (window, send, receive)
    }

    /// Sends what `fill` puts into one slot after another, until it puts nothing.
    package func produce(_ fill: (UnsafeMutableRawBufferPointer) throws -> Int) throws {
        var (filled, emptied) = (0, 0)
        func awaitSlots(leaving outstanding: Int) throws {
            while filled - emptied > outstanding {
                guard case .emptied = try receive() else { throw Self.outOfTurn }
                emptied += 1
            }
        }
        while true {
            try awaitSlots(leaving: Window.slots - 1)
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
