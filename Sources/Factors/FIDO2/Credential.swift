import MortiseEngine

/// All that an enrolment keeps. None of it is secret, and none of it is of use without the key that made it.
struct Credential {
    /// Part of every stored enrolment, so it must never change. It is no domain name, so no website can claim it.
    static let relyingParty = "mortise:vault"

    static let saltLength = 32
    static let idLengths = 1...1023
    private static let version: UInt8 = 2

    /// What is known of the key. Version 1 of the state has only the first.
    struct Traits: OptionSet {
        let rawValue: UInt8

        /// It would not sign for the credential silently even when that was new, as with credProtect 3.
        static let hidden = Traits(rawValue: 1)
        /// It has been asked whether it gives the secret with no touch and no PIN.
        static let measured = Traits(rawValue: 2)
        /// It does.
        static let givesSecretUnasked = Traits(rawValue: 4)
        /// The PIN that it last accepted was all digits.
        static let numericPIN = Traits(rawValue: 8)

        static let all: Traits = [.hidden, .measured, .givesSecretUnasked, .numericPIN]
    }

    let verification: Verification
    let salt: [UInt8]
    let publicKey: PublicKey
    let id: [UInt8]

    /// What the key looked like.
    let maker: ModelInfo
    var traits: Traits = []

    /// The verification that really guards the secret.
    var actualVerification: Verification { traits.contains(.givesSecretUnasked) ? .off : verification }

    /// What its owner should know, if the key guards the secret less than it claims to.
    var warning: String? {
        guard traits.contains(.givesSecretUnasked) else { return nil }
        return verification == .required
            ? "This security key gives its secret without its PIN, so it counts as uv=off: the PIN does not protect "
                + "the vault from whoever has the key."
            : "This security key gives its secret without a touch, to any program that can reach it."
    }

    /// Version, mode, salt, public key, the ID's length in two big-endian bytes and the ID; then what is known of the key.
    var state: [UInt8] {
        let head: [UInt8] = [Self.version, verification == .required ? 1 : 0]
        let idLength = [UInt8(truncatingIfNeeded: id.count >> 8), UInt8(truncatingIfNeeded: id.count)]
        let tail = [[traits.rawValue], maker.model, [UInt8(clamping: maker.mark.count)], maker.mark]
        return ([head, salt, publicKey.coordinates, idLength, id] + tail).flatMap { $0 }
    }
}

extension Credential {
    /// Reads exactly what ``state`` writes or wrote at version 1, and nothing else.
    init(state: [UInt8]) throws(Fault) {
        var rest = state[...]
        func take(_ count: Int) throws(Fault) -> [UInt8] {
            guard rest.count >= count else { throw .damagedState }
            defer { rest = rest.dropFirst(count) }
            return Array(rest.prefix(count))
        }
        func number(bytes: Int) throws(Fault) -> Int { try take(bytes).reduce(0) { $0 << 8 | Int($1) } }
        func flag() throws(Fault) -> Bool {
            let value = try number(bytes: 1)
            guard value <= 1 else { throw .damagedState }
            return value == 1
        }

        let version = try number(bytes: 1)
        guard 1...Int(Self.version) ~= version else { throw .unknownStateVersion }
        verification = try flag() ? .required : .off
        salt = try take(Self.saltLength)
        guard let key = PublicKey(coordinates: try take(PublicKey.length)) else { throw .damagedState }
        publicKey = key
        id = try take(number(bytes: 2))
        traits = Traits(rawValue: UInt8(try number(bytes: 1)))
        guard traits.isSubset(of: version == 1 ? .hidden : .all) else { throw .damagedState }
        maker = try ModelInfo(model: take(ModelInfo.modelLength), mark: take(number(bytes: 1)))
        guard Self.idLengths ~= id.count, rest.isEmpty else { throw .damagedState }
    }
}
