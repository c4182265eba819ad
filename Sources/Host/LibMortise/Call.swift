import CLibMortise
import CLibc

/// One call from the host, with the conversation that it gave.
struct Call: Responder {
    private let conversation: mortise_conversation?

    init(_ conversation: UnsafePointer<mortise_conversation>?) { self.conversation = conversation?.pointee }

    var promptsOnScreen: Bool {
        conversation?.ask == nil && AgentFinder.variable("MORTISE_NO_PROMPT")?.isEmpty != false
    }

    /// Returns the call's result, and leaves its message.
    consuming func run(_ body: (inout Call) throws(ClientError) -> Refusal?) -> Int32 {
        LastError.clear()
        do {
            guard let refusal = try body(&self) else {
                LastError.clear()
                return 0
            }
            return Int32(refusal.rawValue)
        } catch {
            guard error != .tooLong else { return LastError.refuse("A name or an answer is too long.") }
            fail(("Mortise's agent could not be asked: " as CText).bytes)
            LastError.append(error.explanation.bytes)
            LastError.append((". `mortise status` says more." as CText).bytes)
            return Int32((error == .outOfMemory ? Refusal.other : .unavailable).rawValue)
        }
    }

    mutating func send(_ request: borrowing OutgoingFrame, take: (UnsafeRawBufferPointer) throws(ClientError) -> Void)
        throws(ClientError) -> Refusal?
    {
        var exchange = try open(request)
        return try exchange.finish(answeredBy: &self, take: take)
    }

    func open(_ request: borrowing OutgoingFrame) throws(ClientError) -> Exchange {
        if let place = try AgentFinder.place(ofUser: geteuid()) {
            do { return try Exchange(with: request, at: place) } catch {
                // An agent that hangs up before its greeting is exiting, and has not read the request.
                guard error == .noAgent || error == .hungUp, place.owner == geteuid() else { throw error }
            }
        }
        return try Exchange(with: request, at: AgentStarter.start())
    }

    func say(_ text: CText) { conversation?.say?(conversation?.context, text.start) }

    func ask(_ prompt: CText, isHidden: Bool, into room: UnsafeMutableRawBufferPointer) -> Refusal? {
        guard let conversation, let ask = conversation.ask else { return .inputNeeded }
        let answer = room.baseAddress?.assumingMemoryBound(to: CChar.self)
        return ask(conversation.context, prompt.start, isHidden ? 1 : 0, answer, room.count) == 0 ? nil : .cancelled
    }

    func fail(_ message: UnsafeRawBufferPointer) {
        LastError.clear()
        LastError.append(message)
    }
}
