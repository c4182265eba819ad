import MortiseCore
@_spi(System) import MortiseSystem
import MortiseWire
import Synchronization

/// Decrypts a range of a document into shared memory. For a long range, a second thread fills every other slot.
enum DocumentFeed {
    private static let longBytes = 4 << 20
    /// The second thread has its next slot before it has finished the last, so it seldom sleeps.
    private static let lead = 3

    static func send(_ range: Range<Int>, from reader: DocumentReader, to sharedMemory: SharedMemoryTransfer) throws {
        // If no thread can be started, this one does all the work.
        let helper = range.count >= longBytes ? try? HelperThread(beside: reader) : nil
        defer { helper?.dismiss() }

        func part(_ turn: Int, _ slot: UnsafeMutableRawBufferPointer) -> Part {
            let offset = min(range.lowerBound + turn * Window.slotBytes, range.upperBound)
            return Part(offset: offset, slot: .init(rebasing: slot.prefix(range.upperBound - offset)))
        }
        var turn = 0
        try sharedMemory.produce(lead: helper == nil ? 0 : lead) { turn, slot in
            if !turn.isMultiple(of: 2) { helper?.begin(part(turn, slot)) }
        } _: { slot in
            defer { turn += 1 }
            guard let helper, !turn.isMultiple(of: 2) else { return try part(turn, slot).fill(from: reader) }
            return try helper.awaitOldest()
        }
    }
}

/// Unchecked because a slot belongs to one thread at a time, and outlasts the helper thread.
private struct Part: @unchecked Sendable {
    let offset: Int
    let slot: UnsafeMutableRawBufferPointer

    func fill(from reader: DocumentReader) throws -> Int { try reader.read(at: offset, into: slot) }
}

/// A thread that fills parts in the order that it is given them.
private final class HelperThread {
    private let parts: Queue<Part?>
    /// Nil comes last, once the thread will touch no slot again.
    private let results: Queue<Result<Int, any Error>?>

    init(beside reader: DocumentReader) throws {
        parts = try Queue()
        results = try Queue()
        // Unsafe only in name: from here on the new thread alone has it.
        nonisolated(unsafe) let own = try DocumentReader(alongside: reader)
        try detachThread { [parts, results] () -> Void in
            while let part = parts.next() { results.add(Result { try part.fill(from: own) }) }
            results.add(nil)
        }
    }

    func begin(_ part: Part) { parts.add(part) }

    func awaitOldest() throws -> Int { try (results.next() ?? .failure(MortiseError.locked)).get() }

    func dismiss() {
        parts.add(nil)
        while results.next() != nil { continue }
    }
}

/// Carries values from one thread to another, which waits for them.
private final class Queue<Value: Sendable>: Sendable {
    private let values = Mutex<[Value]>([])
    private let wakeup: WakeupSignal

    init() throws { wakeup = try WakeupSignal() }

    func add(_ value: Value) {
        values.withLock { $0.append(value) }
        wakeup.ring()
    }

    func next() -> Value {
        while true {
            if let value = values.withLock({ $0.isEmpty ? Value?.none : .some($0.removeFirst()) }) { return value }
            wakeup.wait()
        }
    }
}
