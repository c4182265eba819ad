import CTSS
import Glibc
import MortiseCore

/// A C structure that is a 16-bit length and then room for that many bytes.
protocol SizedBuffer { init() }

extension TPM2B_DIGEST: SizedBuffer {}
extension TPM2B_NAME: SizedBuffer {}
extension TPM2B_PRIVATE: SizedBuffer {}
extension TPM2B_ID_OBJECT: SizedBuffer {}
extension TPM2B_ENCRYPTED_SECRET: SizedBuffer {}
extension TPM2B_MAX_BUFFER: SizedBuffer {}
extension TPM2B_MAX_NV_BUFFER: SizedBuffer {}

extension SizedBuffer {
    /// For what is no secret. Bytes for which there is no room are left out, and the chip then refuses the rest.
    init(_ bytes: [UInt8]) {
        self.init()
        bytes.withUnsafeBytes { fill(with: $0) }
    }

    var bytes: [UInt8] { withUnsafeBytes(of: self) { Array(Self.contents(of: $0)) } }

    mutating func fill(with bytes: UnsafeRawBufferPointer) {
        withUnsafeMutableBytes(of: &self) { buffer in
            let part = bytes.prefix(buffer.count - 2)
            buffer.storeBytes(of: UInt16(part.count), as: UInt16.self)
            UnsafeMutableRawBufferPointer(rebasing: buffer[2...]).copyBytes(from: part)
        }
    }

    static func contents(of buffer: UnsafeRawBufferPointer) -> Slice<UnsafeRawBufferPointer> {
        buffer[2...].prefix(Int(buffer.load(as: UInt16.self)))
    }
}

/// Memory for the arguments and results of one conversation's calls, which is wiped at its end.
final class Arena {
    private let tss: TSS
    private var blocks: [UnsafeMutableRawBufferPointer] = []
    private var results: [(slot: UnsafeMutableRawPointer, size: Int)] = []

    init(_ tss: TSS) { self.tss = tss }

    deinit {
        for (slot, size) in results {
            guard let result = slot.load(as: UnsafeMutableRawPointer?.self) else { continue }
            explicit_bzero(result, size)
            tss.pointee.Free(result)
        }
        for block in blocks {
            explicit_bzero(block.start, block.count)
            block.deallocate()
        }
    }

    /// For C's structures, which own nothing.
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
