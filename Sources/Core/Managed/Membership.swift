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

    init(at address: AuthorityAddress, key: SigningKey, by renewal: Renewal) {
        (self.address, self.key) = (address, key)
        (statement, grant, freshness) = (renewal.statement, renewal.grant, renewal.freshness)
    }

    var device: DeviceIdentity { DeviceIdentity(key.publicKey) }

    mutating func renew(by renewal: Renewal) {
        (statement, grant, freshness, checkpoint) = (renewal.statement, renewal.grant, renewal.freshness, .zero)
    }

    /// The same without what changes too often for the anchor.
    var lasting: Membership {
        var lasting = self
        lasting.freshness = Freshness(
            checkedInAt: ClockReading(wallTime: .zero, uptime: .zero, bootID: ""), powered: nil)
        (lasting.freshness.lapse, lasting.seen, lasting.lastSynchronized) = (freshness.lapse, Seen(), nil)
        lasting.isForgotten = false
        return lasting
    }

    init(from reader: inout ByteReader) throws {
        (address, key) = (try AuthorityAddress(from: &reader), try SigningKey(seed: reader.secret()))
        statement = try reader.bytes()
        guard let signed = Statement(statement, signedBy: address.key), signed.device.bytes == key.publicKey,
            case .granted(let granted) = signed.ruling
        else { throw ByteReader.malformed }
        (grant, freshness, checkpoint) = (granted, try Freshness(from: &reader), try reader.span())
        misfit = try reader.optional { try $0.text() }
        dealt = try reader.optional(Dealt.init(from:))
        tie = try reader.optional(Account.init(from:))
        (seen, lastSynchronized) = (try Seen(from: &reader), try reader.optional { try $0.span() })
        isForgotten = try reader.flag()
    }

    func write(to writer: inout ByteWriter) {
        address.write(to: &writer)
        writer.secret(key.seed)
        writer.bytes(statement)
        freshness.write(to: &writer)
        writer.span(checkpoint)
        writer.optional(misfit) { $0.text($1) }
        writer.optional(dealt) { $1.write(to: &$0) }
        writer.optional(tie) { $1.write(to: &$0) }
        seen.write(to: &writer)
        writer.optional(lastSynchronized) { $0.span($1) }
        writer.flag(isForgotten)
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
