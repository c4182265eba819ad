import MortiseEngine

/// The stored state of an enrolment. It is not secret, and is useless without the key that made it.
struct Credential {
    /// Part of every stored enrolment, so it must never change. It is no domain name, so no website can claim it.
    static let relyingParty = "mortise:vault"

    static let saltLength = 32
    static let idLengths = 1...1023
    private static let version: UInt8 = 2

    /// What is known about the key's behaviour. Version 1 of the state has only `hidden`.
    struct Traits: OptionSet {
        let rawValue: UInt8

        /// The key refused a silent assertion even for the new credential, as with credProtect level 3.
        static let hidden = Traits(rawValue: 1)
        /// The key has been tested for whether it gives the secret with no touch and no PIN.
        static let measured = Traits(rawValue: 2)
        /// That test showed that it does.
        static let givesSecretUnasked = Traits(rawValue: 4)
        /// The last PIN that the key accepted was all digits.
        static let numericPIN = Traits(rawValue: 8)

        static let all: Traits = [.hidden, .measured, .givesSecretUnasked, .numericPIN]
    }

    let verification: Verification
    let salt: [UInt8]
    let publicKey: PublicKey
    let id: [UInt8]

    /// The model and serial number of the key that made the credential.
    let madeBy: ModelInfo
    var traits: Traits = []

    /// The verification that really guards the secret.
    var actualVerification: Verification { traits.contains(.givesSecretUnasked) ? .off : verification }

    /// A warning for the owner, if the key protects the secret less than it claims to.
    var warning: String? {
        guard traits.contains(.givesSecretUnasked) else { return nil }
        return verification == .required
            ? "This security key gives its secret without its PIN, so it counts as uv=off: the PIN does not protect "
                + "the vault from whoever has the key."
            : "This security key gives its secret without a touch, to any program that can reach it."
    }

    /// Version, mode, salt, public key, the ID's length (two bytes, big-endian), ID, traits, AAGUID and serial number.
    var state: [UInt8] {
        let head: [UInt8] = [Self.version, verification == .required ? 1 : 0]
        let idLength = [UInt8(truncatingIfNeeded: id.count >> 8), UInt8(truncatingIfNeeded: id.count)]
        let tail = [[traits.rawValue], madeBy.model, [UInt8(clamping: madeBy.serial.count)], madeBy.serial]
        return ([head, salt, publicKey.coordinates, idLength, id] + tail).flatMap { $0 }
    }
}

extension Credential {
    /// Parses ``state`` in its present version or version 1, and rejects anything else.
    init(state: [UInt8]) throws(KeyError) {
        var rest = state[...]
        func take(_ count: Int) throws(KeyError) -> [UInt8] {
            guard rest.count >= count else { throw .damagedState }
            defer { rest = rest.dropFirst(count) }
            return Array(rest.prefix(count))
        }
        func number(bytes: Int) throws(KeyError) -> Int { try take(bytes).reduce(0) { $0 << 8 | Int($1) } }

        let version = try number(bytes: 1)
        guard 1...Int(Self.version) ~= version else { throw .unknownStateVersion }
        let mode = try number(bytes: 1)
        guard mode <= 1 else { throw .damagedState }
        verification = mode == 1 ? .required : .off
        salt = try take(Self.saltLength)
        guard let key = PublicKey(coordinates: try take(PublicKey.length)) else { throw .damagedState }
        publicKey = key
        id = try take(number(bytes: 2))
        traits = Traits(rawValue: UInt8(try number(bytes: 1)))
        guard traits.isSubset(of: version == 1 ? .hidden : .all) else { throw .damagedState }
        madeBy = try ModelInfo(model: take(ModelInfo.modelLength), serial: take(number(bytes: 1)))
        guard Self.idLengths ~= id.count, rest.isEmpty else { throw .damagedState }
    }
}
