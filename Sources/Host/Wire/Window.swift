import CMortiseLinux
import Glibc
import MortiseSystem

/// Memory that the agent shares with one client, through which a document passes in place of the socket.
///
/// The client reads and writes its own files. So the agent, which may be root, never acts on a descriptor that could
/// block it for ever or lend its powers to the client; and the two work side by side.
///
/// Its pages count as the agent's, and a client could keep its descriptor, so the agent takes them back at the end.
package final class Window {
    package enum Direction {
        case toAgent, toClient
    }

    static let slots = 8
    package static let slotBytes = 256 << 10
    package static let bytes = slots * slotBytes

    private let file: Descriptor
    private let direction: Direction
    private let memory: UnsafeMutableRawBufferPointer
    /// How far into it anything was put. Touching the rest would cost more than a short transfer does.
    private var used = 0

    /// Makes the agent's end. No client can change its size, so no access by the agent can fault.
    package convenience init(_ direction: Direction) throws {
        let number = try systemCall("make shared memory") {
            direction == .toAgent ? mortise_fixed_memory_file(Self.bytes) : mortise_private_memory_file(Self.bytes)
        }
        try self.init(Descriptor(number, name: "shared memory"), direction, access: PROT_READ | PROT_WRITE)
    }

    /// Makes the client's end.
    package convenience init(mapping file: Descriptor, _ direction: Direction) throws {
        try self.init(file, direction, access: direction == .toAgent ? PROT_READ | PROT_WRITE : PROT_READ)
    }

    private init(_ file: Descriptor, _ direction: Direction, access: Int32) throws {
        guard let start = mmap(nil, Self.bytes, access, MAP_SHARED, file.number, 0), start != MAP_FAILED
        else { throw SystemError(code: errno, action: "map shared memory") }
        self.file = file
        self.direction = direction
        memory = UnsafeMutableRawBufferPointer(start: start, count: Self.bytes)
    }

    deinit { munmap(memory.baseAddress, memory.count) }

    /// What the client is given.
    package func loan() throws -> Descriptor { direction == .toAgent ? file : try file.reopenedForReading() }

    /// Only for when the other side will output no more of it, or that would output zeros.
    package func wipe() { explicit_bzero(memory.start, used) }

    /// Frees its pages, whoever still has it. A client that is writing from it gets an error, and never zeros.
    package func takeBack() {
        used = 0
        if direction == .toClient { try? file.empty() } else { mortise_free_pages(file.number, Self.bytes) }
    }

    /// A copy of part of a slot, or nil if it was taken back. Reading the part itself could then end the process.
    package func copy(of part: UnsafeRawBufferPointer) throws -> Secret? {
        let offset = part.start - UnsafePointer(memory.start)
        let copy = try Secret(capacity: part.count) { try file.read(into: $0, at: offset) }
        return copy.count == part.count ? copy : nil
    }

    func slot(_ turn: Int) -> UnsafeMutableRawBufferPointer {
        UnsafeMutableRawBufferPointer(
            rebasing: memory.dropFirst(turn % Self.slots * Self.slotBytes).prefix(Self.slotBytes))
    }

    func note(_ count: Int, inSlot turn: Int) { used = max(used, turn % Self.slots * Self.slotBytes + count) }
}
