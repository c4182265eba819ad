/// What a device of level 2 says of itself when it checks in or syncs. Nothing proves any of it.
package struct DeviceReport: Equatable, Sendable {
    package var version = mortiseVersion
    /// The word of a ``DeviceProtection``.
    package var deviceKey: String
    /// The kinds that are enrolled and usable, sorted.
    package var factors: [String]
    package var hasEncryptedHome: Bool
    /// Whether the vault was unable to follow the last policy that it got.
    package var hasPolicyConflict: Bool

    package init(deviceKey: String, factors: [String], hasEncryptedHome: Bool, hasPolicyConflict: Bool) {
        self.deviceKey = deviceKey
        self.factors = factors
        self.hasEncryptedHome = hasEncryptedHome
        self.hasPolicyConflict = hasPolicyConflict
    }

    /// Further bytes are ignored, so that a later device can say more.
    package init(_ encoded: [UInt8]) throws {
        guard encoded.count <= Limits.deviceReportBytes else { throw ByteReader.malformed }
        var reader = ByteReader(Secret(copying: encoded))
        version = try reader.text()
        deviceKey = try reader.text()
        factors = try reader.list { try $0.text() }
        hasEncryptedHome = try reader.flag()
        hasPolicyConflict = try reader.flag()
    }

    package var encoded: [UInt8] {
        ByteWriter.bytes { writer in
            for text in [version, deviceKey] { writer.text(text) }
            writer.list(factors) { $0.text($1) }
            for flag in [hasEncryptedHome, hasPolicyConflict] { writer.flag(flag) }
        }
    }

    /// Reads the report that may end a request's body.
    package static func trailing(in reader: inout ByteReader) throws -> DeviceReport? {
        reader.remaining > 0 ? try DeviceReport(reader.bytes()) : nil
    }
}
