/// The version of the messages between a device and its authority.
package let authorityProtocolVersion = 1

/// An authority's permission for one device to unlock offline for a while. Times are the authority's, since 1970.
package struct Grant: Equatable, Sendable {
    package var account: String
    package var time: Duration
    package var signedInAt: Duration
    package var window: Duration
    /// It only ever grows.
    package var policyVersion: Int64
    /// The policy file, still unparsed.
    package var policy: [UInt8]
    /// The account's newest revision, so that a device can tell whether there is anything to fetch.
    package var revision: Int64
    /// Nil unless both the device and the authority speak level 2.
    package var details: GrantDetails?

    package init(
        account: String, time: Duration, signedInAt: Duration, window: Duration, policyVersion: Int64, policy: [UInt8],
        revision: Int64
    ) {
        self.account = account
        self.time = time
        self.signedInAt = signedInAt
        self.window = window
        self.policyVersion = policyVersion
        self.policy = policy
        self.revision = revision
    }

    fileprivate init(from reader: inout ByteReader) throws {
        self.init(
            account: try reader.text(), time: try reader.span(), signedInAt: try reader.span(),
            window: try reader.span(), policyVersion: try reader.i64(), policy: try reader.bytes(),
            revision: try reader.i64())
        if reader.remaining > 0 { details = try GrantDetails(from: &reader) }
    }

    fileprivate func write(to writer: inout ByteWriter) {
        writer.text(account)
        for span in [time, signedInAt, window] { writer.span(span) }
        writer.i64(policyVersion)
        writer.bytes(policy)
        writer.i64(revision)
        details?.write(to: &writer)
    }
}

/// What an authority says to a request.
package enum AuthorityResponse: Equatable, Sendable {
    /// The device must erase its vault.
    case revoked
    case granted(Grant)
    /// The request was not done. Nothing is renewed or revoked.
    case refused(MortiseError)
    /// Only the body matters.
    case informed
    /// The person has not finished with their identity provider. Ask again, this many seconds more slowly.
    case pending(slowerBy: Int)

    package func write(to writer: inout ByteWriter) {
        switch self {
        case .revoked: writer.text("revoked")
        case .informed: writer.text("informed")
        case .granted(let grant):
            writer.text("granted")
            grant.write(to: &writer)
        case .pending(let seconds):
            writer.text("pending")
            writer.u32(seconds)
        case .refused(let error):
            writer.text("refused")
            writer.u8(error.code.rawValue)
            writer.text(error.message)
            writer.optional(error.advice) { $0.text($1) }
        }
    }

    fileprivate init(from reader: inout ByteReader) throws {
        switch try reader.text() {
        case "revoked": self = .revoked
        case "informed": self = .informed
        case "granted": self = .granted(try Grant(from: &reader))
        case "pending": self = .pending(slowerBy: try reader.u32())
        case "refused":
            let code = MortiseError.Code(rawValue: try reader.u8()) ?? .failed
            let message = try reader.text().inert
            self = .refused(MortiseError(code, message, remedy: try reader.optional { .advice(try $0.text().inert) }))
        default: throw ByteReader.malformed
        }
    }
}

/// A response whose signature by the pinned key has been verified. No initializer skips that check.
package struct SignedResponse: Equatable, Sendable {
    /// With its signature, as it is stored.
    package let signed: [UInt8]
    package let endpoint: String
    package let device: DeviceIdentity
    package let nonce: [UInt8]
    package let response: AuthorityResponse
    package let bodyDigest: [UInt8]

    package init?(_ signed: [UInt8], signedBy key: AuthorityKey) {
        let message = Array(signed.dropLast(SigningKey.signatureBytes))
        let signature = signed.suffix(SigningKey.signatureBytes)
        guard SigningKey.verify(Array(signature), of: message, as: .response, by: key.bytes) else { return nil }
        var reader = ByteReader(Secret(copying: message))
        do {
            guard try reader.u32() == authorityProtocolVersion else { return nil }
            endpoint = try reader.text()
            device = DeviceIdentity(try reader.bytes())
            nonce = try reader.bytes()
            bodyDigest = try reader.bytes()
            response = try AuthorityResponse(from: &reader)
        } catch { return nil }
        // Any further bytes are ignored: a later version may add fields, and this one must still hear of a revocation.
        self.signed = signed
    }
}
