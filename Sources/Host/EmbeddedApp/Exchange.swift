import CLibc

/// Who answers the agent's prompts on behalf of an app or of cryptsetup.
protocol Responder {
    func say(_ text: CText)

    /// Writes an answer as a C string into `room`, or returns why there is none.
    mutating func ask(_ prompt: CText, isHidden: Bool, into room: UnsafeMutableRawBufferPointer) -> Refusal?

    /// Is told the agent's reason for a failure.
    func fail(_ message: UnsafeRawBufferPointer)
}

/// One request to an agent that has been found, from the connection to its last frame.
struct Exchange: ~Copyable {
    /// The agent takes no longer secret, and must get a longer answer whole in order to refuse it.
    private static let answerBytes = 4096

    private(set) var link: AgentLink

    init(with request: borrowing OutgoingFrame, at place: borrowing AgentFinder.Place) throws(ClientError) {
        // An address holds only 107 bytes, so the socket is reached through a descriptor of its own.
        let socket = try place.socket.withText { mortise_open_path($0.start) }
        guard socket >= 0 else { throw .noAgent }
        defer { close(socket) }
        var alias = try Path.starting(with: "/proc/self/fd/")
        try alias.append(number: UInt32(socket))
        let address = try alias.withText { AgentSocket.address(of: $0) }
        var link = try AgentLink(timeouts: .forApp)
        try link.open(address, ownedBy: place.owner, with: request)
        self.link = link
    }

    /// Returns nil on success. `take` gets each part of the output, and then the result.
    mutating func finish(
        answeredBy responder: inout some Responder, take: (UnsafeRawBufferPointer) throws(ClientError) -> Void
    ) throws(ClientError) -> Refusal? {
        let process = getpid()
        var outcome: Refusal??
        while true {
            let reply = try link.receive { frame throws(ClientError) -> OutgoingFrame? in
                switch frame {
                case .hello, .passwordPrompt: throw .malformed
                case .notice(let text, let isDrawing):
                    try withCText(text, keepingLines: isDrawing) { responder.say($0) }
                case .prompt(let text, let isHidden): return try Self.answer(text, isHidden: isHidden, by: &responder)
                case .data(let bytes): try take(bytes)
                case .done(let result):
                    try take(result)
                    outcome = .some(nil)
                case .failure(let refusal, let message):
                    responder.fail(message)
                    outcome = refusal
                }
                return nil
            }
            if let outcome { return outcome }
            // The host has forked in a callback. The child must leave the connection to its parent.
            guard getpid() == process else { throw .hungUp }
            if let reply = consume reply { try link.send(reply) }
        }
    }

    private static func answer(_ prompt: UnsafeRawBufferPointer, isHidden: Bool, by responder: inout some Responder)
        throws(ClientError) -> OutgoingFrame
    {
        try WipedBuffer(count: answerBytes + 1).withBytes { room throws(ClientError) in
            var refusal: Refusal?
            try withCText(prompt) {
                refusal = responder.ask(
                    $0, isHidden: isHidden, into: UnsafeMutableRawBufferPointer(rebasing: room[..<answerBytes]))
            }
            guard let start = room.baseAddress else { throw .outOfMemory }
            guard let refusal else { return try OutgoingFrame.answer(CText(start.assumingMemoryBound(to: CChar.self))) }
            return try OutgoingFrame.decline(
                refusal, refusal == .cancelled ? "Cancelled." : "The vault needs an answer, and there is nobody to ask."
            )
        }
    }
}

/// Lends `use` a copy of the text as a C string. Control characters are blanked, since the host may print it.
func withCText(_ text: UnsafeRawBufferPointer, keepingLines: Bool = false, _ use: (CText) -> Void) throws(ClientError) {
    try WipedBuffer(count: text.count + 1).withBytes { copy in
        for index in text.indices { copy[index] = text[index].blankedIfControl(keepingLines: keepingLines) }
        if let start = copy.baseAddress { use(CText(start.assumingMemoryBound(to: CChar.self))) }
    }
}
