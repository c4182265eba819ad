/// What the header of a managed vault holds besides.
struct Membership: Equatable, Sendable {
    /// The policy that the shares were dealt by, while a newer one waits for an unlock.
    struct Dealt: Equatable, Sendable {
        @AsStored var policy: Policy
        var mainWay: Way
    }

    var address: AuthorityAddress
    /// Signs the device's requests. It is stored only here, under the device key, and so works while locked.
    let key: SigningKey
    /// The last grant, as the authority signed it.
    private(set) var statement: [UInt8]
    private(set) var grant: Grant
    var freshness: Freshness
    /// The time offline that the anchor vouches for.
    var checkpoint = Duration.zero
    /// Why the last grant's policy cannot be followed, if it cannot.
    var misfit: String?
    var dealt: Dealt?
    /// The login for which a sign-in may vouch.
    var tie: Account?
    var seen = Seen()
    var lastSynchronized: Duration?
    /// Whether the authority has shown that it lacks this device, or changes that the cache has. A sync clears it.
    var isForgotten = false
    var escrow = PasswordEscrow()
    var unknown = UnknownFields()

    init(at address: AuthorityAddress, key: SigningKey, by renewal: Renewal) {
        (self.address, self.key) = (address, key)
        (statement, grant, freshness) = (renewal.statement, renewal.grant, renewal.freshness)
    }

    /// Throws unless the statement is a grant from this authority to this device.
    init(at address: AuthorityAddress, key: SigningKey, storedStatement statement: [UInt8], freshness: Freshness) throws
    {
        guard let signed = Statement(statement, signedBy: address.key), signed.device.bytes == key.publicKey,
            case .granted(let grant) = signed.ruling
        else { throw ByteReader.malformed }
        self.init(at: address, key: key, by: Renewal(statement: statement, grant: grant, freshness: freshness))
    }

    var device: DeviceIdentity { DeviceIdentity(key.publicKey) }

    mutating func renew(by renewal: Renewal) {
        (statement, grant, freshness, checkpoint) = (renewal.statement, renewal.grant, renewal.freshness, .zero)
    }
}

extension Membership.Dealt {
    init(from reader: inout ByteReader) throws {
        _policy = try AsStored(from: &reader)
        mainWay = Way(stored: try reader.text())
    }

    func write(to writer: inout ByteWriter) {
        $policy.write(to: &writer)
        writer.text(mainWay.description)
    }
}

/// A grant that was verified, and the clocks as it was asked for.
struct Renewal: Sendable {
    let statement: [UInt8]
    let grant: Grant
    let freshness: Freshness
}
