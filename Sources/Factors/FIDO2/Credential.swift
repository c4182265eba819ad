import MortiseCore

/// All that an enrolment keeps. None of it is secret, and none of it is of use without the key that made it.
struct Credential {
    /// Part of every stored enrolment, so it must never change. It is no domain name, so no website can claim it.
    static let relyingParty = "mortise:vault"

    static let saltLength = 32
    static let idLengths = 1...1023
    private static let version: UInt8 = 1

    let verification: Verification
    let salt: [UInt8]
    let publicKey: PublicKey
    let id: [UInt8]

    /// What the key looked like.
    let maker: Likeness
    /// Whether its key would not sign for it silently even when it was new, as with credProtect 3.
    var isHidden = false

    /// Version, mode, salt, public key, the ID's length in two big-endian bytes and the ID; then what is known of the key.
    var state: [UInt8] {
        let head: [UInt8] = [Self.version, verification == .required ? 1 : 0]
        let idLength = [UInt8(truncatingIfNeeded: id.count >> 8), UInt8(truncatingIfNeeded: id.count)]
        let tail = [[isHidden ? 1 : 0], maker.model, [UInt8(clamping: maker.mark.count)], maker.mark]
        return ([head, salt, publicKey.coordinates, idLength, id] + tail).flatMap { $0 }
    }
}

extension Credential {
    /// Reads exactly what ``state`` writes, and nothing else.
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

        guard try number(bytes: 1) == Self.version else { throw .unknownStateVersion }
        verification = try flag() ? .required : .off
        salt = try take(Self.saltLength)
        guard let key = PublicKey(coordinates: try take(PublicKey.length)) else { throw .damagedState }
        publicKey = key
        id = try take(number(bytes: 2))
        isHidden = try flag()
        maker = try Likeness(model: take(Likeness.modelLength), mark: take(number(bytes: 1)))
        guard Self.idLengths ~= id.count, rest.isEmpty else { throw .damagedState }
    }
}
