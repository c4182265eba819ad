import Glibc
import MortiseCore
@_spi(System) import MortiseSystem
import MortiseWire
import Synchronization

/// The agent's end of one client's connection.
final class Connection: Sendable {
    /// The client's user, from the kernel.
    let uid: uid_t
    /// The client's process. It is 0 if that is in another PID namespace.
    let pid: pid_t
    private let channel: Channel
    private let wakeUp: WakeupSignal
    private let interruption = Mutex<MortiseError?>(nil)
    private let keptOpen = Mutex<[Descriptor]>([])
    private let isSecretless = Atomic(false)

    init(_ socket: Descriptor) throws {
        wakeUp = try WakeupSignal()
        channel = Channel(socket, interrupt: wakeUp.descriptor)
        let peer = try channel.peer()
        uid = peer.uid
        pid = peer.pid
    }

    /// True unless the request is known to have brought no secret and reached no vault.
    var mayHaveCarriedSecret: Bool { !isSecretless.load(ordering: .relaxed) }

    func noteSecretless() { isSecretless.store(true, ordering: .relaxed) }

    var isHungUp: Bool { channel.isHungUp }

    func host() throws -> HostProcess { try HostProcess(behind: channel) }

    /// Reads the one request, and answers with what `perform` returns or throws.
    func serve(_ perform: (Request) throws -> Secret) {
        let outcome: Message
        do {
            let greeting = Result { try send(.hello(version: wireVersion)) }
            guard case .request(let request) = try mappingFailures({ try channel.receive(within: Limits.Wait.request) })
            else {
                throw Self.malformed
            }
            if !request.operation.has(.outlivesClient) { try greeting.get() }
            outcome = .done(try perform(request))
        } catch {
            outcome = .failure(MortiseError(error))
        }
        try? channel.send(outcome, within: Limits.Wait.client)
    }

    /// Turns the client away without waiting for it.
    func refuse(_ error: MortiseError) {
        for message in [Message.hello(version: wireVersion), .failure(error)] {
            try? channel.send(message, within: .zero)
        }
    }

    /// Makes the present wait for the client, and any later one, fail with `error`.
    func interrupt(with error: MortiseError) {
        interruption.withLock { $0 = $0 ?? error }
        wakeUp.ring()
    }

    /// Throws if the request has been interrupted, or its client has gone.
    func checkWanted() throws {
        if let error = interruption.withLock({ $0 }) { throw error }
        if isHungUp { throw MortiseError(.cancelled, "The client went away.") }
    }

    /// Keeps a descriptor open until the request has ended.
    func keepOpen(_ descriptor: Descriptor) { keptOpen.withLock { $0.append(descriptor) } }

    func send(_ message: Message) throws {
        try mappingFailures { try channel.send(message, within: Limits.Wait.client) }
    }

    /// Shows the person a notice. Best effort: the request goes on if the client has gone.
    func notify(_ text: String) { try? send(.notice(text)) }

    /// Lends the client a descriptor.
    func share(_ file: Descriptor, as shared: Shared) throws {
        try send(.shared(shared))
        try mappingFailures { try channel.send(file, within: Limits.Wait.client) }
    }

    /// Waits for the client's next message without a timeout, since its pipe or its viewer may be slow.
    func receive() throws -> Message { try mappingFailures { try channel.receive() } }

    /// Sends a message that the client must answer.
    func ask(_ message: Message) throws -> Secret {
        try send(message)
        // Input may come down a slow pipe, so a pull waits as long as it takes.
        let timeout: Duration? = if case .pull = message { nil } else { Limits.Wait.client }
        return try receiveAnswer(within: timeout)
    }

    /// The same, where `check` is called a few times a second meanwhile, and can throw to give up.
    func ask(_ message: Message, checking check: () throws -> Void) throws -> Secret {
        try send(message)
        let deadline = Machine.uptime + Limits.Wait.client
        while Machine.uptime < deadline, !channel.socket.isReadable(within: .milliseconds(100)) { try check() }
        return try receiveAnswer(within: .seconds(1))
    }

    private func receiveAnswer(within timeout: Duration?) throws -> Secret {
        switch try mappingFailures({ try channel.receive(within: timeout) }) {
        case .answer(let answer): return answer
        case .decline(let error): throw error
        default: throw Self.malformed
        }
    }

    /// Sleeps, but throws as soon as the request is interrupted, or the client sends anything or disconnects.
    func wait(for time: Duration) throws {
        try mappingFailures {
            do { _ = try channel.receive(within: time) } catch Channel.Failure.timedOut { return }
            throw Self.malformed
        }
    }

    private static let malformed = MortiseError(
        .badInput,
        "The client sent something that is not the agent's protocol, in which a frame holds up to "
            + "\(Limits.frameBytes >> 10) KiB and \(Limits.requestArguments) arguments.")

    private func mappingFailures<Result>(_ body: () throws -> Result) throws -> Result {
        do { return try body() } catch let failure as Channel.Failure {
            switch failure {
            case .closed: throw MortiseError(.cancelled, "The client went away.")
            case .timedOut: throw MortiseError(.cancelled, "No answer came in time.")
            case .interrupted: throw interruption.withLock { $0 } ?? .overtakenByLock
            case .malformed: throw Self.malformed
            }
        }
    }
}
