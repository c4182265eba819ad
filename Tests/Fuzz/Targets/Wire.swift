import Glibc

@testable import MortiseCore
@testable import MortiseEngine
@testable import MortiseStore
@testable import MortiseWire

extension Target {
    static let wire = Target(
        name: "wire",
        parsers: [
            frames, loginFrame, gitCredential, report(status), report([Finding(.note, "Mind.", hint: "Do.")]),
            report([InstalledKind(kind: "pin")]),
            report([VaultDirectoryEntry(slot: "1", name: "a", uid: 1, hasAccount: true)]),
            report(Ties(factors: status.factors, signIn: status.managed, hasRecoveryKey: true)), report(SyncSummary()),
            report(BackupSummary()), report(ImportSummary()), report(StoredDocument(hasReplaced: true)),
            report(Count(2)), report(BackupRelation.ancestor),
            report([VersionReport(time: .seconds(9), change: "removed", fields: ["url"], size: 0)]),
            report(AppSearchResult(isOpen: true, places: [AppItemPlace(id: 2, collection: 1)])),
            report(VaultSnapshot()),
            report([FormerAppItem(version: 9, isRemoved: true, label: "Mail")]), report(SecretReply(.fixed(1))),
            report(DiskKey(secret: .fixed(1), identifier: "0a")),
            report(FolderKey(identifier: Array(1...16), seal: [1])),
            report([NamedKey(name: "database", lifetime: .session, usedBy: ["/home/alice"])]),
            report([FolderStatus(path: "/home/alice", state: .busy)]), report(FolderRecovery.takenIn),
            report(HomeDirectory(path: "/home/alice", owner: 1000)),
        ])
}

private let agentsMessages: [Message] = [
    .hello(version: wireVersion), .notice("Touch it."), .drawing("█▀\n▄ "),
    .prompt(Prompt("PIN"), .existing), .done("".secret),
    .done(ByteWriter.secret { $0.text("ticket") }), .failure(MortiseError(.wait, "Wait.")),
]

private let otherMessages: [Message] = [
    .request(Request(.get, [.name: "mail", .field: "password", .interactive: ""])), .request(Request(.status)),
    .answer("1234".secret), .decline(MortiseError(.cancelled, "No.")), .handOver("key".secret, name: "Key"), .pull,
    .data("data".secret), .shared(Shared(size: 9, path: "/run/view")), .filled(9), .emptied,
]

private func framed(_ message: Message) -> [UInt8] { ByteWriter.bytes { $0.bytes(ByteWriter.bytes(message.write)) } }

/// All that one end of a connection sends.
private let frames = Parser {
    (agentsMessages + otherMessages).map(framed) + [agentsMessages.flatMap(framed)]
} check: { input in
    var ends: [Int32] = [-1, -1]
    try systemCall("make sockets") { socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue), 0, &ends) }
    let channel = Channel(Descriptor(ends[0], name: "the receiver"))
    try Descriptor(ends[1], name: "the sender").write(input.secret)
    var rest = input[...]
    while !rest.isEmpty {
        let message: Message
        do { message = try refusing(with: .unavailable) { try channel.receive() } } catch Channel.Failure.closed,
            Channel.Failure.malformed
        {
            throw Refused()
        }
        let frame = framed(message)
        try require(rest.starts(with: frame), "a frame is written as it was read")
        rest = rest.dropFirst(frame.count)
        if case .request(let request) = message { _ = try refusing(with: .badInput) { try request.texts(.name) } }
    }
}

/// The PAM module has a reader of its own, which must agree with the other.
private let loginFrame = Parser {
    agentsMessages.map { ByteWriter.bytes($0.write) }
} check: { input in
    try input.withUnsafeBytes { bytes in
        let frame = try accepted(try? IncomingFrame(bytes))
        // The module does not ask that text be UTF-8.
        let message = try refusing(with: .damaged) { try ByteReader.decode(input.secret, Message.init) }
        let agree =
            switch (frame, message) {
            case (.hello(let one), .hello(let other)): one == other
            case (.notice(let one, false), .notice(let other)), (.notice(let one, true), .drawing(let other)):
                one.elementsEqual(other.utf8)
            case (.prompt(let text, let isHidden), .prompt(let prompt, .existing)):
                text.elementsEqual(prompt.text.utf8) && isHidden == prompt.isSecret
            case (.passwordPrompt, .passwordPrompt): true
            case (.data(let one), .data(let other)): one.elementsEqual(other.exposed)
            case (.done(let one), .done(let other)): one.elementsEqual(other.exposed.dropFirst(4))
            case (.failure(_, let text), .failure(let error)): text.elementsEqual(error.message.utf8)
            default: false
            }
        try require(agree, "the PAM module reads a frame as the command does")
    }
}

private let gitCredential = Parser {
    ["protocol=https\nhost=example.org:8443\npath=a/b.git\nusername=alice\npassword=x=y\n".bytes]
} check: { input in
    let credential = try accepted(GitCredential(input.secret))
    let lines = credential.service.exposed.split(separator: UInt8(ascii: "\n"))
    try require(2...3 ~= lines.count, "no value forges a line of the service")
    try require(
        credential.name.isInert && credential.name.utf8.count <= Limits.nameBytes, "its name is short and plain")
    try require(credential.origin?.isSecure != false || lines.first == "protocol=http".bytes[...], "HTTPS stays so")
}

private let status = {
    var status = VaultStatus(state: .stale, protection: .tpm)
    var factor = FactorStatus(id: "00000a", kind: "fido2", label: "Key")
    factor.reason = "Why."
    factor.triesLeft = 3
    factor.retryAfter = 5
    factor.options = ["uv": "required"]
    status.reason = "Why."
    status.remedy = .sync
    status.factors = [factor]
    status.ways = ["fido2"]
    status.managed = ManagedStatus(
        authority: "https://example.org", account: "alice", device: "0a", lastChecked: .seconds(1),
        lastSynchronized: .seconds(2), expiresAt: .seconds(3), secondsLeft: 4, vouchesForLogin: true)
    return status
}()

func report<Value: Report & Sendable>(_ sample: Value) -> Parser {
    Parser {
        [sample.encoded.exposed]
    } check: { input in
        let written = try refusing(with: .damaged, .unavailable) { try Value(encoded: input.secret) }.encoded
        try require(try Value(encoded: written).encoded.matches(written), "a report reads back as it was written")
    }
}
