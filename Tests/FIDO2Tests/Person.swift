import Foundation
import MortiseCore
import Synchronization
import Testing

/// A conversation that answers from a script, and records what it heard.
final class Person: Conversation {
    static let touch = "Touch your security key."
    static let pinPrompt = "Security key PIN"
    static let nobodyToAsk = MortiseError(.inputNeeded, "There is nobody to ask.")

    private(set) var heard: [String] = []
    var reaction: (String) throws -> Void = { _ in }
    var cancels: () -> Bool = { false }
    let isInteractive: Bool
    private var answers: [[UInt8]]

    /// Has just these answers, so that a further prompt fails.
    init(typing answers: String?..., isInteractive: Bool = false) {
        self.answers = answers.compactMap { $0.map { Array($0.utf8) } }
        self.isInteractive = isInteractive
    }

    init(typingBytes answer: [UInt8]) {
        answers = [answer]
        isInteractive = false
    }

    var isCancelled: Bool { cancels() }

    func say(_ text: String) {
        heard.append(text)
        #expect(throws: Never.self) { try reaction(text) }
    }

    func ask(_ prompt: Prompt) throws -> Secret {
        #expect(prompt.isSecret)
        say(prompt.text)
        guard !answers.isEmpty else { throw Self.nobodyToAsk }
        return Secret(copying: answers.removeFirst())
    }

    func handOver(_ secret: Secret, named name: String) { Issue.record("A security key has nothing to hand over") }
}

extension Secret {
    var bytes: [UInt8] { withExposedBytes { Array($0) } }
}

/// Expects `body` to fail for `reason`, with `words` in its message, and with advice.
func expectFailure<Ignored>(
    _ reason: FactorError.Reason, _ words: String, sourceLocation: SourceLocation = #_sourceLocation,
    _ body: () throws -> Ignored
) {
    guard let error = #expect(throws: FactorError.self, sourceLocation: sourceLocation, performing: body) else {
        return
    }
    #expect(error.reason == reason, "\(error)", sourceLocation: sourceLocation)
    #expect(error.message.contains(words), sourceLocation: sourceLocation)
    #expect(error.advice?.isEmpty == false, sourceLocation: sourceLocation)
}

/// Work on a thread of its own, since blocking calls would starve the test runner's small pool.
final class Background<Value: Sendable>: Sendable {
    /// Given up before `done`, so that what it captured is cleaned up by the test and not after the run has ended.
    private let work: Mutex<(@Sendable () throws -> Value)?>
    private let result = Mutex<Result<Value, any Error>?>(nil)
    private let done = DispatchSemaphore(value: 0)

    init(_ work: @escaping @Sendable () throws -> Value) {
        self.work = Mutex(work)
        Thread.detachNewThread {
            let result = self.work.withLock { $0.take() }.map { Result(catching: $0) }
            self.result.withLock { $0 = result }
            self.done.signal()
        }
    }

    func value() throws -> Value {
        try #require(done.wait(timeout: .now() + 20) == .success)
        return try #require(result.withLock { $0 }).get()
    }
}

func waitUntil(_ condition: () throws -> Bool) throws {
    let deadline = ContinuousClock.now + .seconds(10)
    while try !condition() {
        try #require(ContinuousClock.now < deadline)
        usleep(5000)
    }
}
