import CMortiseLinux
import Glibc
import MortiseSystem

/// Memory that the agent shares with one client. Documents pass through it instead of through the socket.
///
/// The client reads and writes its own files. So the agent, which may be root, never uses a descriptor that could block
/// it for ever or let the client act with its privileges; and the two processes work in parallel.
///
/// The pages are charged to the agent, and a client could keep its descriptor, so the agent frees them at the end.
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
    /// How many bytes from the start have been written. Wiping the rest would cost more than a short transfer does.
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

    package func descriptorForClient() throws -> Descriptor {
        direction == .toAgent ? file : try file.reopenedForReading()
    }

    /// Call this only once the other side has stopped reading, or it would output zeros.
    package func wipe() { explicit_bzero(memory.start, used) }

    /// Frees the pages, even if the client still maps them. A client that is writing from them gets an error, not
    /// zeros.
    package func reclaim() {
        used = 0
        if direction == .toClient { try? file.empty() } else { try? file.release(Self.bytes, at: 0) }
    }

    /// Copies part of a slot. Nil if the pages were freed, when reading the mapping directly would raise SIGBUS.
    package func copy(of part: UnsafeRawBufferPointer) throws -> Secret? {
        let offset = part.start - UnsafePointer(memory.start)
        let copy = try Secret(capacity: part.count) { try file.read(into: $0, at: offset) }
        return copy.count == part.count ? copy : nil
    }

    func slot(_ turn: Int) -> UnsafeMutableRawBufferPointer {
        UnsafeMutableRawBufferPointer(
            rebasing: memory.dropFirst(turn % Self.slots * Self.slotBytes).prefix(Self.slotBytes))
    }

    func markUsed(_ count: Int, inSlot turn: Int) { used = max(used, turn % Self.slots * Self.slotBytes + count) }
}
