/// The level of the protocol that this Mortise speaks. A level adds to the messages of a version, and each end sends the
/// other only what the other's level has.
package let authorityProtocolLevel = 2

/// What a device can ask of its authority. Each is a POST to its ``path``.
@nonexhaustive public enum Endpoint: String, CaseIterable, Sendable {
    /// No body. The answer's is a ``Greeting``.
    case hello
    /// A sealed ``SignInRequest`` without a credential. The answer's body is an ``Invitation``.
    case invite
    /// A sealed ``SignInRequest``. The answer is a grant, or `pending` until an invitation is taken up.
    case signIn = "sign-in"
    /// No body at level 1, and then ``SeenRevisions`` and a ``DeviceReport``. The answer is a grant, with any ``KeyHandover``.
    case checkIn = "check-in"
    /// No body. The device is revoked at its own wish.
    case leave
    // The bodies of these and of their answers are sealed under the data key, and each answer is a grant too.
    /// A ``SyncPosition``, and perhaps a ``DeviceReport``. The answer's body is a ``SyncPage``.
    case sync
    /// An ``UploadPart``. The answer has no body.
    case upload
    /// A ``WriteRequest``. The answer's body is a ``Receipt``.
    case write

    /// What follows the authority's URL.
    public var path: String { "/v\(authorityProtocolVersion)/\(rawValue)" }

    package var largestRequest: Int {
        switch self {
        case .hello, .invite, .signIn, .checkIn, .leave, .sync: Limits.smallRequestBytes
        case .upload: Limits.syncPageBytes + Limits.smallRequestBytes
        case .write: Limits.writeBytes + Limits.smallRequestBytes
        }
    }

    /// The most bytes that an answer can have.
    public var largestAnswer: Int {
        2 * Limits.policyFileBytes + (self == .sync ? Limits.syncPageBytes + Limits.writeBytes : 0)
    }
}

/// A request to an authority. It is signed by the device, whether or not the authority knows that device yet.
package struct SignedRequest: Sendable {
    package let endpoint: Endpoint
    package let authority: AuthorityKey
    package let device: DeviceIdentity
    /// New for each request, and repeated in the signed answer, so that no answer serves twice.
    package let nonce: [UInt8]
    package var body: [UInt8] = []

    /// Starts the nonce of a device above level 1, and is followed by the level. The nonce is the one signed place in
    /// every request where an authority of level 1 accepts something new.
    private static let levelMark = Array("mortise".utf8)

    package init(_ endpoint: Endpoint, to authority: AuthorityKey, from key: SigningKey) {
        let prefix = Self.levelMark + [UInt8(authorityProtocolLevel)]
        self.endpoint = endpoint
        self.authority = authority
        device = DeviceIdentity(key.publicKey)
        nonce = prefix + .random(count: keyBytes - prefix.count)
    }

    /// The level of the protocol that the device speaks.
    package var level: Int { nonce.starts(with: Self.levelMark) ? Int(nonce[Self.levelMark.count]) : 1 }

    package func signed(by key: SigningKey) -> [UInt8] {
        let message = ByteWriter.bytes { writer in
            writer.u32(authorityProtocolVersion)
            writer.text(endpoint.rawValue)
            for part in [authority.bytes, device.bytes, nonce, body] { writer.bytes(part) }
        }
        return message + key.sign(message, as: .signedRequest)
    }

    /// Nil unless it is well formed, is for this endpoint, and was signed by the device that it names.
    ///
    /// The caller checks ``authority``: a hello for another key is still answered, so that the device can say so.
    package init?(verifying bytes: [UInt8], at endpoint: Endpoint) {
        let message = Array(bytes.dropLast(SigningKey.signatureBytes))
        let signature = bytes.suffix(SigningKey.signatureBytes)
        let parts = try? ByteReader.decode(Secret(copying: message)) { reader in
            guard try reader.u32() == authorityProtocolVersion, try reader.choice() == endpoint else {
                throw ByteReader.malformed
            }
            return (try reader.bytes(), try reader.bytes(), try reader.bytes(), try reader.bytes())
        }
        guard let (authority, device, nonce, body) = parts, nonce.count == keyBytes,
            SigningKey.verify(Array(signature), of: message, as: .signedRequest, by: device)
        else { return nil }
        self.endpoint = endpoint
        self.authority = AuthorityKey(stored: authority)
        self.device = DeviceIdentity(device)
        self.nonce = nonce
        self.body = body
    }

    /// What the sealed body of this request, or of its answer, is bound to.
    package var place: [[UInt8]] { [Array(endpoint.rawValue.utf8), authority.bytes, device.bytes, nonce] }
}

extension AuthorityResponse {
    /// The whole answer: the signed statement, and then the body, whose digest is in the statement.
    package func signed(by key: SigningKey, answering signedRequest: SignedRequest, body: [UInt8] = []) -> [UInt8] {
        let message = ByteWriter.bytes { writer in
            writer.u32(authorityProtocolVersion)
            writer.text(signedRequest.endpoint.rawValue)
            for part in [signedRequest.device.bytes, signedRequest.nonce, digest(of: body)] {
                writer.bytes(part)
            }
            write(to: &writer)
        }
        return ByteWriter.bytes { $0.bytes(message + key.sign(message, as: .response)) } + body
    }
}

extension SignedResponse {
    /// The statement and the body of `answer`. Nil unless the pinned key signed both, in answer to just this request.
    package static func verify(_ answer: [UInt8], to signedRequest: SignedRequest) -> (
        statement: SignedResponse, body: [UInt8]
    )? {
        let length = answer.prefix(4).reduce(0) { $0 << 8 | Int($1) }
        guard answer.count >= 4 + length,
            let statement = SignedResponse(Array(answer[4..<4 + length]), signedBy: signedRequest.authority),
            (statement.endpoint, statement.device, statement.nonce) == (
                signedRequest.endpoint.rawValue, signedRequest.device, signedRequest.nonce
            ),
            case let body = Array(answer[(4 + length)...]), statement.bodyDigest == digest(of: body)
        else { return nil }
        return (statement, body)
    }
}

private func digest(of body: [UInt8]) -> [UInt8] { Purpose.answerBody.digest(Secret(copying: body)) }
