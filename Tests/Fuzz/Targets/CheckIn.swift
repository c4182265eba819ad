import MortiseHTTP

@testable import MortiseCore
@testable import MortiseCrypto
@testable import MortiseEngine
@testable import MortiseMembership
@testable import MortiseProtocol
@testable import MortiseStore

extension Target {
    static let checkIn = Target(
        name: "check-in",
        parsers: [
            envelope, statement, signInAnswer, syncPage, signedRequest, signInRequest, address, handover, deviceReport,
            moment,
        ]
            + dataRequests)
}

private let checkInPetition = Result { try Specimen.shared.signedRequest(to: .checkIn) }
private let signInPetition = Result { try Specimen.shared.signedRequest(to: .signIn) }

/// All that the authority has ever signed.
private let answers = Result {
    let specimen = try Specimen.shared
    let refusal = MortiseError(.wait, "Not yet.", remedy: .advice("Wait."))
    var withStanding = specimen.grant
    withStanding.details = GrantDetails(
        hasLostChanges: true,
        password: GrantDetails.Password(version: 2, enrolledVersion: 1, sealedEscrowKey: [1, 2, 3]))
    let grants: [AuthorityResponse] = [.granted(specimen.grant), .granted(withStanding)]
    return try (grants + [.revoked, .refused(refusal), .informed, .pending(slowerBy: 5)]).map {
        $0.signed(by: specimen.authority, answering: try checkInPetition.get())
    }
}

/// What the network may deliver.
private let envelope = Parser {
    try answers.get()
} check: { input in
    _ = try accepted(SignedResponse.verify(input, to: checkInPetition.get()))
    try require(try answers.get().contains(input), "only what the authority signed is believed")
}

/// What the authority itself may say.
private let statement = Parser {
    try answers.get().map { Array($0.dropFirst(4).dropLast(SigningKey.signatureBytes)) }
} check: { input in
    let specimen = try Specimen.shared
    let signedRequest = try checkInPetition.get()
    let answer = ByteWriter.bytes { $0.bytes(input + specimen.authority.sign(input, as: .response)) }
    let statement = try accepted(SignedResponse.verify(answer, to: signedRequest)).statement
    try require(
        statement.nonce == signedRequest.nonce && statement.device == signedRequest.device, "it answers this request")
    switch statement.response {
    case .refused(let error):
        try require((error.message + (error.advice ?? "")).isInert, "an authority cannot steer the terminal")
    case .granted(let grant):
        let header = try refusing(with: .badInput) { try specimen.header(with: grant, signed: statement.signed) }
        try header.judge(at: specimen.now)
        let stored = try specimen.header(from: specimen.plaintext(of: header))
        try require(stored.membership == header.membership, "a grant reads back")
    case .revoked, .informed, .pending: break
    }
}

private let signInAnswer = Parser {
    let invitation = Invitation(
        address: "https://example.org", code: "AB", shortcut: "x", intervalSeconds: 5, lifeSeconds: 60, ticket: [1])
    return [1, 2].map { Greeting(method: .sso, sealingKey: Array(1...32), level: $0).encoded } + [invitation.encoded]
} check: { input in
    let written = try refusing(with: .damaged) { try (try? Greeting(input))?.encoded ?? Invitation(input).encoded }
    try require(written == input, "it is written as it was read")
}

private let changes = ByteWriter.secret { writer in
    let name = Name(normalizing: "café")
    let field = Name(normalizing: "password")
    let changes: [Change] = [
        .record(Name(stored: [1] + name.bytes), fields: [field: "x".secret]),
        .record(name, fields: [field: "x".secret]), .recordRemoved(name), .documentRemoved(name),
        .documentPart(name, size: 4, offset: 0, bytes: "text".secret), .document(name, size: 4, upload: Array(1...16)),
    ]
    for change in changes { change.write(to: &writer) }
}

private let syncPage = Parser {
    [ByteWriter.bytes(SyncPage(changes: changes, next: SyncPosition(base: 7), isLast: true).write)]
} check: { input in
    var written = 0
    let page = try refusing(with: .damaged) {
        let page = try ByteReader.decode(input.secret, SyncPage.init(from:))
        try Change.forEach(in: page.changes) { change in
            written += ByteWriter.secret(change.write).count
            guard case .record(let name, let fields) = change else { return }
            // Named keys are synced as records, with one mark before the name.
            for name in [name.isOfKey ? Name(stored: Array(name.bytes.dropFirst())) : name] + fields.keys {
                try require((try? Name(name.text, as: "name")) == name, "every name is one that a vault takes")
            }
        }
        return page
    }
    try require(ByteWriter.bytes(page.write) == input && written == page.changes.count, "nothing is dropped")
}

// The rest is what an authority reads. Anyone can sign a request, since it may come from a new device.

private let signedRequest = Parser {
    [try Specimen.shared.petitionMessage(to: .sync, body: [1, 2, 3])]
} check: { input in
    let device = try Specimen.shared.device
    let signed = input + device.sign(input, as: .signedRequest)
    try require(try accepted(SignedRequest(verifying: signed, at: .sync)).signed(by: device) == signed, "it reads back")
}

private func plaintext(of request: SignInRequest) throws -> [UInt8] {
    let pair = try Specimen.shared.pair
    return try accepted(pair.open(request.sealed(to: pair.publicKey, in: signInPetition.get()))).exposed
}

private let signInRequest = Parser {
    let account = Name(normalizing: "alice")
    let key = try SharedKey(.fixed(1))
    let requests = [SignInRequest.Credential.none, .ticket([1]), .password("x".secret, code: "123456".secret)].map {
        SignInRequest(account: account, credential: $0, dataKey: key, host: "laptop")
    }
    var updating = requests[2]
    updating.passwordUpdate = SignInRequest.PasswordUpdate(version: 7, dataKey: key)
    return try (requests + [updating]).map(plaintext)
} check: { input in
    var signedRequest = try signInPetition.get()
    var pair = try Specimen.shared.pair
    signedRequest.body = try KeyPair.seal(input.secret, to: pair.publicKey)
    let request = try refusing(with: .damaged) { try SignInRequest(opening: signedRequest, with: pair) }
    try require(try plaintext(of: request) == input, "it is written as it was read")
}

private let dataRequests = [
    Parser(
        samples: { [UploadPart(upload: Array(1...16), offset: 0, bytes: "text".secret)] }, read: UploadPart.init(from:),
        write: { $0.write(to: &$1) }),
    Parser(
        samples: {
            var seen = SeenRevisions(head: 7)
            seen.add(Receipt(before: 8, after: 9))
            return [WriteRequest(seen: seen, changes: "".secret)]
        }, read: WriteRequest.init(from:), write: { $0.write(to: &$1) }),
]

/// Where an authority is, or where an identity provider says that it has an endpoint.
private let address = Parser {
    ["https://example.org:8443/a", "http://127.0.0.1:1/", "HTTP://[::1]", "http://localhost"].map(\.bytes)
} check: { input in
    let text = try accepted(String(validating: input, as: UTF8.self))
    _ = try refusing(with: .badInput) { try WebAddress(text, as: "address") }
    guard let origin = Origin(page: input.secret), !origin.isSecure else { return }
    let host = String(decoding: origin.host, as: UTF8.self)
    try require(
        ["localhost", "[::1]"].contains(host) || origin.isIPAddress && host.hasPrefix("127."),
        "plain HTTP stays on this machine")
}

private let handover = Parser {
    let specimen = try Specimen.shared
    let next = AuthorityKey(stored: [UInt8](repeating: 7, count: keyBytes))
    return [ByteWriter.bytes(KeyHandover(from: specimen.authority, to: next).write)]
} check: { input in
    let handover = try accepted(try? ByteReader.decode(Secret(copying: input), KeyHandover.init(from:)))
    try require(ByteWriter.bytes(handover.write) == input, "it is stored as it was signed")
}

private let deviceReport = Parser {
    [
        DeviceReport(
            deviceKey: "tpm", factors: ["fido2", "password"], hasEncryptedHome: true, hasPolicyConflict: false
        ).encoded
    ]
} check: { input in
    let report = try accepted(try? DeviceReport(input))
    try require(report.factors.count <= Limits.deviceReportBytes / 4, "it holds no more than its limit allows")
}

/// The time that `log --since` and `log trim --before` take.
private let moment = Parser {
    ["7d", "2031-05-17", "2031-05-17T09:30:00Z", "2031-05-17 09:30:00.25+02:00"].map(\.bytes)
} check: { input in
    let now = Duration.seconds(1_800_000_000)
    let time = try accepted(Duration(moment: String(decoding: input, as: UTF8.self), now: now))
    try require(abs(time.components.seconds) < 10_000 * 366 * 86400, "a time has a year of four digits")
}
