import CMortiseTSS
import MortiseEngine

/// Memory for the arguments and results of one ``Chip``'s ESAPI calls. It is all wiped when the arena is released.
final class Arena {
    private let tss: TSS
    private var blocks: [UnsafeMutableRawBufferPointer] = []
    private var results: [(slot: UnsafeMutableRawPointer, size: Int)] = []

    init(_ tss: TSS) { self.tss = tss }

    deinit {
        for (slot, size) in results {
            guard let result = slot.load(as: UnsafeMutableRawPointer?.self) else { continue }
            wipe(UnsafeMutableRawBufferPointer(start: result, count: size))
            tss.pointee.Free(result)
        }
        for block in blocks {
            wipe(block)
            block.deallocate()
        }
    }

    /// Copies a plain C structure into the arena. Its deinitializer is never run.
    func hold<Value>(_ value: Value) -> UnsafeMutablePointer<Value> {
        let pointer = UnsafeMutablePointer<Value>.allocate(capacity: 1)
        pointer.initialize(to: value)
        blocks.append(UnsafeMutableRawBufferPointer(start: pointer, count: MemoryLayout<Value>.size))
        return pointer
    }

    func buffer<Buffer: SizedBuffer>(_ bytes: [UInt8]) -> UnsafePointer<Buffer> { UnsafePointer(hold(Buffer(bytes))) }

    func buffer<Buffer: SizedBuffer>(_ secret: Secret) -> UnsafePointer<Buffer> {
        let buffer = hold(Buffer())
        secret.withExposedBytes { buffer.pointee.fill(with: $0) }
        return UnsafePointer(buffer)
    }

    /// A place for a result that libtss2 allocates.
    func output<Value>(_ type: Value.Type) -> Output<Value> {
        let slot = hold(UnsafeMutablePointer<Value>?.none)
        results.append((UnsafeMutableRawPointer(slot), MemoryLayout<Value>.size))
        return Output(slot: slot)
    }
}

/// A result that libtss2 allocates, and that its arena frees.
struct Output<Value> {
    let slot: UnsafeMutablePointer<UnsafeMutablePointer<Value>?>

    var pointer: UnsafeMutablePointer<Value> {
        get throws {
            guard let pointer = slot.pointee else { throw ByteReader.malformed }
            return pointer
        }
    }

    var value: Value { get throws { try pointer.pointee } }
}

extension Output where Value: SizedBuffer {
    /// Copied straight from where libtss2 put it, so that the stack never holds it.
    var secret: Secret {
        get throws {
            Secret(
                copying: Value.contents(of: UnsafeRawBufferPointer(start: try pointer, count: MemoryLayout<Value>.size))
            )
        }
    }
}
