/// One factor's hold on the vault: what it takes to make its key pair again, and the shares sealed to that pair.
struct Enrollment: Equatable, Sendable {
    var id: String
    var kind: Kind
    var options: [String: String] = [:]
    var salt: [UInt8] = .random(count: identifierBytes)
    /// Nil for a strong factor.
    var stretching: Stretching?

    var label: String
    /// The factor's own state.
    var state: [UInt8] = []
    /// The device key's state for a guessable factor.
    var deviceState: [UInt8] = []
    /// The misses in a row that the device was told to allow, if it counts them. It cannot be told again.
    var deviceTries: Int?
    /// Empty while no allowed way holds this kind.
    var wrapper: [UInt8] = []
    /// Why the wrapper was destroyed, if it was.
    var loss: String?
    /// The account for which it may vouch at login.
    var tie: Account?
    var attempts = Attempts()

    var strength: Strength { stretching == nil ? .strong : .guessable }

    var isLive: Bool { loss == nil }

    /// The properties that decide its shares. Its wrapper and the keyring both vouch for them.
    var identity: [UInt8] { ByteWriter.bytes(writeIdentity) }

    /// Destroys the wrapper and all that led to it, and keeps only the reason.
    mutating func invalidate(because reason: String) {
        (state, deviceState, deviceTries, wrapper, salt, tie) = ([], [], nil, [], [], nil)
        loss = String(reason.unicodeScalars.prefix(200))
    }

    /// The key pair of a strong factor's secret.
    func keyPair(fromStrong secret: Secret) -> KeyPair {
        KeyPair(seed: Purpose.wrappingSeed.derive(Secret(copying: salt), secret))
    }

    /// The key pair of a guessable factor's secret, once stretched. Neither it nor the device suffices alone.
    func keyPair(fromStretched stretched: Secret, on device: any DeviceKey, binding: [UInt8]) throws -> KeyPair {
        let bound = try device.bind(stretched, state: deviceState, under: binding)
        return KeyPair(seed: Purpose.wrappingSeed.derive(Secret(copying: salt), stretched, bound))
    }

    /// The key pair that `secret` yields, whether or not it is the right one.
    func keyPair(from secret: Secret, on device: any DeviceKey, binding: [UInt8]) throws -> KeyPair {
        guard let stretching else { return keyPair(fromStrong: secret) }
        return try keyPair(fromStretched: stretching.stretch(secret, salt: salt), on: device, binding: binding)
    }
}

extension Enrollment {
    init(from reader: inout ByteReader) throws {
        id = try reader.text()
        kind = Kind(try reader.text())
        options = try reader.pairs()
        salt = try reader.bytes()
        stretching = try reader.optional { Stretching(memoryMiB: try $0.u32(), passes: try $0.u32()) }
        label = try reader.text()
        state = try reader.bytes()
        deviceState = try reader.bytes()
        wrapper = try reader.bytes()
        deviceTries = try reader.optional { try $0.u32() }
        loss = try reader.optional { try $0.text() }
        tie = try reader.optional(Account.init(from:))
        attempts = try Attempts(from: &reader)
        guard stretching?.isWithinBounds != false else { throw ByteReader.malformed }
    }

    func write(to writer: inout ByteWriter) {
        writeIdentity(to: &writer)
        writer.text(label)
        for part in [state, deviceState, wrapper] { writer.bytes(part) }
        writer.optional(deviceTries) { $0.u32($1) }
        writer.optional(loss) { $0.text($1) }
        writer.optional(tie) { $1.write(to: &$0) }
        attempts.write(to: &writer)
    }

    private func writeIdentity(to writer: inout ByteWriter) {
        writer.text(id)
        writer.text(kind.description)
        writer.pairs(options)
        writer.bytes(salt)
        writer.optional(stretching) { writer, cost in
            writer.u32(cost.memoryMiB)
            writer.u32(cost.passes)
        }
    }
}
