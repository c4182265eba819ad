/// One enrolled factor: what is needed to derive its key pair again, and the key shares sealed to that pair.
package struct Enrollment: Equatable, Sendable {
    package var id: String
    package var kind: Kind
    @AsStored package var options: [String: String] = [:]
    package var salt: [UInt8] = .random(count: identifierBytes)
    /// Nil for a strong factor.
    package var kdfParameters: KDFParameters?

    package var label: String
    /// The factor's own state.
    package var state: [UInt8] = []
    /// The device key's state for a guessable factor.
    var deviceState: [UInt8] = []
    /// The limit on wrong guesses in a row that the device key enforces, if it can. The limit cannot be changed.
    var deviceTries: Int?
    /// Empty while no allowed way holds this kind.
    var wrapper: [UInt8] = []
    /// Its shares of the spare ways. They have a wrapper of their own, since that one goes into backups.
    var spareWrapper: [UInt8] = []
    /// Whether its factor has ever replaced its state, and so should serve one unlock at a time.
    var hasChangingState = false
    /// Why the wrapper was destroyed, if it was.
    var invalidationReason: String?
    /// The account for which it may vouch at login.
    package var tie: Account?
    /// The options that its device has since proved to have, where they differ from those that it was enrolled with.
    var measuredOptions: [String: String] = [:]
    package var attempts = Attempts()
    var unknown = UnknownFields()

    package var strength: Strength { kdfParameters == nil ? .strong : .guessable }

    package var isLive: Bool { invalidationReason == nil }

    var actualOptions: [String: String] { options.merging(measuredOptions) { _, measured in measured } }

    /// Whether it is a device that gives its secret to whoever holds it, with no user verification.
    var isBareTap: Bool { actualOptions["uv"] == "off" }

    /// Whether it is within the limits of one that this vault could have made.
    package var isWellFormed: Bool {
        id.count == 6 && id.allSatisfy(\.isHexDigit) && kind.isWellFormed && salt.count == identifierBytes
            && state.count <= Limits.factorStateBytes && options.count <= Limits.factorOptions
            && options.allSatisfy { $0.utf8.count + $1.utf8.count <= Limits.factorOptionBytes }
    }

    /// The properties that decide which shares it gets. Its wrapper and the keyring both authenticate them.
    package var identity: [UInt8] { ByteWriter.bytes(writeIdentity) }

    /// The same factor in another vault: without its wrapper, counters and tie.
    package func afterMove(label: String) -> Enrollment {
        Enrollment(
            id: id, kind: kind, options: options, salt: salt, kdfParameters: kdfParameters, label: label, state: state)
    }

    /// Destroys the wrapper and everything that its key pair is derived from, and keeps only the reason.
    mutating func invalidate(because reason: String) {
        state = []
        deviceState = []
        deviceTries = nil
        wrapper = []
        spareWrapper = []
        salt = []
        tie = nil
        unknown = UnknownFields()
        invalidationReason = String(reason.unicodeScalars.prefix(200))
    }

    /// The key pair of a strong factor's secret.
    func keyPair(fromStrong secret: Secret) -> KeyPair { KeyPair(fromStrong: secret, salt: salt) }

    /// The key pair of a guessable factor's secret, once stretched. Neither it nor the device suffices alone.
    func keyPair(fromStretched stretched: Secret, on device: any DeviceKey, binding: [UInt8]) throws -> KeyPair {
        let bound = try device.bind(stretched, state: deviceState, under: binding)
        return KeyPair(seed: Purpose.wrappingSeed.derive(Secret(copying: salt), stretched, bound))
    }

    /// The key pair that `secret` yields, whether or not it is the right one.
    func keyPair(from secret: Secret, on device: any DeviceKey, binding: [UInt8]) throws -> KeyPair {
        guard let kdfParameters else { return keyPair(fromStrong: secret) }
        return try keyPair(fromStretched: kdfParameters.stretch(secret, salt: salt), on: device, binding: binding)
    }
}

extension Enrollment {
    /// Reads an ``identity``, and leaves all else empty.
    init(identityFrom reader: inout ByteReader) throws {
        let id = try reader.text()
        let kind = Kind(try reader.text())
        let (options, stored) = try reader.withBytes { try $0.pairs() }
        self.init(id: id, kind: kind, salt: try reader.bytes(), label: "")
        _options = AsStored(options, readFrom: stored)
        kdfParameters = try reader.optional { KDFParameters(memoryMiB: try $0.u32(), passes: try $0.u32()) }
        guard kdfParameters?.isWithinBounds != false else { throw ByteReader.malformed }
    }

    func writeIdentity(to writer: inout ByteWriter) {
        writer.text(id)
        writer.text(kind.description)
        if let stored = $options.bytes { writer.append(stored) } else { writer.pairs(options) }
        writer.bytes(salt)
        writer.optional(kdfParameters) { writer, cost in
            writer.u32(cost.memoryMiB)
            writer.u32(cost.passes)
        }
    }
}

extension KeyPair {
    /// The key pair of a strong factor's secret, in the enrolment that has `salt`.
    package init(fromStrong secret: Secret, salt: [UInt8]) {
        self.init(seed: Purpose.wrappingSeed.derive(Secret(copying: salt), secret))
    }
}
