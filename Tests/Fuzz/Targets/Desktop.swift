import MortiseBus
import MortiseCore
import MortiseWire

extension Target {
    /// What an app on the session bus or a pinentry can send, once sd-bus has taken the message apart.
    static let desktop = Target(
        name: "desktop", parsers: [objectPath, appItem, encryptedSecret, publicKey, pinentryReply, promptText])
}

private let objectPath = Parser {
    ["", "/collection/login", "/collection/session/3", "/aliases/default/12", "/session/1", "/prompt/2"].map {
        (SecretNames.root + $0).bytes
    }
} check: { input in
    func object(at path: String) -> SecretObject? { SecretObject(path: path) { $0 == "default" ? 7 : nil } }
    let found = try accepted(object(at: String(decoding: input, as: UTF8.self)))
    try require(found == .folder || object(at: found.path) == found, "an object's own path names it")
}

private let appItem = Parser {
    [
        AppItem(in: 1, label: "Mail", attributes: [.init("user", "alice")], secret: "hunter2".secret, at: 9).encoded
            .exposed
    ]
} check: { input in
    let item = try refusing(with: .damaged, .badInput) {
        let item = try AppItem(encoded: input.secret)
        try item.checkSize()
        return item
    }
    let again = try AppItem(encoded: item.encoded)
    try require(again.attributes == item.attributes && again.secret.matches(item.secret), "an item reads back")
    try require(BusValue(item.attributes).asAttributes == item.attributes, "its attributes cross the bus whole")
}

private let session = Result { try KeyExchange().cipher(with: KeyExchange().publicKey()) }

/// An initialisation vector, and then the ciphertext.
private let encryptedSecret = Parser {
    let sent = try session.get().encode(AppItem(in: 1, label: "", secret: "hunter2".secret, at: 0), for: "/")
    return [try accepted(sent[1].asBytes).exposed + accepted(sent[2].asBytes).exposed]
} check: { input in
    let parts = [input.prefix(16), input.dropFirst(16)].map { BusValue.bytes(Array($0).secret) }
    var item = AppItem(in: 1, label: "", at: 0)
    do { try session.get().decode(.structure([.path("/")] + parts + [.text("")]), into: &item) } catch is BusError {
        throw Refused()
    }
    try require(1...16 ~= input.count - 16 - item.secret.count, "only the padding is taken off")
}

private let publicKey = Parser {
    [try KeyExchange().publicKey().exposed]
} check: { input in
    do { _ = try KeyExchange().cipher(with: input.secret) } catch is BusError { throw Refused() }
    let number = input.drop { $0 == 0 }
    try require(1...128 ~= number.count && number != [1], "a key that would give away the session is refused")
}

private let pinentryReply = Parser {
    ["S PIN_REPEATED\nD 100%25 sure%0A\nOK", "ERR 83886179 Operation cancelled", "ERR 1 No display"].map(\.bytes)
} check: { input in
    var data = ByteWriter()
    var ending: Assuan.Ending?
    for line in input.split(separator: .lineFeed) where ending == nil {
        ending = Assuan.read(Array(line).secret, into: &data)
    }
    try require(data.count <= input.count, "an answer is no longer than its lines")
    if case .failed(let text) = try accepted(ending) { try require(text.isInert, "a failure is plain text") }
}

/// Paragraphs of a prompt, which may hold the name of a program or a plugin's message.
private let promptText = Parser {
    ["mail asks to unlock the vault.\0Touch your key, 100%.\nGETPIN".bytes]
} check: { input in
    let paragraphs = input.split(separator: 0).map { String(decoding: $0, as: UTF8.self) }
    let line = Assuan.description(of: paragraphs).bytes
    try require(line.count <= Assuan.valueBytes && line.allSatisfy { $0 >= 0x20 }, "a description is one short line")
}
