import Glibc

@testable import MortiseCore
@_spi(System) @testable import MortiseEngine
@testable import MortisePlugin
@testable import MortiseStore

extension Target {
    static let plugin = Target(name: "plugin", parsers: [lines, fromPlugin, fromHost, tangAdvertisement, tangState])
}

private func joined(_ lines: Line...) -> [UInt8] { lines.flatMap(\.encoded.exposed) }

private let description = joined(
    Line("protocol", "1"), Line("title", text: "Clé"), Line("strength", "strong"), Line("done"))

extension PipeEnds {
    /// `bytes` must fit in the pipe.
    fileprivate func send(_ bytes: some Collection<UInt8>) throws {
        try require(Secret(copying: bytes).writingSome(to: writing)?.count == 0, "the input fits in a pipe")
    }

    fileprivate static func holding(_ bytes: some Collection<UInt8>) throws -> PipeEnds {
        let pipe = try PipeEnds()
        try pipe.send(bytes)
        pipe.closeWriting()
        return pipe
    }
}

/// Stands for a line that has reached the limit, at the start of an input.
private let longest = "#longest".bytes

/// The first byte sets the size of each read.
private let lines = Parser(findings: [[0] + "secret AAé".bytes]) {
    [[7] + description, longest + "\na".bytes, longest + "a\n".bytes]
} check: { input in
    var stream = Array(input.dropFirst())
    if input.starts(with: longest) {
        stream =
            Array(repeating: UInt8(ascii: "a"), count: PluginLimits.lineBytes) + Array(input.dropFirst(longest.count))
    }
    let size = Int(try accepted(input.first)) + 1 + stream.count / 16
    var buffer = LineBuffer()
    var read = [Line]()
    var pipe = try PipeEnds()
    for start in stride(from: 0, to: stream.count + size, by: size) where !buffer.isOverlong {
        if start < stream.count { try pipe.send(stream[start...].prefix(size)) } else { pipe.closeWriting() }
        buffer.fill(from: pipe.reading)
        while let line = buffer.next() { read.append(line) }
    }
    var whole = stream.split(separator: UInt8(ascii: "\n"), omittingEmptySubsequences: false)
    if whole.last?.isEmpty == true { whole.removeLast() }
    let expected = whole.prefix { $0.count <= PluginLimits.lineBytes }
    try require(buffer.isOverlong == (expected.count < whole.count), "just a line past the limit is overlong")
    try require(
        read.elementsEqual(expected) { $0.encoded.matches(Line(parsing: $1).encoded) }, "pieces read like the whole")
    for line in read {
        guard let value = line.value() else { continue }
        try require(line.word()?.bytes == value.encodedWord.exposed, "a value has one encoding")
    }
}

/// A plugin that has written all that it will, and gone.
private struct Recording: Peer {
    let input: PipeEnds
    let output: PipeEnds
    let errors: PipeEnds? = nil

    var exitNotice: Int32 { output.reading }

    func stop() {}

    func finish() -> String? { nil }
}

private let fromPlugin = Parser {
    [
        description, joined(Line("say", text: "Touch it."), Line("ask-other"), Line("fail", "absent", text: "Gone.")),
        joined(
            Line("ask-secret", text: "PIN:"), Line("ask", text: "Slot"), Line("secret", value: .fixed(1)),
            Line("state", text: ""), Line("done")),
        joined(
            Line("presence", "none"), Line("show-url", text: "https://a.example/?b"),
            Line("show-qr", text: "otpauth://a"),
            Line("ask-choice", texts: ["Phone", "1234", "Home"]), Line("ask-once", text: "Code"),
            Line("secret", value: .fixed(1)),
            Line("new-state", text: "2"), Line("new-secret", value: .fixed(2)), Line("done")),
    ]
} check: { input in
    let peer = Recording(input: try PipeEnds(), output: try .holding(input))
    let person = LabelledConversation(kind: "fuzz", person: Typist(answer: "1234".secret))
    // A choice that lacks the typist's answer is refused.
    let transcript = try refusing(with: .badInput) {
        try PluginRun(peer, .enroll, sending: [], asking: person, isTraced: true).complete()
    }
    var shown = transcript.notices + transcript.prompts.flatMap { [$0.text] + $0.choices }
    shown += transcript.traced(hiding: transcript.secrets)
    if case .failed(_, let message) = transcript.outcome { shown.append(message) }
    try require(shown.allSatisfy(\.isInert), "a plugin cannot steer the terminal")
    _ = (transcript.secret, transcript.state, transcript.derivation?.fault(ofFactorThatIs: .strong))
    if let title = try? PluginDescription(transcript).title {
        try require(title.isInert && 1...Limits.labelBytes ~= title.utf8.count, "a title is short and plain")
    }
    guard transcript.problem == nil else { throw Refused() }
}

private struct Echo: Factor {
    let kind: Kind = "echo"
    let strength = Strength.strong

    func enroll(_ request: EnrollmentRequest) throws -> (secret: Secret, state: [UInt8]) {
        try request.refuseOptions(except: ["slot"])
        return (try request.conversation.ask(Prompt("Secret")), [])
    }

    func derive(state: [UInt8], asking: any Conversation) -> Secret { state.prefix(64).map { $0 }.secret }
}

/// The first byte picks the operation.
private let fromHost = Parser {
    let request = joined(
        Line("protocol", "1"), Line("vault", text: "0a"), Line("option", "slot", text: "1"), Line("state", text: "s"),
        Line("features", words: Line.features), Line("purpose", "login"), Line("interactive", "yes"),
        Line("existing", text: "e"),
        Line("go"), Line("answer", text: "1234"), Line("cancel"))
    return (0..<5).map { [$0] + request }
} check: { input in
    let operations: [MortisePlugin.Operation] = [.describe, .enroll, .derive, .probe, .forget]
    let operation = operations[Int(try accepted(input.first)) % operations.count]
    // An error may quote the request at four times its length, and the answer must fit in a pipe too.
    let request = try PipeEnds.holding(input.dropFirst().prefix(4096))
    let answer = try PipeEnds()
    PluginServer(input: request.reading, output: answer.writing).answer(operation, with: Echo())
    answer.closeWriting()
    var buffer = LineBuffer()
    var verbs = [String]()
    while buffer.fill(from: answer.reading) {}
    while let line = buffer.next() { verbs.append(line.verb) }
    extendLifetime((request, answer))
    try require(
        verbs.firstIndex { $0 == "done" || $0 == "fail" } == verbs.count - 1, "an answer has one ending, at its end")
    guard verbs.last == "done" else { throw Refused() }
}
