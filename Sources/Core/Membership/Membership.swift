/// The extra contents of a managed vault's header.
package struct Membership: Equatable, Sendable {
    /// The policy that the key was last split by, while a newer one waits for an unlock.
    package struct AppliedPolicy: Equatable, Sendable {
        @AsStored package var policy: Policy
        package var mainWay: Way

        package init(policy: Policy, mainWay: Way) {
            self.policy = policy
            self.mainWay = mainWay
        }

        package init(from reader: inout ByteReader) throws {
            _policy = try AsStored(from: &reader)
            mainWay = Way(stored: try reader.text())
        }

        package func write(to writer: inout ByteWriter) {
            $policy.write(to: &writer)
            writer.text(mainWay.description)
        }
    }

    package var address: AuthorityAddress
    /// Signs the device's requests. It is stored only here, under the device key, and so works while locked.
    package let key: SigningKey
    /// The last grant, as the authority signed it.
    package private(set) var statement: [UInt8]
    package private(set) var grant: Grant
    package var freshness: Freshness
    /// The time offline that the anchor covers.
    package var checkpoint = Duration.zero
    /// Why the last grant's policy cannot be followed, if it cannot.
    package var policyConflict: String?
    package var applied: AppliedPolicy?
    /// The login account for which root accepts a sign-in at the authority as a login.
    package var tie: Account?
    package var seen = SeenRevisions()
    package var lastSynchronized: Duration?
    /// Whether the authority has shown that it lacks this device, or changes that the cache has. A sync clears it.
    package var isForgotten = false
    package var escrow = PasswordEscrow()
    package var unknown = UnknownFields()

    package init(at address: AuthorityAddress, key: SigningKey, by renewal: Renewal) {
        self.address = address
        self.key = key
        statement = renewal.statement
        grant = renewal.grant
        freshness = renewal.freshness
    }

    /// Throws unless the statement is a grant from this authority to this device.
    package init(
        at address: AuthorityAddress, key: SigningKey, storedStatement statement: [UInt8], freshness: Freshness
    ) throws {
        guard let signed = SignedResponse(statement, signedBy: address.key), signed.device.bytes == key.publicKey,
            case .granted(let grant) = signed.response
        else { throw ByteReader.malformed }
        self.init(at: address, key: key, by: Renewal(statement: statement, grant: grant, freshness: freshness))
    }

    package var device: DeviceIdentity { DeviceIdentity(key.publicKey) }

    package mutating func renew(by renewal: Renewal) {
        statement = renewal.statement
        grant = renewal.grant
        freshness = renewal.freshness
        checkpoint = .zero
    }
}

/// A grant that was verified, and the clocks as it was asked for.
package struct Renewal: Sendable {
    package let statement: [UInt8]
    package let grant: Grant
    let freshness: Freshness

    package init(statement: [UInt8], grant: Grant, freshness: Freshness) {
        self.statement = statement
        self.grant = grant
        self.freshness = freshness
    }
}

/// What lets a managed vault take the account's new password without the former one, and without any other factor.
///
/// The account key is sealed to a key pair that only the authority can derive, and is stored only in the header, under
/// the device key. The authority gives out that pair's seed at a sign-in with a later password. So neither the device
/// nor the authority can open the escrow alone.
package struct PasswordEscrow: Equatable, Sendable {
    /// The version of the account's password that the vault has. Nil while that is the one with which it enrolled.
    package var passwordVersion: Int64?
    /// Nil until the vault has been unlocked under an authority of level 2.
    package var sealedAccountKey: [UInt8]?
}
