import CMortiseTSS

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
    /// Use it only for data that is not secret. Bytes that do not fit are dropped, and the chip then rejects the value.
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
