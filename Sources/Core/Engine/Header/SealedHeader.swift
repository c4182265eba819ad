/// A vault's header as it is stored: its factors' wrapped keys, its policy and its counters, encrypted.
public struct SealedHeader: Equatable, Sendable {
    private static let layout: Structure.Layout = (title: "vault's header file", version: 1)

    package var generation: Generation
    /// Which kind of device key to ask. Nil if that is damaged.
    package var protection: DeviceProtection?
    package var binding: [UInt8]
    /// A ``Header``, sealed under the device key.
    package var header: [UInt8]
    /// A ``RecoveryWrapper``. It repeats part of the header, so that either can stand in for the other.
    package var rescue: [UInt8]
    /// In a commit, the key ID that the store is expected to hold beforehand.
    package var replacedKeyID: [UInt8] = []

    package init(
        generation: Generation, protection: DeviceProtection?, binding: [UInt8], header: [UInt8], rescue: [UInt8]
    ) {
        self.generation = generation
        self.protection = protection
        self.binding = binding
        self.header = header
        self.rescue = rescue
    }

    package init(_ header: Header, sealedUnder key: HeaderKey) throws {
        self.init(
            generation: header.generation, protection: header.protection, binding: header.binding,
            header: header.sealed(under: key), rescue: try header.rescue())
    }

    /// Reads what ``bytes`` gave. Throws `damaged` if they are not a header's.
    public init(bytes: [UInt8]) throws {
        do {
            var fields = try Structure(Self.layout, decoding: Secret(copying: bytes))
            self.init(
                generation: try fields.take("generation", Generation.init(from:)),
                protection: try fields.take("device") { DeviceProtection(rawValue: try $0.text()) },
                binding: try fields.take("binding") { try $0.bytes() },
                header: try fields.take("header") { try $0.bytes() },
                rescue: try fields.take("rescue") { try $0.bytes() })
            _ = try fields.unknownFields()
        } catch let error as MortiseError where error.cause == .malformedData {
            throw MortiseError(.damaged, "The stored header is damaged, or is not a vault's.", remedy: .restoreBackup)
        }
    }

    /// The bytes for a ``HeaderStore`` to keep.
    public var bytes: [UInt8] {
        var fields = Structure()
        fields.add("generation", generation.write)
        fields.add("device") { $0.text(protection?.rawValue ?? "") }
        fields.add("binding") { $0.bytes(binding) }
        fields.add("header") { $0.bytes(header) }
        fields.add("rescue") { $0.bytes(rescue) }
        return ByteWriter.bytes { fields.write(as: Self.layout, to: &$0) }
    }
}
